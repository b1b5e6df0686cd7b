package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AVX-512 GEMV kernels for an M-major A with short columns, on which the axpy form would spend its time starting
// and stopping. They take one vector of rows through a KC block, with every partial accumulator in a register.

func avx512Shorts() {
	short("F32", 4, loadMaskedF32)
	short("F16", 2, loadMaskedF16)
	short("BF16", 2, loadMaskedBF16)
}

// short writes a kernel for any number of rows and up to six columns. It writes whole vectors of sums.
func short(name string, size int, decode maskedDecoder) {
	rowsLeft := RDX
	kernel("avx512Short"+name, 0)
	MOVQ(arg("A"), panelA)
	MOVQ(arg("AStep"), stepA)
	MOVQ(arg("BStep"), stepB)
	XORQ(rowsDone, rowsDone)
	loadColumnDistances()
	MOVQ(arg("M"), rowsLeft)
	setMasks(rowsLeft, lanes)
	switchOn(arg("N"), 1, 6, func(cols int) {
		SUBQ(imm(lanes-1), rowsLeft)
		countDown(rowsLeft, lanes, func() {
			shortTile(cols, decode, nil)
			ADDQ(imm(lanes*size), panelA)
			ADDQ(imm(64), rowsDone)
		})
		ADDQ(imm(lanes-1), rowsLeft)
		unless(JZ, func() { shortTile(cols, decode, K2) })
		done()
	})
}

func shortTile(cols int, decode maskedDecoder, mask Op) {
	accumulators, sums := tile(zmm[:partials*cols]), tile(zmm[24:24+cols])
	accumulators.zero()
	MOVQ(panelA, ptrA)
	MOVQ(arg("B"), ptrB)
	MOVQ(arg("K"), RCX)
	terms := hotLoop("terms")
	for partial := range partials {
		decode(at(ptrA, 0), mask, Z24)
		PREFETCHT0(indexed(ptrA, stepA, 8).Offset(64))
		for j := range cols {
			VFMADD231PS_BCST(column(at(ptrB, 0), j), Z24, accumulators[partial*cols+j])
		}
		ADDQ(stepA, ptrA)
		ADDQ(stepB, ptrB)
	}
	SUBQ(imm(partials), RCX)
	JGT(terms)
	CMPQ(arg("From"), imm(0))
	either(JNE, sums.zero, func() {
		sums.overColumns(1, "From", func(_, _ int, sum vec) { VMOVUPS(at(RAX, 0), sum) })
	})
	for i, accumulator := range accumulators {
		VADDPS(accumulator, sums[i%cols], sums[i%cols])
	}
	sums.overColumns(1, "To", func(_, _ int, sum vec) { VMOVUPS(sum, at(RAX, 0)) })
}
