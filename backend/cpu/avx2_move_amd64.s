// The AVX2 movers that keep runs as runs. A last step that would be partial overlaps the one before.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"

// OVER_RUNS takes `runs` runs at a time. Each STEP(from, to) takes `elements` elements, which are
// fromBytes of each source run, R8 apart, and toBytes of the result. SI and DX are the runs'
// addresses, and R13 and R14 their lengths in bytes. Runs of two steps, as in a panel, have a loop of their own.
#define OVER_RUNS(STEP, runs, elements, fromBytes, toBytes) \
	MOVQ   move_fromRun(DI), R8;    \
	MOVQ   move_ahead(DI), R10;     \
	MOVQ   move_length(DI), R12;    \
	IMUL3Q $(fromBytes*2/elements), R12, R13; \
	IMUL3Q $(toBytes*2/elements), R12, R14;   \
	SHRQ   $1, R13;                 \
	SHRQ   $1, R14;                 \
	SUBQ   $(2*elements), R12;      \
layer:                              \
	MOVQ   move_from(DI), SI;       \
	MOVQ   move_to(DI), DX;         \
	MOVQ   move_count(DI), R11;     \
	TESTQ  R12, R12;                \
	JNZ    run;                     \
exact:                              \
	PREFETCHT0 (SI)(R10*1);         \
	STEP(0(SI), 0(DX));             \
	STEP(fromBytes(SI), toBytes(DX)); \
	LEAQ   (SI)(R8*runs), SI;       \
	ADDQ   move_toRun(DI), DX;      \
	SUBQ   $runs, R11;              \
	JGT    exact;                   \
	JMP    layered;                 \
run:                                \
	MOVQ   SI, AX;                  \
	MOVQ   DX, BX;                  \
	MOVQ   R12, CX;                 \
	TESTQ  CX, CX;                  \
	JLT    single;                  \
double:                             \
	PREFETCHT0 (AX)(R10*1);         \
	STEP(0(AX), 0(BX));             \
	STEP(fromBytes(AX), toBytes(BX)); \
	ADDQ   $(2*fromBytes), AX;      \
	ADDQ   $(2*toBytes), BX;        \
	SUBQ   $(2*elements), CX;       \
	JGE    double;                  \
	CMPQ   CX, $-(2*elements);      \
	JEQ    next;                    \
single:                             \
	CMPQ   CX, $-elements;          \
	JLE    last;                    \
	STEP(0(AX), 0(BX));             \
last:                               \
	LEAQ   -fromBytes(SI)(R13*1), AX; \
	STEP(0(AX), -toBytes(DX)(R14*1)); \
next:                               \
	LEAQ   (SI)(R8*runs), SI;       \
	ADDQ   move_toRun(DI), DX;      \
	SUBQ   $runs, R11;              \
	JGT    run;                     \
layered:                            \
	MOVQ   move_fromLayer(DI), AX;  \
	ADDQ   AX, move_from(DI);       \
	MOVQ   move_toLayer(DI), AX;    \
	ADDQ   AX, move_to(DI);         \
	DECQ   move_layers(DI);         \
	JNZ    layer

#define RUNS(STEP, runs, elements, fromBytes, toBytes) OVER_RUNS(STEP, runs, elements, fromBytes, toBytes); VZEROUPPER; RET

#define COPY(from, to) VMOVUPS from, Y0; VMOVUPS Y0, to
TEXT ·avx2Copy32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(COPY, 1, 8, 32, 32)

