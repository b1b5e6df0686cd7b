// The formats of the AVX2 dot streams. Each redefines what differs from the one before.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_quad_amd64.h"
#include "avx2_tile_amd64.h"
#include "avx2_turn_amd64.h"
#include "avx2_dot_amd64.h"

#define TURN_BYTES 128
#define FETCH(P) FETCH_LINE(P, 0); FETCH_LINE(P, 64)
#define CONSTANTS
#define PRIME
#define STAGE_PAIR(P, ONE, OTHER, at)
#define GET_EVEN(P, ONE, OTHER, at, w, y, held) READ_PAIR(P, ONE, OTHER, 16*w, y)
#define GET_ODD GET_EVEN
#define FACTORS(address)
#define SCALE
#define ADD ADD_FLOATS
#define PLUS VADDPS

TEXT ·avx2DotF32(SB), $9344-40
	DOT

#undef TURN_BYTES
#undef FETCH
#undef CONSTANTS
#undef GET_EVEN
#undef GET_ODD
#define TURN_BYTES 64
#define FETCH(P) FETCH_LINE(P, 0)
#define CONSTANTS VPXOR Y15, Y15, Y15
#define GET_EVEN(P, ONE, OTHER, at, w, y, held) READ_PAIR(P, ONE, OTHER, 8*w, held); VPUNPCKLWD held, Y15, y
#define GET_ODD(P, ONE, OTHER, at, w, y, held) VPUNPCKHWD held, Y15, y

TEXT ·avx2DotBF16(SB), $9344-40
	DOT

// The rest have a stage, because they widen quicker from memory. PLACE(w) is where it has step w.
#define STAGE_WORDS(low, high, at) VMOVDQA low, (at)(R14); VMOVDQA high, (at+32)(R14)
#define STAGE_HALF(P, ONE, OTHER, at, h) VMOVDQU ONE(P, 32*h), Y12; VMOVDQU OTHER(P, 32*h), Y13; ZIP64(Y12, Y13, Y14); STAGE_WORDS(Y14, Y13, at+64*h)

#undef PRIME
#undef STAGE_PAIR
#undef GET_EVEN
#undef GET_ODD
#undef ADD
#undef PLUS
#define PRIME PRIME_STAGE
#define STAGE_PAIR(P, ONE, OTHER, at) STAGE_HALF(P, ONE, OTHER, at, 0); STAGE_HALF(P, ONE, OTHER, at, 1)
#define PLACE(w) w/4*64+w%2*32+w%4/2*16
#define WIDEN VPMOVSXBW
#define GET_EVEN(P, ONE, OTHER, at, w, y, held) WIDEN (at+PLACE(w))(R10), y
#define GET_ODD GET_EVEN
#define ADD ADD_PAIRS
#define PLUS VPADDD

TEXT ·avx2DotI8(SB), $9344-40
	DOT

#undef WIDEN
#undef ADD
#undef PLUS
#define WIDEN VCVTPH2PS
#define ADD ADD_FLOATS
#define PLUS VADDPS

TEXT ·avx2DotF16(SB), $9344-40
	DOT

// FP8 is staged as f16. TO_F16 takes two steps of a pair in each lane of y, and leaves the first ones in Y12.
#define STAGE_CODES(TO_F16, at) TO_F16(Y14); STAGE_WORDS(Y12, Y14, at); TO_F16(Y13); STAGE_WORDS(Y12, Y13, at+64)
#define STAGE_FP8(TO_F16, P, ONE, OTHER, at) VMOVDQU ONE(P, 0), Y12; VMOVDQU OTHER(P, 0), Y13; ZIP32(Y12, Y13, Y14); STAGE_CODES(TO_F16, at)
#define FROM_E5M2(y) ZIP8(Y15, y, Y12)
#define FROM_E4M3(y) E4M3_TO_F16S(y, Y12, Y10, Y11, Y15)

#undef TURN_BYTES
#undef STAGE_PAIR
#undef PLACE
#define TURN_BYTES 32
#define STAGE_PAIR(P, ONE, OTHER, at) STAGE_FP8(FROM_E5M2, P, ONE, OTHER, at)
#define PLACE(w) w%4*32+w/4*16

TEXT ·avx2DotE5M2(SB), $9344-40
	DOT

// This one sums at 1/256 of the size, as avx2MultiplyPanelE4M3 does.
#undef CONSTANTS
#undef STAGE_PAIR
#undef ENTER
#undef LEAVE
#define CONSTANTS VMOVDQU CONSTANT(vectorConstants_signBytes), Y15; VPCMPEQB Y11, Y11, Y11
#define STAGE_PAIR(P, ONE, OTHER, at) STAGE_FP8(FROM_E4M3, P, ONE, OTHER, at)
#define ENTER(y) UNSCALE_E4M3(y)
#define LEAVE(y) RESCALE_E4M3(y)

TEXT ·avx2DotE4M3(SB), $9344-40
	DOT

#define BY_FACTORS VMULPS Y10, Y12, Y12; VMULPS Y11, Y13, Y13

#undef STAGE_PAIR
#undef FACTORS
#undef SCALE
#undef ENTER
#undef LEAVE
#define STAGE_PAIR(P, ONE, OTHER, at) VPCMPEQB Y11, Y11, Y11; STAGE_FP8(FROM_E4M3, P, ONE, OTHER, at)
#define FACTORS(address) \
	VBROADCASTF128 address, Y11;                            \
	VPERMILPS CONSTANT(vectorConstants_evenRows), Y11, Y10; \
	VPERMILPS CONSTANT(vectorConstants_oddRows), Y11, Y11
#define SCALE RESCALE_E4M3(Y12); RESCALE_E4M3(Y13); BY_FACTORS
#define ENTER(y)
#define LEAVE(y)

TEXT ·avx2DotScaledE4M3(SB), $9344-40
	DOT

// FP4 is looked up as E5M2.
#undef TURN_BYTES
#undef CONSTANTS
#undef STAGE_PAIR
#undef SCALE
#define TURN_BYTES 16
#define CONSTANTS VPXOR Y15, Y15, Y15
#define STAGE_PAIR(P, ONE, OTHER, at) \
	VBROADCASTI128 ONE(P, 0), Y12;                      \
	VBROADCASTI128 OTHER(P, 0), Y13;                    \
	ZIP16(Y12, Y13, Y14);                               \
	VPBLENDD $0xf0, Y13, Y14, Y12;                      \
	VPSRLW   $4, Y12, Y13;                              \
	VMOVDQU  CONSTANT(vectorConstants_lowNibbles), Y10; \
	VMOVDQU  CONSTANT(vectorConstants_e2m1AsE5M2), Y11; \
	VPAND    Y10, Y12, Y12;                             \
	VPAND    Y10, Y13, Y13;                             \
	VPSHUFB  Y12, Y11, Y12;                             \
	VPSHUFB  Y13, Y11, Y13;                             \
	ZIP8(Y12, Y13, Y14);                                \
	STAGE_CODES(FROM_E5M2, at)
#define SCALE BY_FACTORS

TEXT ·avx2DotScaledE2M1(SB), $9344-40
	DOT
