package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The thin kernels are for one product with a tiny m and k, and a dense B and D. A vector has several columns of D. Z16 on
// have the columns of A, repeated as often, and Z24 on pick the matching terms from a vector of B.

const maxThinK = 8

func thinKernels() {
	thinKernel("avx512ThinF32", false)
	thinKernel("imitateTilesThin", true)
}

// thinKernel makes a kernel for a multiple of cols columns. It takes the row and the column of each lane, as bytes.
func thinKernel(name string, alternates bool) {
	cols, ptrD, colsLeft, stepD, maskA, maskB, maskD := R8, RDX, R9, R11, K1, K2, K3
	kernel(name, 0, ", cols int, places uintptr)")
	Load(Param("cols"), cols)
	MOVQ(small("M"), RCX)
	lowBits(maskA)
	for _, side := range []struct {
		length string
		mask   Op
		step   gp
	}{{"K", maskB, stepB}, {"M", maskD, stepD}} {
		MOVQ(small(side.length), RCX)
		IMULQ(cols, RCX)
		lowBits(side.mask)
		IMUL3Q(imm(4), RCX, side.step)
	}
	Load(Param("places"), RAX)
	VPMOVZXBD(at(RAX, 0), Z4)
	VPMOVZXBD(at(RAX, lanes), Z5)
	VPMULLD_BCST(small("K"), Z5, Z5)
	splat(1, Z6)
	MOVQ(small("A+batch_At"), ptrA)
	MOVQ(small("B+batch_At"), ptrB)
	MOVQ(small("D+batch_At"), ptrD)
	MOVQ(small("N"), colsLeft)
	switchOn(small("K"), 1, maxThinK, func(terms int) {
		for term := range terms {
			VMOVUPS_Z(at(ptrA, 0), maskA, Z0)
			ADDQ(small("ALD"), ptrA)
			VPERMPS(Z0, Z4, zmm[16+term])
			VMOVDQA32(Z5, zmm[24+term])
			VPADDD(Z6, Z5, Z5)
		}
		sums := tile{Z2, Z2}
		if zero(Z6); alternates {
			sums[1] = Z3
		}
		vector := hotLoop("vector")
		VMOVUPS_Z(at(ptrB, 0), maskB, Z0)
		PREFETCHT0(at(ptrB, 2048))
		PREFETCHT0(at(ptrD, 2048))
		sums.zero()
		for term := range terms {
			VPERMPS(Z0, zmm[24+term], Z1)
			VFMADD231PS(zmm[16+term], Z1, sums[term%2])
		}
		if alternates {
			VADDPS(Z3, Z2, Z2)
			VADDPS(Z2, Z6, Z2)
		}
		VMOVUPS(Z2, maskD, at(ptrD, 0))
		ADDQ(stepB, ptrB)
		ADDQ(stepD, ptrD)
		SUBQ(cols, colsLeft)
		JGT(vector)
		done()
	})
}
