package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AVX-512 axpy-form GEMV kernels, for a multiple of 32 rows and up to eight columns.

// An axpyFormat is how such a kernel reads A.
type axpyFormat struct {
	name string
	size int // of an element
	// decode reads any vector, so that a tile can have 64 rows, with half as many broadcasts of B.
	decode decoder
	// decodePanel, in its place, leaves 32 rows in Z24 and Z25.
	decodePanel func()
	// scaled says that the terms of a call share their block scales, which are in Z28 and Z29.
	scaled bool
}

func avx512Axpys() {
	widenF16 := func() {
		VEXTRACTI64X4(U8(1), Z24, Y25)
		VCVTPH2PS(Y24, Z24)
		VCVTPH2PS(Y25, Z25)
	}
	scale := func(first, second vec) {
		VMULPS(first, Z24, Z24)
		VMULPS(second, Z25, Z25)
	}
	e4m3 := func() { // as readE4M3 does
		VPMOVSXBW(at(ptrA, 0), Z24)
		VPSLLW(U8(7), Z24, Z24)
		VPADDW(Z30, Z24, Z25)
		VPTERNLOGD(U8(0x78), Z31, Z25, Z24)
		widenF16()
		scale(Z27, Z27)
	}
	e5m2 := func() {
		VPMOVZXBW(at(ptrA, 0), Z24)
		VPSLLW(U8(8), Z24, Z24)
		widenF16()
	}
	axpyFormat{name: "F16", size: 2, decode: decodeF16}.write()
	axpyFormat{name: "BF16", size: 2, decode: widenBF16}.write()
	axpyFormat{name: "F32", size: 4, decode: decodeF32}.write()
	for i, load := range []func(){e4m3, e5m2} {
		name := []string{"E4M3", "E5M2"}[i]
		axpyFormat{name: name, size: 1, decodePanel: load}.write()
		axpyFormat{name: "Scaled" + name, size: 1, scaled: true, decodePanel: func() {
			load()
			scale(Z28, Z29)
		}}.write()
	}
}

func (f axpyFormat) write() {
	kernel("avx512Axpy"+f.name, 0)
	VPBROADCASTD(constant("rescaleE4M3"), Z27)
	VPBROADCASTD(constant("words128"), Z30)
	VPBROADCASTD(constant("carriedE4M3"), Z31)
	MOVQ(arg("A"), panelA)
	MOVQ(arg("AStep"), stepA)
	MOVQ(arg("BStep"), stepB)
	XORQ(rowsDone, rowsDone)
	loadColumnDistances()
	rowsLeft := RDX
	MOVQ(arg("M"), rowsLeft)
	switchOn(arg("N"), 1, 8, func(cols int) {
		if f.decode != nil && cols <= 6 {
			SUBQ(imm(2*lanes), rowsLeft)
			countDown(rowsLeft, 4*lanes, func() { f.tile(cols, []vec{Z24, Z25, Z28, Z29}) })
			ADDQ(imm(2*lanes), rowsLeft)
		}
		countDown(rowsLeft, 2*lanes, func() { f.tile(cols, []vec{Z24, Z25}) })
		done()
	})
}

// tile takes as many rows as the vectors a hold through all the terms.
func (f axpyFormat) tile(cols int, a []vec) {
	sums, bytes := tile(zmm[:cols*len(a)]), len(a)*lanes*f.size
	CMPQ(arg("From"), imm(0))
	either(JNE, sums.zero, func() {
		sums.overColumns(len(a), "From", func(_, v int, sum vec) { VMOVUPS(at(RAX, 64*v), sum) })
	})
	if f.scaled {
		MOVQ(arg("Scales"), RAX)
		VMOVUPS(indexed(RAX, rowsDone, 1), Z28)
		VMOVUPS(indexed(RAX, rowsDone, 1).Offset(64), Z29)
	}
	MOVQ(panelA, ptrA)
	firstWordOfB()
	stepped := func() {
		MOVQ(arg("K"), RCX)
		term := hotLoop("term")
		f.term(sums, a)
		DECQ(RCX)
		JNZ(term)
	}
	if cols == 1 && len(a) == 4 {
		f.unrolledIfFar(sums, a, stepped)
	} else {
		stepped()
	}
	sums.overColumns(len(a), "To", func(_, v int, sum vec) { VMOVUPS(sum, at(RAX, 64*v)) })
	ADDQ(imm(bytes), panelA)
	ADDQ(imm(64*len(a)), rowsDone)
}

// unrolledIfFar gives each column of A load instructions of its own, which the hardware's stride prefetcher then follows
// down that column. That is faster from memory, and slower from a cache.
func (f axpyFormat) unrolledIfFar(sums tile, a []vec, stepped func()) {
	const terms = 16
	end := newLabel("end")
	CMPB(arg("FarA"), U8(0))
	unless(JEQ, func() {
		CMPQ(arg("K"), imm(terms))
		unless(JNE, func() {
			for range terms {
				f.term(sums, a)
			}
			JMP(end)
		})
	})
	stepped()
	mark(end)
}

func (f axpyFormat) term(sums tile, a []vec) {
	if f.decode == nil {
		f.decodePanel()
	} else {
		for v, z := range a {
			f.decode(at(ptrA, v*lanes*f.size), z)
		}
	}
	for line := 0; line < len(a)*lanes*f.size; line += 64 {
		PREFETCHT0(at(ptrA, 256+line))
	}
	ADDQ(stepA, ptrA)
	for j := range len(sums) / len(a) {
		VBROADCASTSS(wordOfB(j), Z26)
		for v, z := range a {
			VFMADD231PS(z, Z26, sums[j*len(a)+v])
		}
	}
	nextWordOfB()
}
