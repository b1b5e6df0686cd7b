#include "textflag.h"

#define CHAINS(x, a, b, c, d) \
	VFMADD231PS x, x, a; \
	VFMADD231PS x, x, b; \
	VFMADD231PS x, x, c; \
	VFMADD231PS x, x, d

// func multiply256(steps int)
TEXT ·multiply256(SB), NOSPLIT, $0-8
	MOVQ steps+0(FP), CX
	VZEROALL

step:
	CHAINS(Y12, Y0, Y1, Y2, Y3)
	CHAINS(Y12, Y4, Y5, Y6, Y7)
	CHAINS(Y12, Y8, Y9, Y10, Y11)
	DECQ CX
	JNZ  step
	VZEROUPPER
	RET

// func multiply512(steps int)
TEXT ·multiply512(SB), NOSPLIT, $0-8
	MOVQ steps+0(FP), CX
	VZEROALL

step:
	CHAINS(Z12, Z0, Z1, Z2, Z3)
	CHAINS(Z12, Z4, Z5, Z6, Z7)
	CHAINS(Z12, Z8, Z9, Z10, Z11)
	DECQ CX
	JNZ  step
	VZEROUPPER
	RET

// readStreams touches each cache line of the four quarters at once: one stream would leave the
// hardware prefetcher with too little to do.
//
// func readStreams(bytes []byte)
TEXT ·readStreams(SB), NOSPLIT, $0-24
	MOVQ bytes_base+0(FP), SI
	MOVQ bytes_len+8(FP), DX
	SHRQ $2, DX
	LEAQ (DX)(DX*2), BX
	MOVQ DX, CX

line:
	VMOVDQU (SI), Y0
	VMOVDQU (SI)(DX*1), Y1
	VMOVDQU (SI)(DX*2), Y2
	VMOVDQU (SI)(BX*1), Y3
	ADDQ    $64, SI
	SUBQ    $64, CX
	JNZ     line
	VZEROUPPER
	RET
