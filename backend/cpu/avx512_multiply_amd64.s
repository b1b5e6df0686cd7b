// The AVX-512 microkernels. The register tile is two vectors of A in Z24 and Z25, by up to twelve
// columns of B, summed in Z0 to Z23. DI holds the *product throughout.

#include "go_asm.h"
#include "textflag.h"
#include "walk_amd64.h"

// EACHn applies OP to the first n columns: the address of each, its number, and its two sums. BX
// and R15 point at columns 0 and 6; R8, R9 and R10 are one, three and five times their distance.
#define EACH1(OP) OP((BX), 0, Z0, Z1)
#define EACH2(OP) EACH1(OP); OP((BX)(R8*1), 1, Z2, Z3)
#define EACH3(OP) EACH2(OP); OP((BX)(R8*2), 2, Z4, Z5)
#define EACH4(OP) EACH3(OP); OP((BX)(R9*1), 3, Z6, Z7)
#define EACH5(OP) EACH4(OP); OP((BX)(R8*4), 4, Z8, Z9)
#define EACH6(OP) EACH5(OP); OP((BX)(R10*1), 5, Z10, Z11)
#define EACH7(OP) EACH6(OP); OP((R15), 6, Z12, Z13)
#define EACH8(OP) EACH7(OP); OP((R15)(R8*1), 7, Z14, Z15)
#define EACH9(OP) EACH8(OP); OP((R15)(R8*2), 8, Z16, Z17)
#define EACH10(OP) EACH9(OP); OP((R15)(R9*1), 9, Z18, Z19)
#define EACH11(OP) EACH10(OP); OP((R15)(R8*4), 10, Z20, Z21)
#define EACH12(OP) EACH11(OP); OP((R15)(R10*1), 11, Z22, Z23)

#define FIRST_WORD_OF_B MOVQ product_b(DI), BX; LEAQ (BX)(R9*2), R15

// These walk AX over the columns of the sums, CX apart.
#define ZERO_SUMS(b, j, lo, hi) VPXORD lo, lo, lo; VPXORD hi, hi, hi
#define LOAD_SUMS(b, j, lo, hi) VMOVUPS (AX), lo; VMOVUPS 64(AX), hi; PREFETCHT1 128(AX); PREFETCHT1 192(AX); ADDQ CX, AX
#define FETCH_FINAL(b, j, lo, hi) PREFETCHT1 63(AX); PREFETCHT1 127(AX); ADDQ CX, AX
#define STORE_SUMS(b, j, lo, hi) VMOVUPS lo, (AX); VMOVUPS hi, 64(AX); ADDQ CX, AX

#define OVER_RESULT(EACH, OP) \
	MOVQ product_to(DI), AX;   \
	ADDQ R13, AX;              \
	MOVQ product_toLD(DI), CX; \
	EACH(OP)

#define FETCH_RESULT(EACH, final) FINAL_TILE(AX, CX, 7, final); EACH(FETCH_FINAL); final:

// AX walks A by R11, and B is walked by R12.
#define STEP(EACH, LOAD, ADD) \
	LOAD((AX), Z24);          \
	LOAD(64(AX), Z25);        \
	PREFETCHT0 (AX)(R11*8);   \
	PREFETCHT0 64(AX)(R11*8); \
	ADDQ R11, AX;             \
	EACH(ADD);                \
	ADDQ R12, BX;             \
	ADDQ R12, R15

#define TWO_STEPS(EACH, LOAD, ADD) STEP(EACH, LOAD, ADD); WALK(product_sooner, R14); STEP(EACH, LOAD, ADD); WALK(product_later, DX)

// While the registers hold a strand, the sums wait in the frame.
#define SET_ASIDE(b, j, lo, hi) VMOVAPS lo, (128*j)(BP); VMOVAPS hi, (128*j+64)(BP); ZERO_SUMS(b, j, lo, hi)
#define JOIN(b, j, lo, hi) VADDPS (128*j)(BP), lo, lo; VADDPS (128*j+64)(BP), hi, hi
#define STRAND 1536(BP)

// SKIP_WORDS aims at the word that CX numbers.
#define SKIP_WORDS \
	MOVQ  CX, AX;                \
	IMULQ product_aStep(DI), AX; \
	ADDQ  SI, AX;                \
	IMULQ product_bStep(DI), CX; \
	FIRST_WORD_OF_B;             \
	ADDQ  CX, BX;                \
	ADDQ  CX, R15

