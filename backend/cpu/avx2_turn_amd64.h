// Transposing decoders for AVX2, which the packers and the in-order streams share.
//
// Each reads 16 bytes from every run of a group, and calls SINK(w, y) for each word w of depth in
// order, with that word of every run in y. The file that uses them defines RUN0(P) to RUN7(P), the
// addresses of the runs from P on.

#define PAIR(low, high, x, y) VMOVDQU low, x; VINSERTI128 $1, high, y, y

// ZIP interleaves a and b into low and b.
#define ZIP(LOW, HIGH, a, b, low) LOW b, a, low; HIGH b, a, b
#define ZIP8(a, b, low) ZIP(VPUNPCKLBW, VPUNPCKHBW, a, b, low)
#define ZIP16(a, b, low) ZIP(VPUNPCKLWD, VPUNPCKHWD, a, b, low)
#define ZIP32(a, b, low) ZIP(VPUNPCKLDQ, VPUNPCKHDQ, a, b, low)
#define ZIP64(a, b, low) ZIP(VPUNPCKLQDQ, VPUNPCKHQDQ, a, b, low)

// The HALF decoders make one vector of a tile's two, from the runs at P. They use Y0 to Y5.

// TURN4 transposes four runs in each lane, in elements of FIRST's size, into Y0, Y2, Y4 and Y3.
#define TURN4(P, FIRST, SECOND) \
	PAIR(RUN0(P), RUN4(P), X0, Y0); \
	PAIR(RUN1(P), RUN5(P), X1, Y1); \
	PAIR(RUN2(P), RUN6(P), X5, Y5); \
	PAIR(RUN3(P), RUN7(P), X3, Y3); \
	FIRST(Y0, Y1, Y4);                   \
	FIRST(Y5, Y3, Y2);                   \
	SECOND(Y4, Y2, Y0);                  \
	SECOND(Y1, Y3, Y4)

#define EACH_TURNED(WORDS, SINK, n) WORDS(SINK, 0, Y0); WORDS(SINK, n, Y2); WORDS(SINK, (2*n), Y4); WORDS(SINK, (3*n), Y3)

#define WORDS_F32(SINK, w, y) SINK(w, y)
#define HALF_F32(P, SINK) TURN4(P, ZIP32, ZIP64); EACH_TURNED(WORDS_F32, SINK, 1)

#define WORDS_BF16(SINK, w, y) SPLIT_BF16(y, Y1); SINK(w, Y1); SINK((w+1), y)
#define HALF_BF16(P, SINK) TURN4(P, ZIP32, ZIP64); EACH_TURNED(WORDS_BF16, SINK, 2)

#define WORDS_I8(SINK, w, y) \
	ZIP8(y, y, Y1);    \
	VPSRAW $8, Y1, Y1; \
	SINK(w, Y1);       \
	VPSRAW $8, y, y;   \
	SINK((w+1), y)
#define HALF_I8(P, SINK) TURN4(P, ZIP16, ZIP32); EACH_TURNED(WORDS_I8, SINK, 2)

#define HALF_F64(P, SINK) \
	PAIR(RUN0(P), RUN2(P), X0, Y0); \
	PAIR(RUN1(P), RUN3(P), X1, Y1); \
	ZIP64(Y0, Y1, Y2);                  \
	SINK(0, Y2);                        \
	SINK(1, Y1)

// The narrowest formats go in two steps, because VCVTPH2PS is twice as quick from memory. The first
// transposes eight runs in each lane of Y0 to Y7 and leaves f16 on the stack: vector w there has
// element w of those runs. It uses Y0 to Y11.

#define STAGED(w, lane) ((w)*32+lane*16)(STAGE)
#define KEEP(w, y) VMOVDQU y, STAGED(w, 0)

#define STAGE8(WORDS, n) \
	ZIP16(Y0, Y1, Y8); ZIP16(Y2, Y3, Y0); ZIP16(Y4, Y5, Y2); ZIP16(Y6, Y7, Y4); \
	ZIP32(Y8, Y0, Y6); ZIP32(Y2, Y4, Y8); ZIP32(Y1, Y3, Y2); ZIP32(Y5, Y7, Y1); \
	ZIP64(Y6, Y8, Y5); ZIP64(Y0, Y4, Y6); ZIP64(Y2, Y1, Y0); ZIP64(Y3, Y7, Y2); \
	WORDS(0, Y5);     WORDS(n, Y8);     WORDS((2*n), Y6); WORDS((3*n), Y4); \
	WORDS((4*n), Y0); WORDS((5*n), Y1); WORDS((6*n), Y2); WORDS((7*n), Y7)

#define STAGE_F16 STAGE8(KEEP, 1)

#define SPLIT_E5M2(even, odd, y, t) \
	VPSLLW  $8, y, t;           \
	KEEP(even, t); \
	VPAND   Y10, y, y;          \
	KEEP(odd, y)
#define WORDS_E5M2(w, y) SPLIT_E5M2(w, (w+1), y, Y9)
#define STAGE_E5M2 VMOVDQU CONSTANT(vectorConstants_oddBytes), Y10; STAGE8(WORDS_E5M2, 2)

// E4M3 is staged at 1/256 of its value.
#define BYTES_E4M3(w, which, y) VPMADDUBSW y, which, Y9; E4M3_TO_F16(Y9, Y10, Y3); KEEP(w, Y9)
#define WORDS_E4M3(w, y) BYTES_E4M3(w, Y10, y); BYTES_E4M3((w+1), Y11, y)
#define STAGE_E4M3 VMOVDQU CONSTANT(vectorConstants_words128), Y10; VPSLLW $8, Y10, Y11; STAGE8(WORDS_E4M3, 2)

// FP4 is looked up as E5M2.
#define WORDS_E2M1(w, y) \
	VPAND   CONSTANT(vectorConstants_lowNibbles), y, Y3; \
	VPSRLW  $4, y, y;                               \
	VPAND   CONSTANT(vectorConstants_lowNibbles), y, y;  \
	VPSHUFB Y3, Y11, Y3;                            \
	VPSHUFB y, Y11, y;                              \
	SPLIT_E5M2(w, (w+2), Y3, Y9);                   \
	SPLIT_E5M2((w+1), (w+3), y, Y9)
#define STAGE_E2M1 \
	VMOVDQU CONSTANT(vectorConstants_oddBytes), Y10;   \
	VMOVDQU CONSTANT(vectorConstants_e2m1AsE5M2), Y11; \
	STAGE8(WORDS_E2M1, 4)

#define TIMES4(OP, w) OP(w); OP((w+1)); OP((w+2)); OP((w+3))
#define TIMES8(OP) TIMES4(OP, 0); TIMES4(OP, 4)
#define TIMES16(OP) TIMES8(OP); TIMES4(OP, 8); TIMES4(OP, 12)
#define TIMES32(OP) TIMES16(OP); TIMES4(OP, 16); TIMES4(OP, 20); TIMES4(OP, 24); TIMES4(OP, 28)

// STAGE points at a cache line of the frame.
#define STAGE BP
