// The AVX2 streams for an A that lies along the depth, and 16 columns. B is a packed panel that fills
// the vectors, and six rows of A are broadcast, one strand after another. That needs less of the second-level
// cache's bandwidth than a dot stream, and spreads the decoding evenly.
//
// A turn sums 32 terms of a strand from one half of a ring in the frame, and decodes the next 32 into the other.
// It is known by the depth of its first term.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_tile_amd64.h"

#define TURN_DEPTH (32*const_strands)

// The frame, from a cache line at BP: the sums that are set aside, f16 on its way to the ring, and the ring.
#define NARROW 384
#define RING 448
#define HALF 768
#define STRETCH_END 1984(BP)
#define LENGTH 1992(BP)
#define SUMMED_ROW 2000(BP)

// SI is the half that is summed and DX the half that is filled, each with 128 bytes for a row. PLACE(w) is
// where a decoder leaves term w among them. AX walks B.
#define SUM(w) \
	VMOVUPS ((w)*256)(AX), Y12;             \
	VMOVUPS ((w)*256+32)(AX), Y13;          \
	PREFETCHT0 ((w)*256+2048)(AX);          \
	ADD_F32((PLACE(w))(SI), 0, Y0, Y1);     \
	ADD_F32((PLACE(w)+128)(SI), 1, Y2, Y3); \
	ADD_F32((PLACE(w)+256)(SI), 2, Y4, Y5); \
	ADD_F32((PLACE(w)+384)(SI), 3, Y6, Y7); \
	ADD_F32((PLACE(w)+512)(SI), 4, Y8, Y9); \
	ADD_F32((PLACE(w)+640)(SI), 5, Y10, Y11)
#define NO_SUM(w)

// Row i is at R11, and is decoded 16 terms at a time, for h of 0 and 1. DECODE(i, h) writes either to the
// ring, or f16 that WIDEN(i, h) takes there later. They may use Y12 to Y14. Spread between the steps like
// this they cost almost nothing. R8 leads to the next row, and R9 to what is prefetched for the next tile.
#define NOTHING(i, h)
#define ROW(DECODE, WIDEN, WIDEN_LAST, SUM, i) \
	PREFETCHT1 (R11)(R9*1);           \
	DECODE(i, 0);         SUM(5*i);   \
	WIDEN_LAST((i-1), 1); SUM(5*i+1); \
	SUM(5*i+2);                       \
	DECODE(i, 1);         SUM(5*i+3); \
	WIDEN(i, 0);          SUM(5*i+4); \
	ADDQ R8, R11

// ROWS decodes turn CX of the tile from row R10 on. R13 counts the terms that the tile has had, and Y15
// picks the strand from the pair that a read brings.
#define ROWS(DECODE, WIDEN, SUM, size) \
	MOVQ    CX, R9;                      \
	ANDQ    $1, R9;                      \
	SHLQ    $5, R9;                      \
	VMOVDQU (R12)(R9*1), Y15;            \
	MOVQ    CX, R9;                      \
	ANDQ    $-2, R9;                     \
	MOVQ    R10, R11;                    \
	IMULQ   R8, R11;                     \
	ADDQ    product_a(DI), R11;          \
	LEAQ    (R11)(R9*size), R11;         \
	NEGQ    R9;                          \
	ADDQ    R13, R9;                     \
	LEAQ    (R14)(R9*size), R9;          \
	ADDQ    $32, R13;                    \
	ROW(DECODE, WIDEN, NOTHING, SUM, 0); \
	ROW(DECODE, WIDEN, WIDEN, SUM, 1);   \
	ROW(DECODE, WIDEN, WIDEN, SUM, 2);   \
	ROW(DECODE, WIDEN, WIDEN, SUM, 3);   \
	ROW(DECODE, WIDEN, WIDEN, SUM, 4);   \
	ROW(DECODE, WIDEN, WIDEN, SUM, 5);   \
	SUM(30); WIDEN(5, 1); SUM(31);       \
	XCHGQ   SI, DX

#define BEGIN_STRETCH \
	MOVQ    product_depth(DI), AX;    \
	SUBQ    CX, AX;                   \
	CMPQ    AX, product_stranded(DI); \
	CMOVQGT product_stranded(DI), AX; \
	MOVQ    AX, LENGTH;               \
	ADDQ    CX, AX;                   \
	MOVQ    AX, STRETCH_END

// NEXT_TURN goes on along the strand, or else to the next strand, stretch or tile. The last tile overlaps
// the one before, and its first turn is decoded again in vain.
#define NEXT_TURN \
	ADDQ    $TURN_DEPTH, CX;         \
	CMPQ    CX, STRETCH_END;         \
	JLT     found;                   \
	SUBQ    LENGTH, CX;              \
	INCQ    CX;                      \
	TESTQ   $(const_strands-1), CX;  \
	JNZ     found;                   \
	MOVQ    STRETCH_END, CX;         \
	CMPQ    CX, product_depth(DI);   \
	JLT     stretch;                 \
	XORQ    CX, CX;                  \
	XORQ    R13, R13;                \
	ADDQ    $6, R10;                 \
	MOVQ    product_rows(DI), AX;    \
	SUBQ    $6, AX;                  \
	CMPQ    R10, AX;                 \
	CMOVQGT AX, R10;                 \
