// Decoders for AVX2.

#define CONSTANT(offset) ·avx2Constants+(offset)(SB)

// E4M3_TO_F16 takes words that hold a sign-extended code times 128. Such a word is an f16 of 1/256
// the value, once bit 14 is set for a NaN and for nothing else; only a NaN carries into that bit.
#define E4M3_TO_F16(v, words128, t) \
	VPADDW words128, v, t;                         \
	VPAND  CONSTANT(vectorConstants_carriedE4M3), t, t; \
	VPXOR  t, v, v

// E4M3_TO_F16S does that for the 32 codes of y, of which each lane's first eight go to low. It adds
// −128 to those that carry, or are negative, before it multiplies. The last two operands are bytes of −1 and 128.
#define E4M3_TO_F16S(y, low, t, allOnes, signBytes) \
	VPSUBB     allOnes, y, t;       \
	VPAND      signBytes, t, t;     \
	VPUNPCKLBW t, y, low;           \
	VPUNPCKHBW t, y, y;             \
	VPMADDUBSW low, signBytes, low; \
	VPMADDUBSW y, signBytes, y

#define READ_E4M3(from, v, t) VPMOVSXBW from, v; VPSLLW $7, v, v; E4M3_TO_F16(v, CONSTANT(vectorConstants_words128), t)
#define UNSCALE_E4M3(y) VMULPS CONSTANT(vectorConstants_unscaleE4M3), y, y
#define RESCALE_E4M3(y) VMULPS CONSTANT(vectorConstants_rescaleE4M3), y, y

// SPLIT_BF16 widens the first element of each word into `first`, and the second in place.
#define SPLIT_BF16(y, first) VPSLLD $16, y, first; VPAND CONSTANT(vectorConstants_highHalf), y, y

// Each DECODE reads eight elements into y, whose low half is x. It may use X15, and
// DECODE_BF16 needs BF16_SPREADER there.
#define BF16_SPREADER VMOVDQU CONSTANT(vectorConstants_spreadBF16), Y15
#define DECODE_SAME(from, x, y) VMOVUPS from, y
#define DECODE_F16(from, x, y) VCVTPH2PS from, y
#define DECODE_BF16(from, x, y) VBROADCASTI128 from, y; VPSHUFB Y15, y, y
#define DECODE_E5M2(from, x, y) VPMOVZXBW from, x; VPSLLW $8, x, x; VCVTPH2PS x, y
#define DECODE_E4M3(from, x, y) READ_E4M3(from, x, X15); VCVTPH2PS x, y; RESCALE_E4M3(y)
