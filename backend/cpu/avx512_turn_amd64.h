// Transposing readers for AVX-512, which the movers and the streams share.

// These exchange words, pairs of words and lanes between two registers.
#define WORDS(a, b) VUNPCKLPS b, a, Z16; VUNPCKHPS b, a, b; VMOVAPS Z16, a
#define PAIRS(a, b) VUNPCKLPD b, a, Z16; VUNPCKHPD b, a, b; VMOVAPS Z16, a
#define LANES(a, b) VSHUFF32X4 $0x88, b, a, Z16; VSHUFF32X4 $0xdd, b, a, b; VMOVAPS Z16, a

// READ_FOUR reads four runs from AX on, R9 apart, and transposes within their lanes, which leaves
// the words in the order a, c, b, d. R10 leads to the same place in the next 16 runs.
#define READ(LOAD, into) LOAD(into); PREFETCHT1 (AX)(R10*1); ADDQ R9, AX
#define READ_FOUR(LOAD, a, b, c, d) \
	READ(LOAD, a); READ(LOAD, b); READ(LOAD, c); READ(LOAD, d); \
	WORDS(a, b); WORDS(c, d); PAIRS(a, c); PAIRS(b, d)

#define TURN_LANES(a, b, c, d) LANES(a, b); LANES(c, d); LANES(a, c); LANES(b, d)

// READ_SQUARE leaves 16 words of 16 runs in Z0 to Z15, each four in the order of READ_FOUR. It uses Z16.
#define READ_SQUARE(LOAD) \
	READ_FOUR(LOAD, Z0, Z1, Z2, Z3);     \
	READ_FOUR(LOAD, Z4, Z5, Z6, Z7);     \
	READ_FOUR(LOAD, Z8, Z9, Z10, Z11);   \
	READ_FOUR(LOAD, Z12, Z13, Z14, Z15); \
	TURN_LANES(Z0, Z4, Z8, Z12);  \
	TURN_LANES(Z1, Z5, Z9, Z13);  \
	TURN_LANES(Z2, Z6, Z10, Z14); \
	TURN_LANES(Z3, Z7, Z11, Z15)

#define LOAD_WORDS(into) VMOVUPS (AX), into

// LOAD_FP8 looks up the low and the high byte of each magnitude's bf16, and adds the sign, whose
// mask is Z24. The zero bytes between the codes look up zeros. Only a NaN is odd, and it loses its sign.
#define LOAD_FP8(into) \
	VPMOVZXBW  (AX), into;           \
	VMOVDQA64  into, Z17;            \
	VPERMI2B   Z23, Z22, Z17;        \
	VPTERNLOGD $0xf8, Z24, into, Z17; \
	VPERMI2B   Z21, Z20, into;       \
	VPSLLW     $8, Z17, Z17;         \
	VPSLLW     $15, into, Z18;       \
	VPTERNLOGD $0xf4, Z18, Z17, into

// FP8_CONSTANTS takes the table at AX.
#define FP8_CONSTANTS \
	VMOVDQU64    (AX), Z20; \
	VMOVDQU64    64(AX), Z21; \
	VMOVDQU64    128(AX), Z22; \
	VMOVDQU64    192(AX), Z23; \
	MOVL         $0x80, AX; \
	VPBROADCASTW AX, Z24
