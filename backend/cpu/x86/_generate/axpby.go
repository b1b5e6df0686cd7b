package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels of ukernel.Table.Axpby. Z16 has alpha and Z17 beta.

func axpbys() {
	axpby("F32", single, 4, "VMOVUPS", func(mask Op, to Mem) { masked("VMOVUPS", Z0, mask, to) })
	axpby("F64", double, 8, "VMOVUPD", func(mask Op, to Mem) { masked("VMOVUPD", Z0, mask, to) })
	axpby("I32", double, 4, "VCVTDQ2PD", storeI32)
}

// axpby makes a kernel that computes in t, for elements of this size.
func axpby(name string, t floatType, size int, load string, store func(mask Op, to Mem)) {
	sums, c, d, colsLeft, elements := RSI, RDX, R8, R9, 64/t.size
	of := func(name string) Mem { return field("axpbyArgs_" + name) }
	kernel("avx512Axpby"+name, 0)
	for i, coefficient := range []string{"Alpha", "Beta"} {
		MOVQ(of(coefficient), RAX)
		t.broadcast(at(RAX, 0), zmm[16+i])
	}
	setMasks(of("Rows"), elements)
	MOVQ(of("Sums"), sums)
	MOVQ(of("C"), c)
	MOVQ(of("D"), d)
	MOVQ(of("Cols"), colsLeft)
	countDown(colsLeft, 1, func() {
		MOVQ(sums, RAX)
		XORQ(RBX, RBX)
		MOVQ(of("Rows"), RCX)
		overRun(func(mask Op) {
			masked(load, at(RAX, 0), mask, Z0)
			masked(load, indexed(c, RBX, 1), mask, Z1)
			t.mul(Z16, Z0, Z0)
			t.fma231(Z17, Z1, Z0)
			store(mask, indexed(d, RBX, 1))
		}, elements, elements*size, elements*size)
		ADDQ(of("SumsLD"), sums)
		ADDQ(of("CLD"), c)
		ADDQ(of("DLD"), d)
	})
	done()
}