TEXT ·avx2Copy64(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(COPY, 1, 4, 32, 32)

#define FROM_F16(from, to) DECODE_F16(from, X0, Y0); VMOVUPS Y0, to
TEXT ·avx2DecodeF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(FROM_F16, 1, 8, 16, 32)

#define FROM_BF16(from, to) DECODE_BF16(from, X0, Y0); VMOVUPS Y0, to
TEXT ·avx2DecodeBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	BF16_SPREADER
	RUNS(FROM_BF16, 1, 8, 16, 32)

#define FROM_E4M3(from, to) DECODE_E4M3(from, X0, Y0); VMOVUPS Y0, to
TEXT ·avx2DecodeE4M3(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(FROM_E4M3, 1, 8, 8, 32)

#define FROM_E5M2(from, to) DECODE_E5M2(from, X0, Y0); VMOVUPS Y0, to
TEXT ·avx2DecodeE5M2(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(FROM_E5M2, 1, 8, 8, 32)

// FROM_E2M1 spreads 16 codes over bytes, and looks them up as E5M2.
#define FROM_E2M1(from, to) \
	VMOVQ      from, X0;     \
	VPSRLW     $4, X0, X1;   \
	VPUNPCKLBW X1, X0, X0;   \
	VPAND      CONSTANT(vectorConstants_lowNibbles), X0, X0; \
	VPSHUFB    X0, X14, X0;  \
	VPUNPCKHBW X0, X13, X1;  \
	VPUNPCKLBW X0, X13, X0;  \
	LEAQ       to, R9;       \
	FROM_F16(X0, (R9));      \
	FROM_F16(X1, 32(R9))
TEXT ·avx2DecodeE2M1(SB), NOSPLIT, $0-8
	MOVQ    m+0(FP), DI
	VPXOR   X13, X13, X13
	VMOVDQU CONSTANT(vectorConstants_e2m1AsE5M2), X14
	RUNS(FROM_E2M1, 1, 16, 8, 64)

#define FROM_I8(from, to) VPMOVSXBD from, Y0; VCVTDQ2PS Y0, Y0; VMOVUPS Y0, to
TEXT ·avx2DecodeI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(FROM_I8, 1, 8, 8, 32)

#define FROM_I32(from, to) VCVTDQ2PS from, Y0; VMOVUPS Y0, to
TEXT ·avx2DecodeI32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(FROM_I32, 1, 8, 32, 32)

#define WIDEN_I8(from, to) VPMOVSXBW from, Y0; VMOVDQU Y0, to
TEXT ·avx2WidenI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WIDEN_I8, 1, 16, 16, 32)

#define WIDEN_I32(from, to) VCVTDQ2PD from, Y0; VMOVUPD Y0, to
TEXT ·avx2WidenI32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WIDEN_I32, 1, 4, 16, 32)

#define WIDEN_F32(from, to) VCVTPS2PD from, Y0; VMOVUPD Y0, to
TEXT ·avx2WidenF32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WIDEN_F32, 1, 4, 16, 32)

// The encoders leave a mask of the NaNs in Y1. NARROW packs the dwords of Y0 into the words of X0.
#define LOAD_AND_FIND_NAN(from) VMOVUPS from, Y0; VCMPPS $3, Y0, Y0, Y1
#define NARROW(PACK) VEXTRACTI128 $1, Y0, X1; PACK X1, X0, X0

#define TO_F16(from, to) \
	LOAD_AND_FIND_NAN(from); \
	VBLENDVPS Y1, CONSTANT(vectorConstants_magnitude), Y0, Y0; \
	VCVTPS2PH $0, Y0, to
TEXT ·avx2EncodeF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_F16, 1, 8, 32, 16)

// ROUND_BF16 needs the constants of BF16_CONSTANTS.
#define BF16_CONSTANTS VPCMPEQD Y0, Y0, Y0; VPSRLD $31, Y0, Y12; VPSRLD $17, Y0, Y13; VPSRLD $1, Y0, Y14
#define ROUND_BF16(y) VPSRLD $16, y, Y2; VPAND Y12, Y2, Y2; VPADDD Y13, y, y; VPADDD Y2, y, y

#define TO_BF16(from, to) \
	LOAD_AND_FIND_NAN(from);   \
	ROUND_BF16(Y0);            \
	VBLENDVPS Y1, Y14, Y0, Y0; \
	VPSRLD    $16, Y0, Y0;     \
	NARROW(VPACKUSDW);         \
	VMOVDQU   X0, to
TEXT ·avx2EncodeBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	BF16_CONSTANTS
	RUNS(TO_BF16, 1, 8, 32, 16)

// NUMBERS_TO_BF16 only notes a NaN, in Y15.
#define NUMBERS_TO_BF16(from, to) \
	LEAQ      from, R9;       \
	VMOVUPS   (R9), Y0;       \
	VMOVUPS   32(R9), Y1;     \
	VCMPPS    $3, Y0, Y1, Y2; \
	VPOR      Y2, Y15, Y15;   \
	ROUND_BF16(Y0);           \
	ROUND_BF16(Y1);           \
	VPSRLD    $16, Y0, Y0;    \
	VPSRLD    $16, Y1, Y1;    \
	VPACKUSDW Y1, Y0, Y0;     \
	VPERMQ    $0xd8, Y0, Y0;  \
	VMOVDQU   Y0, to
TEXT ·avx2RoundBF16(SB), NOSPLIT, $0-9
	MOVQ   m+0(FP), DI
	BF16_CONSTANTS
	VPXOR  Y15, Y15, Y15
	OVER_RUNS(NUMBERS_TO_BF16, 1, 16, 64, 32)
	VPTEST Y15, Y15
	SETNE  metNaN+8(FP)
	VZEROUPPER
	RET

