// Transposing readers for AVX-512, which the movers and AMX's streams share. Each TURN reads 64 bytes of 16 runs
// from AX on, R9 apart, and gives PUT one word of every run at a time. PUT may use Z17.

// These exchange halves of words, words, pairs of words and lanes between two registers.
#define HALVES(a, b) VPUNPCKLWD b, a, Z16; VPUNPCKHWD b, a, b; VMOVAPS Z16, a
#define WORDS(a, b) VUNPCKLPS b, a, Z16; VUNPCKHPS b, a, b; VMOVAPS Z16, a
#define PAIRS(a, b) VUNPCKLPD b, a, Z16; VUNPCKHPD b, a, b; VMOVAPS Z16, a
#define LANES(a, b) VSHUFF32X4 $0x88, b, a, Z16; VSHUFF32X4 $0xdd, b, a, b; VMOVAPS Z16, a

// READ_FOUR transposes four runs within their lanes, which leaves them in the order a, c, b, d.
#define READ(into) VMOVUPS (AX), into; ADDQ R9, AX
#define READ_FOUR(FIRST, SECOND, a, b, c, d) \
	READ(a); READ(b); READ(c); READ(d); \
	FIRST(a, b); FIRST(c, d); SECOND(a, c); SECOND(b, d)

#define TURN_LANES(a, b, c, d) LANES(a, b); LANES(c, d); LANES(a, c); LANES(b, d)

#define TURN(FIRST, SECOND, TWO, PUT) \
	READ_FOUR(FIRST, SECOND, Z0, Z1, Z2, Z3);     \
	READ_FOUR(FIRST, SECOND, Z4, Z5, Z6, Z7);     \
	READ_FOUR(FIRST, SECOND, Z8, Z9, Z10, Z11);   \
	READ_FOUR(FIRST, SECOND, Z12, Z13, Z14, Z15); \
	TURN_LANES(Z0, Z4, Z8, Z12);            \
	TURN_LANES(Z2, Z6, Z10, Z14);           \
	TURN_LANES(Z1, Z5, Z9, Z13);            \
	TURN_LANES(Z3, Z7, Z11, Z15);           \
	TWO(PUT, Z0, Z2); TWO(PUT, Z1, Z3);     \
	TWO(PUT, Z4, Z6); TWO(PUT, Z5, Z7);     \
	TWO(PUT, Z8, Z10); TWO(PUT, Z9, Z11);   \
	TWO(PUT, Z12, Z14); TWO(PUT, Z13, Z15)

#define AS_THEY_ARE(PUT, a, b) PUT(a); PUT(b)
#define TURN_WORDS(PUT) TURN(WORDS, PAIRS, AS_THEY_ARE, PUT)

// WIDEN_FP8 looks up the low and the high byte of each magnitude's bf16, and adds the sign. Only a NaN is odd, and
// it loses its sign. The first eight of each lane go to Z16, and the rest stay.
#define WIDEN_FP8(codes) \
	VMOVDQA64  codes, Z17;             \
	VMOVDQA64  codes, Z18;             \
	VPERMI2B   Z23, Z22, Z17;          \
	VPERMI2B   Z21, Z20, Z18;          \
	VPSLLW     $7, Z18, Z16;           \
	VPTERNLOGD $0x40, Z16, Z24, codes; \
	VPORD      codes, Z17, Z17;        \
	VPUNPCKLBW Z17, Z18, Z16;          \
	VPUNPCKHBW Z17, Z18, codes

// FP8_CONSTANTS takes the table at AX.
#define FP8_CONSTANTS \
	VMOVDQU64    (AX), Z20;    \
	VMOVDQU64    64(AX), Z21;  \
	VMOVDQU64    128(AX), Z22; \
	VMOVDQU64    192(AX), Z23; \
	MOVL         $0x80, AX;    \
	VPBROADCASTB AX, Z24

// FP8 is transposed before it is widened, when there is half as much of it.
#define FROM_FP8(PUT, a, b) WIDEN_FP8(a); PUT(Z16); PUT(a); WIDEN_FP8(b); PUT(Z16); PUT(b)
#define TURN_FP8(PUT) TURN(HALVES, WORDS, FROM_FP8, PUT)

// FP4 times its factor, in Z19, is exactly a bf16. R15 walks the factors by FACTORS_LD, which the user defines.
#define NEXT_FP4(codes, into) VPERMPS Z20, codes, into; VMULPS Z19, into, into; VPSRLD $4, codes, codes
#define TWO_FP4(PUT, codes) NEXT_FP4(codes, Z18); NEXT_FP4(codes, Z16); VPALIGNR $2, Z18, Z18, K3, Z16; PUT(Z16)
#define EIGHT_FP4(PUT, codes) TWO_FP4(PUT, codes); TWO_FP4(PUT, codes); TWO_FP4(PUT, codes); TWO_FP4(PUT, codes)
#define FROM_FP4(PUT, a, b) VMOVUPS (R15), Z19; ADDQ FACTORS_LD, R15; EIGHT_FP4(PUT, a); EIGHT_FP4(PUT, b)
#define TURN_FP4(PUT) TURN(WORDS, PAIRS, FROM_FP4, PUT)

// FP4_CONSTANTS takes the 16 values at AX. K3 selects the low half of each word.
#define FP4_CONSTANTS VMOVUPS (AX), Z20; MOVQ $0x3333333333333333, AX; KMOVQ AX, K3
