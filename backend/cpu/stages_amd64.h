// What the AVX2 and the AVX-512 stages of the finish share.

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
// INVERSE_GATE leaves x² in square and 1 + exp(−2u) in result. The exponential is 2 to a whole power,
// times a series in the rest. It overflows to infinity as it should. The file that uses it defines
// LOAD_SPLAT and SPLAT, which give a register or an operation a constant in every lane.
#define TERM(n, rest, result) SPLAT(VFMADD213PS, vectorConstants_exp2+32*n, rest, result)
#define INVERSE_GATE(x, square, rest, result, whole) \
	VMULPS     x, x, square;                                     \
	LOAD_SPLAT CONSTANT(vectorConstants_geluLinear), rest;       \
	SPLAT(VFMADD231PS, vectorConstants_geluCubic, square, rest); \
	VMULPS     x, rest, rest;                                    \
	SPLAT(VMAXPS, vectorConstants_lowestPower, rest, rest);      \
	SPLAT(VMINPS, vectorConstants_highestPower, rest, rest);     \
	SPLAT(VADDPS, vectorConstants_roundPower, rest, whole);      \
	SPLAT(VSUBPS, vectorConstants_roundPower, whole, result);    \
	VSUBPS     result, rest, rest;                               \
	VPSLLD     $23, whole, whole;                                \
	LOAD_SPLAT CONSTANT(vectorConstants_exp2+32*6), result;      \
	TERM(5, rest, result); TERM(4, rest, result); TERM(3, rest, result); \
	TERM(2, rest, result); TERM(1, rest, result); TERM(0, rest, result); \
	SPLAT(VFMADD213PS, vectorConstants_one, whole, result)
