// What the AMX path needs in AVX-512 to do without the tile unit, which flushes subnormals to zero.

#include "go_asm.h"
#include "textflag.h"
#include "least_amd64.h"

// func leastBF16(at backend.Addr, bytes, count, ld int) uint16
TEXT ·leastBF16(SB), NOSPLIT, $0-34
	MOVQ at+0(FP), SI
	MOVQ bytes+8(FP), DX
	MOVQ count+16(FP), CX
	BEGIN_LEAST

run:
	XORQ AX, AX

vector:
	NOTE_LEAST((SI)(AX*1), Z1)
	ADDQ $64, AX
	CMPQ AX, DX
	JLT  vector
	ADDQ ld+24(FP), SI
	DECQ CX
	JNZ  run
	END_LEAST
	MOVW AX, ret+32(FP)
	VZEROUPPER
	RET

// SPLIT widens the first and the second element of each word. Z15 masks the second.
#define SPLIT(words, first) VPSLLD $16, words, first; VPANDD Z15, words, words

// imitateTiles multiplies one column. In each 16 words of depth, the tile unit runs one chain from
// zero over the first elements and one over the second, adds the two, and adds that to the sum.
//
// func imitateTiles(p *product)
TEXT ·imitateTiles(SB), NOSPLIT, $0-8
	MOVQ         p+0(FP), DI
	MOVL         $0xffff0000, AX
	VPBROADCASTD AX, Z15
	MOVQ         product_a(DI), SI
	XORQ         R13, R13 // the row

panel:
	VPXORD  Z0, Z0, Z0
	VPXORD  Z1, Z1, Z1
	MOVQ    product_from(DI), AX
	TESTQ   AX, AX
	JZ      begun
	VMOVUPS (AX)(R13*4), Z0
	VMOVUPS 64(AX)(R13*4), Z1

begun:
	MOVQ SI, AX
	MOVQ product_b(DI), BX
	XORQ CX, CX

tile:
	VPXORD Z2, Z2, Z2
	VPXORD Z3, Z3, Z3
	VPXORD Z4, Z4, Z4
	VPXORD Z5, Z5, Z5

word:
	VPBROADCASTD (BX)(CX*4), Z7
	VMOVDQU32    (AX), Z9
	VMOVDQU32    64(AX), Z11
	SPLIT(Z7, Z6)
	SPLIT(Z9, Z8)
	SPLIT(Z11, Z10)
	VFMADD231PS  Z6, Z8, Z2
	VFMADD231PS  Z7, Z9, Z3
	VFMADD231PS  Z6, Z10, Z4
	VFMADD231PS  Z7, Z11, Z5
	ADDQ         $128, AX
	INCQ         CX
	TESTQ        $15, CX
	JNZ          word
	VADDPS       Z3, Z2, Z2
	VADDPS       Z5, Z4, Z4
	VADDPS       Z2, Z0, Z0
	VADDPS       Z4, Z1, Z1
	CMPQ         CX, product_depth(DI)
	JLT          tile
	MOVQ         product_to(DI), AX
	VMOVUPS      Z0, (AX)(R13*4)
	VMOVUPS      Z1, 64(AX)(R13*4)
	ADDQ         product_aPanel(DI), SI
	ADDQ         $32, R13
	CMPQ         R13, product_rows(DI)
	JLT          panel
	VZEROUPPER
	RET

#define ADD_TERM(chain) VMOVUPS (AX), Z1; VFMADD231PS.BCST (BX), Z1, chain; ADDQ R11, AX; ADDQ R12, BX; INCQ CX

// imitateTilesF32 is a strided kernel that sums f32 in the same order, for products too tiny to repay packing for the tiles.
//
// func imitateTilesF32(p *product)
TEXT ·imitateTilesF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	MOVQ product_a(DI), SI
	MOVQ product_aStep(DI), R11
	MOVQ product_bStep(DI), R12
	MOVQ product_depth(DI), DX
	XORQ R13, R13 // the row

panel:
	MOVQ product_b(DI), R8
	MOVQ product_from(DI), R9
	MOVQ product_to(DI), R10
	MOVQ product_cols(DI), R14

column:
	VPXORD  Z0, Z0, Z0
	TESTQ   R9, R9
	JZ      begun
	VMOVUPS (R9)(R13*4), Z0
	ADDQ    product_fromLD(DI), R9

begun:
	MOVQ SI, AX
	MOVQ R8, BX
	XORQ CX, CX

tile:
	VPXORD Z2, Z2, Z2
	VPXORD Z3, Z3, Z3

word:
	ADD_TERM(Z2)
	CMPQ  CX, DX
	JEQ   join
	ADD_TERM(Z3)
	CMPQ  CX, DX
	JEQ   join
	TESTQ $31, CX
	JNZ   word

join:
	VADDPS  Z3, Z2, Z2
	VADDPS  Z2, Z0, Z0
	CMPQ    CX, DX
	JLT     tile
	VMOVUPS Z0, (R10)(R13*4)
	ADDQ    product_bCol(DI), R8
	ADDQ    product_toLD(DI), R10
	DECQ    R14
	JNZ     column
	ADDQ    product_aPanel(DI), SI
	ADDQ    $16, R13
	CMPQ    R13, product_rows(DI)
	JLT     panel
	VZEROUPPER
	RET