// STRANDS adds the stranded words, and leaves AX, BX, R15 and CX for those after them.
#define STRANDS(EACH, strand, along, joined) \
	CMPQ product_stranded(DI), $0;          \
	JEQ  joined;                            \
	SHLQ $2, R11;                           \
	SHLQ $2, R12;                           \
	XORQ CX, CX;                            \
strand:                                     \
	MOVQ CX, STRAND;                        \
	SKIP_WORDS;                             \
	EACH(SET_ASIDE);                        \
	MOVQ product_stranded(DI), CX;          \
	PCALIGN $32;                            \
along:                                      \
	TWO_STEPS(EACH, LOAD_FLOATS, ADD_F32);  \
	SUBQ $(2*const_strands), CX;            \
	JGT  along;                             \
	EACH(JOIN);                             \
	MOVQ STRAND, CX;                        \
	INCQ CX;                                \
	CMPQ CX, $const_strands;                \
	JLT  strand;                            \
	SARQ $2, R11;                           \
	SARQ $2, R12;                           \
	MOVQ product_stranded(DI), CX;          \
	SKIP_WORDS;                             \
	MOVQ product_depth(DI), CX;             \
	SUBQ product_stranded(DI), CX;          \
joined:

// PANELS runs down the rows. SI is the panel of A, R13 the bytes of a column of sums that are done,
// and R14 and DX are the walks. The shift turns a count of sums into bytes.
#define PANELS(EACH, LOAD, ADD, STORE, shift, panel, resume, begun, final, strand, along, joined, two, rest, end) \
panel:                            \
	MOVQ  product_from(DI), AX;   \
	TESTQ AX, AX;                 \
	JNZ   resume;                 \
	EACH(ZERO_SUMS);              \
	JMP   begun;                  \
resume:                           \
	ADDQ  R13, AX;                \
	MOVQ  product_fromLD(DI), CX; \
	EACH(LOAD_SUMS);              \
begun:                            \
	FETCH_RESULT(EACH, final);    \
	MOVQ SI, AX;                  \
	FIRST_WORD_OF_B;              \
	MOVQ product_depth(DI), CX;   \
	STRANDS(EACH, strand, along, joined); \
	SUBQ $2, CX;                  \
	JLT  rest;                    \
	PCALIGN $32;                  \
two:                              \
	TWO_STEPS(EACH, LOAD, ADD);   \
	SUBQ $2, CX;                  \
	JGE  two;                     \
rest:                             \
	ADDQ $2, CX;                  \
	JZ   end;                     \
	STEP(EACH, LOAD, ADD);        \
end:                              \
	OVER_RESULT(EACH, STORE);     \
	ADDQ product_aPanel(DI), SI;  \
	ADDQ $128, R13;               \
	MOVQ product_rows(DI), AX;    \
	SHLQ $shift, AX;              \
	CMPQ R13, AX;                 \
	JLT  panel;                   \
	PAUSE_WALK(product_sooner, R14); \
	PAUSE_WALK(product_later, DX); \
	VZEROUPPER;                   \
	RET

// KERNEL has a body for each width.
#define KERNEL(LOAD, ADD, STORE, shift) \
	MOVQ product_a(DI), SI;      \
	MOVQ product_aStep(DI), R11; \
	MOVQ product_bStep(DI), R12; \
	RESUME_WALK(product_sooner, R14); \
	RESUME_WALK(product_later, DX); \
	XORQ R13, R13;               \
	MOVQ product_bCol(DI), R8;   \
	LEAQ (R8)(R8*2), R9;         \
	LEAQ (R8)(R8*4), R10;        \
	MOVQ product_cols(DI), AX;   \
	CMPQ AX, $11; JGT panel12; JEQ panel11; \
	CMPQ AX, $9; JGT panel10; JEQ panel9;   \
	CMPQ AX, $7; JGT panel8; JEQ panel7;    \
	CMPQ AX, $5; JGT panel6; JEQ panel5;    \
	CMPQ AX, $3; JGT panel4; JEQ panel3;    \
	CMPQ AX, $1; JGT panel2;                \
	PANELS(EACH1, LOAD, ADD, STORE, shift, panel1, resume1, begun1, final1, strand1, along1, joined1, two1, rest1, end1); \
	PANELS(EACH2, LOAD, ADD, STORE, shift, panel2, resume2, begun2, final2, strand2, along2, joined2, two2, rest2, end2); \
	PANELS(EACH3, LOAD, ADD, STORE, shift, panel3, resume3, begun3, final3, strand3, along3, joined3, two3, rest3, end3); \
	PANELS(EACH4, LOAD, ADD, STORE, shift, panel4, resume4, begun4, final4, strand4, along4, joined4, two4, rest4, end4); \
	PANELS(EACH5, LOAD, ADD, STORE, shift, panel5, resume5, begun5, final5, strand5, along5, joined5, two5, rest5, end5); \
	PANELS(EACH6, LOAD, ADD, STORE, shift, panel6, resume6, begun6, final6, strand6, along6, joined6, two6, rest6, end6); \
	PANELS(EACH7, LOAD, ADD, STORE, shift, panel7, resume7, begun7, final7, strand7, along7, joined7, two7, rest7, end7); \
	PANELS(EACH8, LOAD, ADD, STORE, shift, panel8, resume8, begun8, final8, strand8, along8, joined8, two8, rest8, end8); \
	PANELS(EACH9, LOAD, ADD, STORE, shift, panel9, resume9, begun9, final9, strand9, along9, joined9, two9, rest9, end9); \
	PANELS(EACH10, LOAD, ADD, STORE, shift, panel10, resume10, begun10, final10, strand10, along10, joined10, two10, rest10, end10); \
	PANELS(EACH11, LOAD, ADD, STORE, shift, panel11, resume11, begun11, final11, strand11, along11, joined11, two11, rest11, end11); \
	PANELS(EACH12, LOAD, ADD, STORE, shift, panel12, resume12, begun12, final12, strand12, along12, joined12, two12, rest12, end12)