// TO_MINIFLOAT leaves eight codes in the bytes of X0. It rounds a magnitude by adding a number whose
// ulp is the format's at that size; the bits that this gains count the ulps.
#define TO_MINIFLOAT(from, format, fractionBits, bits) \
	LOAD_AND_FIND_NAN(from);         \
	VPSRLD    $31, Y0, Y4;           \
	VPSLLD    $(bits-1), Y4, Y4;     \
	VANDPS    CONSTANT(vectorConstants_magnitude), Y0, Y0;                  \
	VMINPS    CONSTANT(format+minifloatConstants_largest), Y0, Y0;        \
	VMAXPS    CONSTANT(format+minifloatConstants_leastNormal), Y0, Y2;    \
	VANDPS    CONSTANT(vectorConstants_exponent), Y2, Y2;                   \
	VPADDD    CONSTANT(format+minifloatConstants_roundingShift), Y2, Y3;  \
	VADDPS    Y3, Y0, Y0;            \
	VPSUBD    Y3, Y0, Y0;            \
	VPSUBD    CONSTANT(format+minifloatConstants_leastNormal), Y2, Y2;    \
	VPSRLD    $(23-fractionBits), Y2, Y2; \
	VPADDD    Y2, Y0, Y0;            \
	VPOR      Y4, Y0, Y0;            \
	VBLENDVPS Y1, CONSTANT(format+minifloatConstants_nan), Y0, Y0;        \
	NARROW(VPACKUSDW);               \
	VPACKUSWB X0, X0, X0

#define TO_E4M3(from, to) TO_MINIFLOAT(from, vectorConstants_e4m3, 3, 8); VMOVQ X0, to
TEXT ·avx2EncodeE4M3(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_E4M3, 1, 8, 32, 8)

#define TO_E5M2(from, to) TO_MINIFLOAT(from, vectorConstants_e5m2, 2, 8); VMOVQ X0, to
TEXT ·avx2EncodeE5M2(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_E5M2, 1, 8, 32, 8)

#define TO_E2M1(from, to) \
	TO_MINIFLOAT(from, vectorConstants_e2m1, 1, 4);      \
	VPMADDUBSW CONSTANT(vectorConstants_joinNibbles), X0, X0; \
	VPACKUSWB  X0, X0, X0; \
	VMOVD      X0, to
TEXT ·avx2EncodeE2M1(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_E2M1, 1, 8, 32, 4)

#define TO_I8(from, to) \
	LOAD_AND_FIND_NAN(from); \
	VANDNPS   Y0, Y1, Y0;    \
	VMAXPS    CONSTANT(vectorConstants_lowestI8), Y0, Y0;  \
	VMINPS    CONSTANT(vectorConstants_highestI8), Y0, Y0; \
	VCVTPS2DQ Y0, Y0;        \
	NARROW(VPACKSSDW);       \
	VPACKSSWB X0, X0, X0;    \
	VMOVQ     X0, to
TEXT ·avx2EncodeI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_I8, 1, 8, 32, 8)

#define TO_I16(from, to) VCVTPS2DQ from, Y0; NARROW(VPACKSSDW); VMOVDQU X0, to
TEXT ·avx2EncodeI16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_I16, 1, 8, 32, 16)

#define TO_I32(from, to) \
	VMOVUPD    from, Y0;       \
	VCMPPD     $3, Y0, Y0, Y1; \
	VANDNPD    Y0, Y1, Y0;     \
	VMAXPD     CONSTANT(vectorConstants_lowestI32), Y0, Y0;  \
	VMINPD     CONSTANT(vectorConstants_highestI32), Y0, Y0; \
	VCVTPD2DQY Y0, X0;         \
	VMOVDQU    X0, to
TEXT ·avx2EncodeI32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(TO_I32, 1, 4, 32, 16)

// TWO_RUNS interleaves eight bytes of the run at from with those of the next.
#define TWO_RUNS(from, x) VMOVQ from, x; VMOVQ from(R8*1), X1; VPUNPCKLBW X1, x, x

#define WEAVE_I16(from, to) TWO_RUNS(from, X0); VPMOVSXBW X0, Y0; VMOVDQU Y0, to
TEXT ·avx2WeaveI16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WEAVE_I16, 2, 8, 8, 32)

#define WEAVE_BF16(from, to) VPMOVZXWD from(R8*1), Y0; VPSLLD $16, Y0, Y0; VPMOVZXWD from, Y1; VPOR Y1, Y0, Y0; VMOVDQU Y0, to
TEXT ·avx2WeaveBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WEAVE_BF16, 2, 8, 16, 32)

#define WEAVE_I8(from, to) \
	TWO_RUNS(from, X0);         \
	LEAQ        from(R8*2), R9; \
	TWO_RUNS((R9), X2);         \
	VPUNPCKHWD  X2, X0, X1;     \
	VPUNPCKLWD  X2, X0, X0;     \
	VINSERTI128 $1, X1, Y0, Y0; \
	VMOVDQU     Y0, to
TEXT ·avx2WeaveI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	RUNS(WEAVE_I8, 4, 8, 8, 32)