stretch:                             \
	BEGIN_STRETCH;                   \
found:

#define STORE_ROW(b, i, lo, hi) LEAVE(lo); LEAVE(hi); VMOVUPS lo, (64*i)(AX); VMOVUPS hi, (64*i+32)(AX)

// STREAM writes a chain's sums to product.to, as rows of 16. BX is the turn that is summed.
#define STREAM(DECODE, WIDEN, size) \
	MOVQ   p+0(FP), DI;                \
	MOVQ   pick+8(FP), R12;            \
	LEAQ   63(SP), BP;                 \
	ANDQ   $-64, BP;                   \
	LEAQ   RING(BP), DX;               \
	LEAQ   HALF(DX), SI;               \
	MOVQ   product_aStep(DI), R8;      \
	IMUL3Q $6, R8, R14;                \
	XORQ   CX, CX;                     \
	XORQ   R10, R10;                   \
	XORQ   R13, R13;                   \
	BEGIN_STRETCH;                     \
	ROWS(DECODE, WIDEN, NO_SUM, size); \
tile:                                  \
	MOVQ   R10, SUMMED_ROW;            \
	EACH6(ZERO_SUMS, (AX));            \
strand:                                \
	EACH6(SET_ASIDE, (AX));            \
turn:                                  \
	MOVQ   CX, BX;                     \
	NEXT_TURN;                         \
	IMUL3Q $64, BX, AX;                \
	ADDQ   product_b(DI), AX;          \
	ROWS(DECODE, WIDEN, SUM, size);    \
	ADDQ   $TURN_DEPTH, BX;            \
	CMPQ   BX, CX;                     \
	JEQ    turn;                       \
	EACH6(TAKE_BACK, (AX));            \
	TESTQ  CX, CX;                     \
	JNZ    strand;                     \
	IMUL3Q $64, SUMMED_ROW, AX;        \
	ADDQ   product_to(DI), AX;         \
	EACH6(STORE_ROW, (AX));            \
	CMPQ   R10, SUMMED_ROW;            \
	JNE    tile;                       \
	VZEROUPPER;                        \
	RET

// A read takes two strands from 64 bytes. Those of the second 32 come between those of the first.
#define READ_BYTES(at, y) VMOVDQU (at)(R11), y; VPBLENDW $0xaa, (at+30)(R11), y, y
#define READ_HALVES(at, y) VMOVDQU (at)(R11), y; VPBLENDD $0xaa, (at+28)(R11), y, y; VPSHUFB Y15, y, y
#define AMONG_EIGHT(w) ((w)%4*2+(w)%8/4)

#define PUT(y, i, h, at) VMOVAPS y, (i*128+h*64+at)(DX)
#define KEEP(h) VMOVDQA Y12, (NARROW+32*h)(BP)
#define WIDEN_F16(i, h) VCVTPH2PS (NARROW+32*h)(BP), Y12; PUT(Y12, i, h, 0); VCVTPH2PS (NARROW+32*h+16)(BP), Y12; PUT(Y12, i, h, 32)

#define FROM_BF16(i, h) READ_HALVES(128*h, Y12); PUT(Y12, i, h, 0); READ_HALVES(128*h+64, Y13); PUT(Y13, i, h, 32)
#define FROM_F16(i, h) READ_HALVES(128*h, Y12); READ_HALVES(128*h+64, Y13); VPBLENDW $0xaa, Y13, Y12, Y12; KEEP(h)
#define FROM_E5M2(i, h) READ_BYTES(64*h, Y12); VPSHUFB Y15, Y12, Y12; KEEP(h)
#define FROM_E4M3(i, h) READ_BYTES(64*h, Y12); VPMADDUBSW Y12, Y15, Y12; E4M3_TO_F16(Y12, CONSTANT(vectorConstants_words128), Y13); KEEP(h)

// The macros above use PLACE and LEAVE as they stand where a stream expands them.

#define PLACE(w) (w)/8*32+AMONG_EIGHT(w)*4

TEXT ·avx2BroadcastBF16(SB), $2072-16
	STREAM(FROM_BF16, NOTHING, 2)

#undef PLACE
#define PLACE(w) (w)/16*64+AMONG_EIGHT(w)*8+(w)%16/8*4

TEXT ·avx2BroadcastF16(SB), $2072-16
	STREAM(FROM_F16, WIDEN_F16, 2)

#undef PLACE
#define PLACE(w) (w)/16*64+(w)%8*8+(w)%16/8*4

TEXT ·avx2BroadcastE5M2(SB), $2072-16
	STREAM(FROM_E5M2, WIDEN_F16, 1)

// This one sums at 1/256 of the size, as avx2MultiplyPanelE4M3 does.
#undef LEAVE
#define LEAVE(y) RESCALE_E4M3(y)

TEXT ·avx2BroadcastE4M3(SB), $2072-16
	STREAM(FROM_E4M3, WIDEN_F16, 1)
