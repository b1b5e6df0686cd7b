package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels for batches of dot products of bf16. Z20 has the sums of 16 products, whose pairs of terms are transposed
// in registers. Those of B wait in the frame.

func batchedBF16Dots() {
	bf16Dots("avx512DotsBF16", false)
	bf16Dots("imitateTilesDotsBF16", true)
}

func bf16Dots(name string, alternates bool) {
	firstA, firstB, a, b, to, ahead, nextB, blockLeft := RSI, RDX, R10, R11, RBX, R14, R15, R13
	sums := Z20
	square := func(first gp, stride string, put func(word int, words vec)) {
		MOVQ(arg(stride), R9)
		IMUL3Q(imm(16), R9, ahead)
		raggedSquare(first, 2, func(vec) { PREFETCHT0(indexed(RAX, ahead, 1)) }, put)
		ADDQ(imm(64), first)
	}
	// addTerms adds up to 32 terms, to each of these vectors in turn.
	addTerms := func(into tile) {
		square(b, "BCol", func(word int, words vec) { VMOVAPS(words, frame(64*word)) })
		LEAQ(indexed(firstB, ahead, 1), nextB)
		square(a, "AStep", func(word int, words vec) {
			VMOVAPS(frame(64*word), Z18)
			splitPairs(Z18, Z19, Z31)
			splitPairs(words, Z17, Z31)
			VFMADD231PS(Z17, Z19, into[2*word%len(into)])
			CMPQ(termsLeft, imm(2*word+1))
			unless(JEQ, func() { VFMADD231PS(words, Z18, into[(2*word+1)%len(into)]) }) // adding a zero would change a −0
		})
	}
	alternating := func() {
		countDown(termsLeft, 32, func() {
			tile{Z21, Z22}.zero()
			addTerms(tile{Z21, Z22})
			VADDPS(Z22, Z21, Z21)
			VADDPS(Z21, sums, sums)
		})
	}
	inBlocks := func() {
		block, accumulators := here("block"), tile(zmm[21:][:partials])
		MOVQ(termsLeft, blockLeft)
		ANDQ(imm(-partialUnit), blockLeft)
		CMPQ(blockLeft, arg("PartialK"))
		CMOVQGT(arg("PartialK"), blockLeft)
		TESTQ(blockLeft, blockLeft)
		unless(JZ, func() {
			accumulators.zero()
			countDown(blockLeft, 32, func() {
				addTerms(accumulators)
				SUBQ(imm(32), termsLeft)
			})
			for _, partial := range accumulators {
				VADDPS(partial, sums, sums)
			}
			JMP(block)
		})
		countDown(termsLeft, 32, func() { addTerms(tile{sums}) })
	}
	kernel(name, 16*64+64)
	alignFrame()
	splat(0xffff0000, Z31)
	MOVQ(arg("A"), firstA)
	MOVQ(arg("B"), firstB)
	MOVQ(arg("To"), to)
	MOVQ(arg("M"), runsLeft)
	countDown(runsLeft, 16, func() {
		zero(sums)
		MOVQ(firstA, a)
		MOVQ(firstB, b)
		if MOVQ(arg("K"), termsLeft); alternates {
			alternating()
		} else {
			inBlocks()
		}
		VMOVUPS(sums, at(to, 0))
		ADDQ(imm(64), to)
		ADDQ(ahead, firstA)
		MOVQ(nextB, firstB)
	})
	done()
}
