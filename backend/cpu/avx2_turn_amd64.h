// Transposing decoders for AVX2, which the packers and the streams share.
//
// Each reads 16 bytes from every run of a group, and calls SINK(w, y) for each word w of depth in
// order, with that word of every run in y. Runs are R8 apart, and R9, R10 and R11 hold three, five
// and seven times that.

#define RUN_DISTANCES \
	LEAQ (R8)(R8*2), R9;  \
	LEAQ (R8)(R8*4), R10; \
	LEAQ (R9)(R8*4), R11

#define FETCH4(P) PREFETCHT0 (P); PREFETCHT0 (P)(R8*1); PREFETCHT0 (P)(R8*2); PREFETCHT0 (P)(R9*1)
#define FETCH8(P) FETCH4(P); PREFETCHT0 (P)(R8*4); PREFETCHT0 (P)(R10*1); PREFETCHT0 (P)(R9*2); PREFETCHT0 (P)(R11*1)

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
	PAIR((P), (P)(R8*4), X0, Y0);        \
	PAIR((P)(R8*1), (P)(R10*1), X1, Y1); \
	PAIR((P)(R8*2), (P)(R9*2), X5, Y5);  \
	PAIR((P)(R9*1), (P)(R11*1), X3, Y3); \
	FIRST(Y0, Y1, Y4);                   \
	FIRST(Y5, Y3, Y2);                   \
	SECOND(Y4, Y2, Y0);                  \
	SECOND(Y1, Y3, Y4)

#define EACH_TURNED(WORDS, SINK, n) WORDS(SINK, 0, Y0); WORDS(SINK, n, Y2); WORDS(SINK, (2*n), Y4); WORDS(SINK, (3*n), Y3)

#define WORDS_F32(SINK, w, y) SINK(w, y)
#define HALF_F32(P, SINK) TURN4(P, ZIP32, ZIP64); EACH_TURNED(WORDS_F32, SINK, 1)

#define WORDS_BF16(SINK, w, y) \
	VPSLLD $16, y, Y1;                          \
	SINK(w, Y1);                                \
	VPAND  vectorConstants_highHalf(R15), y, y; \
	SINK((w+1), y)
#define HALF_BF16(P, SINK) TURN4(P, ZIP32, ZIP64); EACH_TURNED(WORDS_BF16, SINK, 2)

#define WORDS_I8(SINK, w, y) \
	ZIP8(y, y, Y1);    \
	VPSRAW $8, Y1, Y1; \
	SINK(w, Y1);       \
	VPSRAW $8, y, y;   \
	SINK((w+1), y)
#define HALF_I8(P, SINK) TURN4(P, ZIP16, ZIP32); EACH_TURNED(WORDS_I8, SINK, 2)

#define HALF_F64(P, SINK) \
	PAIR((P), (P)(R8*2), X0, Y0);       \
	PAIR((P)(R8*1), (P)(R9*1), X1, Y1); \
	ZIP64(Y0, Y1, Y2);                  \
	SINK(0, Y2);                        \
	SINK(1, Y1)

// The WHOLE decoders make both vectors, from the runs at AX and at BX, because VCVTPH2PS wants
// eight runs in one lane. They use Y0 to Y10.

// TURN8 transposes 16-bit elements.
#define TURN8 \
	PAIR((AX), (BX), X0, Y0);               \
	PAIR((AX)(R8*1), (BX)(R8*1), X1, Y1);   \
	PAIR((AX)(R8*2), (BX)(R8*2), X2, Y2);   \
	PAIR((AX)(R9*1), (BX)(R9*1), X3, Y3);   \
	PAIR((AX)(R8*4), (BX)(R8*4), X4, Y4);   \
	PAIR((AX)(R10*1), (BX)(R10*1), X5, Y5); \
	PAIR((AX)(R9*2), (BX)(R9*2), X6, Y6);   \
	PAIR((AX)(R11*1), (BX)(R11*1), X7, Y7); \
	ZIP16(Y0, Y1, Y8); ZIP16(Y2, Y3, Y0); ZIP16(Y4, Y5, Y2); ZIP16(Y6, Y7, Y4); \
	ZIP32(Y8, Y0, Y6); ZIP32(Y2, Y4, Y8); ZIP32(Y1, Y3, Y2); ZIP32(Y5, Y7, Y1); \
	ZIP64(Y6, Y8, Y5); ZIP64(Y0, Y4, Y6); ZIP64(Y2, Y1, Y0); ZIP64(Y3, Y7, Y2)

#define WHOLE(WORDS, LOW, HIGH, n) \
	TURN8;                           \
	WORDS(LOW, HIGH, 0, X5, Y5);     \
	WORDS(LOW, HIGH, n, X8, Y8);     \
	WORDS(LOW, HIGH, (2*n), X6, Y6); \
	WORDS(LOW, HIGH, (3*n), X4, Y4); \
	WORDS(LOW, HIGH, (4*n), X0, Y0); \
	WORDS(LOW, HIGH, (5*n), X1, Y1); \
	WORDS(LOW, HIGH, (6*n), X2, Y2); \
	WORDS(LOW, HIGH, (7*n), X7, Y7)

#define AS_IS(y)
#define FROM_F16(THEN, LOW, HIGH, w, x, y) \
	VCVTPH2PS    x, Y10;   \
	THEN(Y10);             \
	LOW(w, Y10);           \
	VEXTRACTI128 $1, y, x; \
	VCVTPH2PS    x, y;     \
	THEN(y);               \
	HIGH(w, y)

#define WORDS_F16(LOW, HIGH, w, x, y) FROM_F16(AS_IS, LOW, HIGH, w, x, y)
#define WHOLE_F16(LOW, HIGH) WHOLE(WORDS_F16, LOW, HIGH, 1)

#define WORDS_E5M2(LOW, HIGH, w, x, y) \
	VPSLLW $8, y, Y9;                               \
	FROM_F16(AS_IS, LOW, HIGH, w, X9, Y9);          \
	VPAND  vectorConstants_oddBytesOnly(R15), y, y; \
	FROM_F16(AS_IS, LOW, HIGH, (w+1), x, y)
#define WHOLE_E5M2(LOW, HIGH) WHOLE(WORDS_E5M2, LOW, HIGH, 2)

#define BYTE_E4M3(LOW, HIGH, w, which, y) \
	VMOVDQU    which(R15), Y9; \
	VPMADDUBSW y, Y9, Y9;      \
	E4M3_TO_F16(Y9, Y10);      \
	FROM_F16(RESCALE_E4M3, LOW, HIGH, w, X9, Y9)
#define WORDS_E4M3(LOW, HIGH, w, x, y) \
	BYTE_E4M3(LOW, HIGH, w, vectorConstants_evenBytes, y); \
	BYTE_E4M3(LOW, HIGH, (w+1), vectorConstants_oddBytes, y)
#define WHOLE_E4M3(LOW, HIGH) WHOLE(WORDS_E4M3, LOW, HIGH, 2)
