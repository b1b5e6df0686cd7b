// The stages of the finish that would otherwise take a large share of an AMX product. They do the same
// operations as those of AVX2, and so give the same bits.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "stages_amd64.h"

#define AFFINE VMOVUPS (DX)(AX*1), Z0; VMOVUPS (R9)(AX*1), Z1; VFMADD231PS (R8)(AX*1), Z0, Z1; VMOVUPS Z1, (SI)(AX*1)
TEXT ·avx512AffineF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	COLUMNS(AFFINE, NOTHING, 4)
	VZEROUPPER
	RET

#define LOAD_SPLAT VBROADCASTSS
#define SPLAT(OP, offset, a, b) OP.BCST CONSTANT(offset), a, b

#define GELU VMOVUPS (SI)(AX*1), Z0; INVERSE_GATE(Z0, Z1, Z2, Z3, Z4); VDIVPS Z3, Z0, Z0; VMOVUPS Z0, (SI)(AX*1)
TEXT ·avx512GELU(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	COLUMNS(GELU, NOTHING, 4)
	VZEROUPPER
	RET
