package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AMX GEMV kernels, for a K-major A. An iteration transposes a little of 16 rows into one half of a ring in
// the frame, while the tile unit multiplies the other half. They return what minBF16 would find in bf16, or in the scales of FP4.

func amxGEMVs() {
	amxGEMV("I8", nil, squareOf(readUpToLastRow), 2, 2, TDPBSSD)
	amxGEMV("BF16", nil, notingMin(squareOf(readUpToLastRow)), 2, 2, TDPBF16PS)
	amxGEMV("FP8", loadFP8Table, squareOfFP8(readUpToLastRow), 1, 2, TDPBF16PS)
	amxGEMV("FP4", loadFP4Table, squareOfFP4(arg("ScalesLD"), func(scales vec) { noteMin(scales, Z17) }), 1, 4, TDPBF16PS)
}

var lastRow = R10

// readUpToLastRow repeats the last row in place of those after it.
func readUpToLastRow(from Op, z vec) {
	CMPQ(RAX, lastRow)
	CMOVQHI(lastRow, RAX)
	VMOVUPS(from, z)
}

// amxGEMV makes a kernel in which an iteration transposes so many squares, for so many steps of the tile unit.
func amxGEMV(name string, loadTable func(), transpose squareTransposer, squares, steps int, dot tileDot) {
	const half = 4096
	row, source, b, filled, ringStride, wordsLeft := R13, RSI, R12, R14, R11, RCX
	moveSums := func(ld string, move tileMove) {
		LEAQ(indexed(RAX, row, 4), RAX)
		MOVQ(arg(ld), RCX)
		move(0, RAX, RCX, 0)
	}
	// The sums are in tile 0. Steps take turns with the other tiles, so that one can load while the last multiplies.
	multiplyOtherHalf := func() {
		MOVQ(filled, RDX)
		XORQ(imm(half), RDX)
		ADDQ(RBP, RDX)
		for step := range steps {
			tileA, tileB := 6+step%2, 4-3*(step%2)
			TILELOADD(0, b, col1, tileB)
			TILELOADD(0, RDX, ringStride, tileA)
			dot(tileA, tileB, 0)
			ADDQ(imm(1024), RDX)
			ADDQ(imm(64), b)
		}
	}

	if kernel("amxGEMV"+name, 2*half+72, ", tiles, table uintptr) uint16"); loadTable != nil {
		Load(Param("table"), RAX)
		loadTable()
	}
	Load(Param("tiles"), RAX)
	alignFrame()
	MOVQ(RBP, RDX)
	configureTiles()
	MOVQ(arg("AStep"), R9)
	MOVQ(arg("BCol"), col1)
	MOVQ(imm(64), ringStride)
	XORQ(row, row)
	XORQ(filled, filled)
	beginMin()
	rows := here("rows")
	TILEZERO(0)
	MOVQ(arg("From"), RAX)
	TESTQ(RAX, RAX)
	unless(JZ, func() { moveSums("FromLD", TILELOADD) })
	MOVQ(row, source)
	IMULQ(R9, source)
	ADDQ(arg("A"), source)
	MOVQ(arg("M"), lastRow)
	DECQ(lastRow)
	IMULQ(R9, lastRow)
	ADDQ(arg("A"), lastRow)
	MOVQ(arg("B"), b)
	MOVQ(arg("Scales"), R15)
	LEAQ(indexed(R15, row, 4), R15)
	MOVQ(arg("K"), wordsLeft)
	iteration := here("iteration")
	LEAQ(indexed(RBP, filled, 1), RBX)
	for range squares {
		MOVQ(source, RAX)
		transpose(func(words vec) {
			VMOVAPS(words, at(RBX, 0))
			ADDQ(imm(64), RBX)
		})
		ADDQ(imm(64), source)
		ADDQ(imm(64), lastRow)
	}
	CMPQ(wordsLeft, arg("K"))
	unless(JEQ, multiplyOtherHalf)
	XORQ(imm(half), filled)
	SUBQ(imm(16*steps), wordsLeft)
	JGT(iteration)
	multiplyOtherHalf()
	MOVQ(arg("To"), RAX)
	moveSums("ToLD", TILESTORED)
	ADDQ(imm(16), row)
	CMPQ(row, arg("M"))
	JLT(rows)
	returnMin()
}
