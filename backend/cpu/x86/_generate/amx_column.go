package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/reg"
)

// The GEMV kernels in AMX's order that need not transpose bf16.

func amxColumns() {
	amxColumn()
	imitateTilesAxpy()
}

// amxColumn takes one column and up to 16 rows of a K-major A, from the start of a k chunk. Here A is the tile unit's
// left operand, in tiles 2 and 3, and B and the sums are tiles one word wide: 6 and 7, and 0. An iteration scans two
// lines of each row, which the tile unit then finds in the cache. It returns what minBF16 would.
func amxColumn() {
	source, b, wordsLeft, rowsLeft, wordStride := RSI, RBX, RCX, R10, R8
	kernel("amxColumnBF16", 64, ", tiles uintptr) uint16")
	Load(Param("tiles"), RAX)
	MOVQ(RSP, RDX)
	configureTiles()
	MOVQ(arg("A"), source)
	MOVQ(arg("B"), b)
	MOVQ(arg("AStep"), rowStride)
	MOVQ(arg("K"), wordsLeft)
	MOVQ(imm(4), wordStride)
	beginMin()
	TILEZERO(0)
	countDown(wordsLeft, 32, func() {
		MOVQ(source, RAX)
		MOVQ(arg("M"), rowsLeft)
		row := hotLoop("row")
		for line := 0; line < 128; line += 64 {
			noteMin(at(RAX, line), Z1)
			PREFETCHT0(at(RAX, 256+line))
		}
		ADDQ(rowStride, RAX)
		DECQ(rowsLeft)
		JNZ(row)
		for step := range 2 {
			TILELOADD(64*step, b, wordStride, 6+step)
			TILELOADD(64*step, source, rowStride, 2+step)
			TDPBF16PS(6+step, 2+step, 0)
		}
		ADDQ(imm(128), b)
		ADDQ(imm(128), source)
	})
	MOVQ(arg("To"), RAX)
	TILESTORED(0, RAX, wordStride, 0)
	returnMin()
}

// imitateTilesAxpy takes 32 terms of an M-major A through up to four columns. Splitting the words of A leaves its even
// rows in one vector and its odd rows in another, so a column has four accumulators. The frame has B as f32.
// It prefetches the same block at Args.NextA.
func imitateTilesAxpy() {
	kernel("imitateTilesAxpy", 4*128+64)
	alignFrame()
	splat(0xffff0000, Z31)
	VPMOVZXBD(constant("zipOrder"), Z29)
	VPMOVZXBD(constant("zipOrder").Offset(16), Z30)
	MOVQ(arg("A"), panelA)
	MOVQ(arg("AStep"), stepA)
	XORQ(rowsDone, rowsDone)
	ahead := R14
	MOVQ(arg("NextA"), ahead)
	SUBQ(panelA, ahead)
	MOVQ(arg("N"), RAX)
	switchOn(RAX, 1, 4, func(cols int) {
		MOVQ(arg("B"), ptrB)
		for j := range cols {
			for half := range 2 {
				widenBF16(at(ptrB, 32*half), Z0)
				VMOVAPS(Z0, frame(128*j+64*half))
			}
			ADDQ(arg("BCol"), ptrB)
		}
		t, even, odd := avx512Tile(cols), tile(zmm[8:][:2*cols]), tile(zmm[16:][:2*cols])
		panel := here("panel")
		even.zero()
		odd.zero()
		MOVQ(panelA, ptrA)
		for term := range 32 {
			VMOVUPS(at(ptrA, 0), Z25)
			PREFETCHT1(indexed(ptrA, ahead, 1))
			ADDQ(stepA, ptrA)
			splitPairs(Z25, Z24, Z31)
			[]tile{even, odd}[term%2].each(func(j int, lo, hi vec) { addWith(VBROADCASTSS, VFMADD231PS)(frame(128*j+4*term), lo, hi) })
		}
		t.begin(func(_, _ vec) {})
		t.each(func(j int, lo, hi vec) {
			VADDPS(odd[2*j], even[2*j], Z24)
			VADDPS(odd[2*j+1], even[2*j+1], Z25)
			for i, sum := range []vec{lo, hi} {
				VMOVAPS(Z24, Z26)
				VPERMT2PS(Z25, zmm[29+i], Z26)
				VADDPS(Z26, sum, sum)
			}
		})
		t.store(nil)
		nextPanel(panel, 128, 2)
		done()
	})
}
