// The AVX2 stages of the finish.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"

// COLUMNS calls STEP for every 64 bytes of a pass, and NEXT after each column. A step is AX bytes down
// x in SI, y in DX, the scales in R8 and the shifts in R9; BX counts the columns from 1.
#define COLUMNS(STEP, NEXT, size) \
	MOVQ   pass_x(DI), SI;           \
	MOVQ   pass_y(DI), DX;           \
	MOVQ   pass_scale(DI), R8;       \
	MOVQ   pass_shift(DI), R9;       \
	IMUL3Q $size, pass_rows(DI), CX; \
	XORQ   BX, BX;                   \
column:                              \
	XORQ   AX, AX;                   \
	INCQ   BX;                       \
step:                                \
	STEP;                            \
	ADDQ   $64, AX;                  \
	CMPQ   AX, CX;                   \
	JLT    step;                     \
	NEXT;                            \
	ADDQ   pass_xLD(DI), SI;         \
	ADDQ   pass_yLD(DI), DX;         \
	CMPQ   BX, pass_cols(DI);        \
	JLT    column

#define NOTHING
#define TWICE(VECTOR) VECTOR(0); VECTOR(32)
#define STAGE(VECTOR, size) COLUMNS(TWICE(VECTOR), NOTHING, size); VZEROUPPER; RET

#define MULTIPLY_ADD(FMA, at, addend) \
	VMOVUPS at(DX)(AX*1), Y0;         \
	VMOVUPS at(addend)(AX*1), Y1;     \
	FMA     at(R8)(AX*1), Y0, Y1;     \
	VMOVUPS Y1, at(SI)(AX*1)

#define AFFINE_F32(at) MULTIPLY_ADD(VFMADD231PS, at, R9)
TEXT ·avx2AffineF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(AFFINE_F32, 4)

#define AFFINE_F64(at) MULTIPLY_ADD(VFMADD231PD, at, R9)
TEXT ·avx2AffineF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(AFFINE_F64, 8)

#define ACCUMULATE_F32(at) MULTIPLY_ADD(VFMADD231PS, at, SI)
TEXT ·avx2AccumulateF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(ACCUMULATE_F32, 4)

#define ACCUMULATE_F64(at) MULTIPLY_ADD(VFMADD231PD, at, SI)
TEXT ·avx2AccumulateF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(ACCUMULATE_F64, 8)

// RELU keeps what is not at most 0, which includes a NaN.
#define RELU(at) VMOVUPS at(SI)(AX*1), Y0; VCMPPS $6, Y15, Y0, Y1; VANDPS Y1, Y0, Y0; VMOVUPS Y0, at(SI)(AX*1)
TEXT ·avx2ReLU(SB), NOSPLIT, $0-8
	MOVQ   p+0(FP), DI
	VXORPS Y15, Y15, Y15
	STAGE(RELU, 4)

#define TERM(n) VFMADD213PS CONSTANT(vectorConstants_exp2+32*n), Y2, Y3

// INVERSE_GATE takes x in Y0, and leaves x² in Y1 and 1 + exp(−2u) in Y3. The exponential is 2 to
// a whole power, made in Y4, times a series in the rest. It overflows to infinity as it should.
#define INVERSE_GATE \
	VMULPS      Y0, Y0, Y1;                               \
	VMOVUPS     CONSTANT(vectorConstants_geluLinear), Y2;      \
	VFMADD231PS CONSTANT(vectorConstants_geluCubic), Y1, Y2;   \
	VMULPS      Y0, Y2, Y2;                               \
	VMAXPS      CONSTANT(vectorConstants_lowestPower), Y2, Y2; \
	VMINPS      CONSTANT(vectorConstants_highestPower), Y2, Y2; \
	VADDPS      CONSTANT(vectorConstants_roundPower), Y2, Y4;  \
	VSUBPS      CONSTANT(vectorConstants_roundPower), Y4, Y3;  \
	VSUBPS      Y3, Y2, Y2;                               \
	VPSLLD      $23, Y4, Y4;                              \
	VMOVUPS     CONSTANT(vectorConstants_exp2+32*6), Y3;     \
	TERM(5); TERM(4); TERM(3); TERM(2); TERM(1); TERM(0); \
	VFMADD213PS CONSTANT(vectorConstants_one), Y4, Y3