#define LOAD_FLOATS(a, into) VMOVUPS a, into
#define ADD_F32(b, j, lo, hi) VBROADCASTSS b, Z26; VFMADD231PS Z24, Z26, lo; VFMADD231PS Z25, Z26, hi
#define ADD_F64(b, j, lo, hi) VBROADCASTSD b, Z26; VFMADD231PD Z24, Z26, lo; VFMADD231PD Z25, Z26, hi

// func avx512MultiplyF32(p *product)
TEXT ·avx512MultiplyF32(SB), $1608-8
	MOVQ p+0(FP), DI
	LEAQ 63(SP), BP
	ANDQ $-64, BP
	KERNEL(LOAD_FLOATS, ADD_F32, STORE_SUMS, 2)

// No other kernel has strands.
#undef STRANDS
#define STRANDS(EACH, strand, along, joined)

// func avx512MultiplyF64(p *product)
TEXT ·avx512MultiplyF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_FLOATS, ADD_F64, STORE_SUMS, 3)

// VNNI multiplies unsigned bytes by signed ones, so the kernel sums (a + 128)·b, and then takes off
// the excess: 128·Σb for each column, which it keeps in its frame. Z27 holds bytes of 128.
#define LOAD_UNSIGNED(a, into) VPXORD a, Z27, into
#define ADD_I8(b, j, lo, hi) VPBROADCASTD b, Z26; VPDPBUSD Z26, Z24, lo; VPDPBUSD Z26, Z25, hi
#define STORE_LESS_EXCESS(b, j, lo, hi) \
	VPSUBD.BCST (4*j)(SP), lo, lo; \
	VPSUBD.BCST (4*j)(SP), hi, hi; \
	STORE_SUMS(b, j, lo, hi)

// func avx512MultiplyI8(p *product)
TEXT ·avx512MultiplyI8(SB), NOSPLIT, $48-8
	MOVQ         p+0(FP), DI
	MOVL         $0x80808080, AX
	VPBROADCASTD AX, Z27
	MOVQ         product_depth(DI), DX
	MOVQ         DX, CX
	ANDQ         $15, CX
	MOVL         $1, AX
	SHLL         CX, AX
	DECL         AX
	KMOVW        AX, K1 // the words after the last whole vector
	SHRQ         $4, DX
	MOVQ         product_b(DI), BX
	XORQ         R13, R13

column:
	VPXORD Z0, Z0, Z0
	MOVQ   BX, AX
	MOVQ   DX, CX
	JMP    more

vector:
	VPDPBUSD (AX), Z27, Z0
	ADDQ     $64, AX

more:
	DECQ          CX
	JGE           vector
	VMOVDQU32.Z   (AX), K1, Z1
	VPDPBUSD      Z1, Z27, Z0
	VEXTRACTI64X4 $1, Z0, Y1
	VPADDD        Y1, Y0, Y0
	VEXTRACTI128  $1, Y0, X1
	VPADDD        X1, X0, X0
	VPHADDD       X0, X0, X0
	VPHADDD       X0, X0, X0
	VMOVD         X0, (SP)(R13*4)
	ADDQ          product_bCol(DI), BX
	INCQ          R13
	CMPQ          R13, product_cols(DI)
	JLT           column
	KERNEL(LOAD_UNSIGNED, ADD_I8, STORE_LESS_EXCESS, 2)
