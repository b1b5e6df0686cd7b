package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// These sum in the tile unit's order with AVX-512, which keeps subnormals. In each 32 terms, the tile unit makes one sum from
// zero of the even terms and one of the odd terms, adds the two, and adds that to the total.

func amxImitations() {
	imitateTiles()
	imitateTilesF32()
}

// splitPairs widens the first element of each word into first, and the second in place.
func splitPairs(words, first, highHalves vec) {
	VPSLLD(U8(16), words, first)
	VPANDD(highHalves, words, words)
}

// imitateTiles multiplies one column.
func imitateTiles() {
	word := RCX
	kernel("imitateTiles", 0)
	splat(0xffff0000, Z15)
	MOVQ(arg("A"), panelA)
	XORQ(rowsDone, rowsDone)
	allRows()
	panel := here("panel")
	ifLastPanel(2, nothing)
	avx512Tile(1).begin(func(_, _ vec) {})
	MOVQ(panelA, ptrA)
	MOVQ(arg("B"), ptrB)
	XORQ(word, word)
	group := here("group")
	tile(zmm[2:6]).zero()
	step := here("step")
	VPBROADCASTD(indexed(ptrB, word, 4), Z7)
	VMOVDQU32(at(ptrA, 0), Z9)
	VMOVDQU32(at(ptrA, 64), Z11)
	for i := 6; i < 12; i += 2 {
		splitPairs(zmm[i+1], zmm[i], Z15)
	}
	for i := range 4 {
		VFMADD231PS(zmm[6+i%2], zmm[8+i], zmm[2+i])
	}
	ADDQ(imm(128), ptrA)
	INCQ(word)
	TESTQ(imm(15), word)
	JNZ(step)
	VADDPS(Z3, Z2, Z2)
	VADDPS(Z5, Z4, Z4)
	VADDPS(Z2, Z0, Z0)
	VADDPS(Z4, Z1, Z1)
	CMPQ(word, arg("K"))
	JLT(group)
	MOVQ(arg("To"), RAX)
	VMOVUPS(Z0, K1, indexed(RAX, rowsDone, 1))
	VMOVUPS(Z1, K2, indexed(RAX, rowsDone, 1).Offset(64))
	nextPanel(panel, 128, 2)
	done()
}

// imitateTilesF32 is a strided kernel, for products too tiny to repay packing for the tiles.
func imitateTilesF32() {
	row, depth, b, from, to, colsLeft := R13, RDX, R8, R9, R10, R14
	kernel("imitateTilesF32", 0)
	MOVQ(arg("A"), panelA)
	MOVQ(arg("AStep"), stepA)
	MOVQ(arg("BStep"), stepB)
	MOVQ(arg("K"), depth)
	XORQ(row, row)
	panel := here("panel")
	MOVQ(arg("B"), b)
	MOVQ(arg("From"), from)
	MOVQ(arg("To"), to)
	MOVQ(arg("N"), colsLeft)
	nextColumn := here("column")
	zero(Z0)
	TESTQ(from, from)
	unless(JZ, func() {
		VMOVUPS(indexed(from, row, 4), Z0)
		ADDQ(arg("FromLD"), from)
	})
	MOVQ(panelA, ptrA)
	MOVQ(b, ptrB)
	alternate(tile{Z0}, tile{Z2}, tile{Z3}, depth, func(into tile) {
		VMOVUPS(at(ptrA, 0), Z1)
		VFMADD231PS_BCST(at(ptrB, 0), Z1, into[0])
		ADDQ(stepA, ptrA)
		ADDQ(stepB, ptrB)
	})
	VMOVUPS(Z0, indexed(to, row, 4))
	ADDQ(arg("BCol"), b)
	ADDQ(arg("ToLD"), to)
	DECQ(colsLeft)
	JNZ(nextColumn)
	ADDQ(arg("APanel"), panelA)
	ADDQ(imm(16), row)
	CMPQ(row, arg("M"))
	JLT(panel)
	done()
}

// alternate adds so many terms to the sums in the tile unit's order, and counts them in RCX.
func alternate(sums, even, odd tile, depth Op, step func(into tile)) {
	XORQ(RCX, RCX)
	group, join := here("group"), newLabel("join")
	even.zero()
	odd.zero()
	pair := here("pair")
	for _, into := range []tile{even, odd} {
		step(into)
		INCQ(RCX)
		CMPQ(RCX, depth)
		JEQ(join)
	}
	TESTQ(imm(31), RCX)
	JNZ(pair)
	mark(join)
	for i, sum := range sums {
		VADDPS(odd[i], even[i], even[i])
		VADDPS(even[i], sum, sum)
	}
	CMPQ(RCX, depth)
	JLT(group)
}