#define GELU(at) VMOVUPS at(SI)(AX*1), Y0; INVERSE_GATE; VDIVPS Y3, Y0, Y0; VMOVUPS Y0, at(SI)(AX*1)
TEXT ·avx2GELU(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(GELU, 4)

// DGELU's slope is gate + gate·(1 − gate)·x·(2u)′.
#define DGELU(at) \
	VMOVUPS      at(DX)(AX*1), Y0;                        \
	INVERSE_GATE;                                         \
	VMOVUPS      CONSTANT(vectorConstants_one), Y2;            \
	VDIVPS       Y3, Y2, Y3;                              \
	VSUBPS       Y3, Y2, Y2;                              \
	VMULPS       Y3, Y2, Y2;                              \
	VMULPS       Y0, Y2, Y2;                              \
	VMOVUPS      CONSTANT(vectorConstants_slopeLinear), Y4;    \
	VFMADD231PS  CONSTANT(vectorConstants_slopeCubic), Y1, Y4; \
	VMINPS       CONSTANT(vectorConstants_steepest), Y4, Y4;   \
	VFMADD231PS  Y4, Y2, Y3;                              \
	VMULPS       at(SI)(AX*1), Y3, Y3;                    \
	VMOVUPS      Y3, at(SI)(AX*1)
TEXT ·avx2DGELU(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(DGELU, 4)

#define AMAX(at) VPAND at(SI)(AX*1), Y15, Y1; VPMAXUD Y1, Y0, Y0
TEXT ·avx2Amax(SB), NOSPLIT, $0-8
	MOVQ         p+0(FP), DI
	VMOVDQU      CONSTANT(vectorConstants_magnitude), Y15
	VPXOR        Y0, Y0, Y0
	COLUMNS(TWICE(AMAX), NOTHING, 4)
	VEXTRACTI128 $1, Y0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0xb1, X0, X1
	VPMAXUD      X1, X0, X0
	VMOVD        X0, AX
	MOVL         AX, pass_largest(DI)
	VZEROUPPER
	RET

#define SCALE_BY_Y1(at) VMULPS at(SI)(AX*1), Y1, Y0; VMOVUPS Y0, at(SI)(AX*1)

// R10 walks along a row of the factors.
#define SCALE_DOWN VBROADCASTSS (R10), Y1; ADDQ pass_yLD(DI), R10; TWICE(SCALE_BY_Y1)
#define NEXT_FACTOR_ROW LEAQ (R8)(BX*4), R10
TEXT ·avx2ScaleDown(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	MOVQ pass_scale(DI), R10
	COLUMNS(SCALE_DOWN, NEXT_FACTOR_ROW, 4)
	VZEROUPPER
	RET

TEXT ·avx2ScaleAcross(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	MOVQ pass_xLD(DI), R9
	XORQ BX, BX

rows:
	MOVQ pass_x(DI), SI
	MOVQ pass_scale(DI), R8
	MOVQ pass_cols(DI), CX
	LEAQ (BX*4), AX

factors:
	VMOVUPS (R8)(AX*1), Y2
	VMOVUPS 32(R8)(AX*1), Y3
	ADDQ    pass_yLD(DI), R8
	MOVQ    $const_rowUnit, DX
	CMPQ    CX, DX
	CMOVQLT CX, DX
	SUBQ    DX, CX

column:
	VMULPS  (SI)(AX*1), Y2, Y0
	VMULPS  32(SI)(AX*1), Y3, Y1
	VMOVUPS Y0, (SI)(AX*1)
	VMOVUPS Y1, 32(SI)(AX*1)
	ADDQ    R9, SI
	DECQ    DX
	JNZ     column
	TESTQ   CX, CX
	JNZ     factors
	ADDQ    $const_rowUnit, BX
	CMPQ    BX, pass_rows(DI)
	JLT     rows
	VZEROUPPER
	RET
