// The register tile of the AVX2 kernels: two vectors of A in Y12 and Y13, by up to six columns of
// B, summed in Y0 to Y11. DI holds the *product throughout.

// EACHn applies OP to the first n columns: the address of each, given the first in P and one, three
// and five times their distance in R8, R9 and R10, its number, and its two sums.
#define EACH1(OP, P) OP(P, 0, Y0, Y1)
#define EACH2(OP, P) EACH1(OP, P); OP(P(R8*1), 1, Y2, Y3)
#define EACH3(OP, P) EACH2(OP, P); OP(P(R8*2), 2, Y4, Y5)
#define EACH4(OP, P) EACH3(OP, P); OP(P(R9*1), 3, Y6, Y7)
#define EACH5(OP, P) EACH4(OP, P); OP(P(R8*4), 4, Y8, Y9)
#define EACH6(OP, P) EACH5(OP, P); OP(P(R10*1), 5, Y10, Y11)

#define COLUMN_DISTANCES \
	MOVQ product_bCol(DI), R8; \
	LEAQ (R8)(R8*2), R9;       \
	LEAQ (R8)(R8*4), R10

// ENTER and LEAVE let a kernel keep its sums in its own units.
#define ENTER(y)
#define LEAVE(y)

// These walk AX over the columns of the sums, CX apart.
#define ZERO_SUMS(b, j, lo, hi) VXORPS lo, lo, lo; VXORPS hi, hi, hi
#define LOAD_SUMS(b, j, lo, hi) VMOVUPS (AX), lo; VMOVUPS 32(AX), hi; ENTER(lo); ENTER(hi); PREFETCHT0 64(AX); ADDQ CX, AX
#define STORE_SUMS(b, j, lo, hi) LEAVE(lo); LEAVE(hi); VMOVUPS lo, (AX); VMOVUPS hi, 32(AX); ADDQ CX, AX
#define FETCH_FINAL(b, j, lo, hi) PREFETCHT0 31(AX); ADDQ CX, AX

// While the registers hold a strand, the tile's sums wait in the first 384 bytes of the frame, from a cache line at BP.
#define SET_ASIDE(b, j, lo, hi) VMOVAPS lo, (64*j)(BP); VMOVAPS hi, (64*j+32)(BP); ZERO_SUMS(b, j, lo, hi)
#define TAKE_BACK(b, j, lo, hi) VADDPS (64*j)(BP), lo, lo; VADDPS (64*j+32)(BP), hi, hi

// BEGIN_TILE starts or resumes the chains of the tile that is R13 bytes down its columns.
#define BEGIN_TILE(EACH, resume, begun) \
	MOVQ  product_from(DI), AX;   \
	TESTQ AX, AX;                 \
	JNZ   resume;                 \
	EACH(ZERO_SUMS, (BX));          \
	JMP   begun;                  \
resume:                           \
	ADDQ  R13, AX;                \
	MOVQ  product_fromLD(DI), CX; \
	EACH(LOAD_SUMS, (BX));          \
begun:

#define OVER_RESULT(EACH, OP) \
	MOVQ product_to(DI), AX;   \
	ADDQ R13, AX;              \
	MOVQ product_toLD(DI), CX; \
	EACH(OP, (BX))

// A LOAD_A reads one word of depth for a whole panel, from AX.
#define LOAD_PACKED VMOVUPS (AX), Y12; VMOVUPS 32(AX), Y13
#define LOAD_STORED(DECODE, half) DECODE((AX), X12, Y12); DECODE(half(AX), X13, Y13)

// AX walks A by R11 and BX walks B by R12.
#define STEP(EACH, LOAD_A, ADD) \
	LOAD_A;        \
	ADDQ R11, AX;  \
	EACH(ADD, (BX)); \
	ADDQ R12, BX

// NEXT_PANEL takes SI and R13 on to the next panel, or returns. The shift turns a count of sums into bytes.
#define NEXT_PANEL(shift, panel) \
	ADDQ product_aPanel(DI), SI; \
	ADDQ $64, R13;               \
	MOVQ product_rows(DI), AX;   \
	SHLQ $shift, AX;             \
	CMPQ R13, AX;                \
	JLT  panel;                  \
	VZEROUPPER;                  \
	RET

// These add one word of depth to a column's sums.
#define ADD_F32(b, j, lo, hi) VBROADCASTSS b, Y14; ADD_FLOATS(Y14, lo, hi)
#define ADD_F64(b, j, lo, hi) VBROADCASTSD b, Y14; VFMADD231PD Y12, Y14, lo; VFMADD231PD Y13, Y14, hi
#define ADD_I16(b, j, lo, hi) VBROADCASTSS b, Y14; ADD_PAIRS(Y14, lo, hi)
#define ADD_FLOATS(b, lo, hi) VFMADD231PS Y12, b, lo; VFMADD231PS Y13, b, hi
#define ADD_PAIRS(b, lo, hi) VPMADDWD Y12, b, Y15; VPMADDWD Y13, b, Y14; VPADDD Y15, lo, lo; VPADDD Y14, hi, hi
