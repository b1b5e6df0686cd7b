package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// avx512InOrderF64 is the dot form for f64, which has no partial accumulators. It takes 4 to 16 rows, from the start of
// a k chunk. Each sum waits on itself, so 16 rows take hardly longer than 8. A vector has the sums of two quads, in turns.
func avx512InOrderF64() {
	kernel("avx512InOrderF64", 0)
	MOVQ(arg("AStep"), rowStride)
	LEAQ(indexed(rowStride, rowStride, 2), rowStride3)
	loadColumnDistances()
	findQuads(imm(0), 4)
	MOVQ(arg("B"), ptrB)
	MOVQ(arg("N"), R14)
	widths := func(vectors int) { switchOn(R14, 1, 6, func(cols int) { sumInOrderF64(vectors, cols) }) }
	CMPQ(arg("M"), imm(8))
	unless(JGT, func() { widths(1) })
	widths(2)
}

func sumInOrderF64(vectors, cols int) {
	sums := tile(zmm[:vectors*cols])
	sums.zero()
	MOVQ(arg("K"), RCX)
	line := hotLoop("line")
	for v := range vectors {
		quads, b := [2]gp(quadPointers[2*v:]), at(ptrB, 0)
		fetchQuad(quads[0], 256)
		fetchQuad(quads[1], 256)
		inLanes(64, func(a [2]vec, _ func([2]vec)) {
			for _, unpack := range []instruction{VUNPCKLPD, VUNPCKHPD} {
				unpack(a[1], a[0], Z24)
				for j := range cols {
					VFMADD231PD_BCST(column(b, j), Z24, sums[j*vectors+v])
				}
				b = b.Offset(8)
			}
		})(quads, 0, nil)
		ADDQ(imm(64), quads[0])
		ADDQ(imm(64), quads[1])
	}
	ADDQ(imm(64), ptrB)
	SUBQ(imm(8), RCX)
	JGT(line)
	for q := range 2 * vectors {
		MOVL(U32(0x55<<(q%2)), EAX)
		KMOVW(EAX, K1)
		firstRowOfQuad(imm(0), q, RAX)
		SHLQ(U8(3), RAX)
		ADDQ(arg("To"), RAX)
		for j := range cols {
			VCOMPRESSPD_Z(sums[j*vectors+q/2], K1, Z16)
			VMOVUPD(Y16, at(RAX, 0))
			ADDQ(arg("ToLD"), RAX)
		}
	}
	done()
}
