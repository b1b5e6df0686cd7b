// The AVX2 stages of the finish.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "stages_amd64.h"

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

#define LOAD_SPLAT VMOVUPS
#define SPLAT(OP, offset, a, b) OP CONSTANT(offset), a, b

#define GELU(at) VMOVUPS at(SI)(AX*1), Y0; INVERSE_GATE(Y0, Y1, Y2, Y3, Y4); VDIVPS Y3, Y0, Y0; VMOVUPS Y0, at(SI)(AX*1)
TEXT ·avx2GELU(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	STAGE(GELU, 4)

// DGELU's slope is gate + gate·(1 − gate)·x·(2u)′.
#define DGELU(at) \
	VMOVUPS      at(DX)(AX*1), Y0;                        \
	INVERSE_GATE(Y0, Y1, Y2, Y3, Y4);                                         \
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
