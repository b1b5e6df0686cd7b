package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels for batches of dot products. Y15 has a sum for each of a few products, whose terms are transposed in registers.

type dotsKernel struct {
	floatType
	transpose transposer
	// alternates says that the sums take AMX's order, with the even terms in Y14 and the odd ones in Y13.
	alternates bool
	// shares says that the products are the rows of one matrix, and share their B.
	shares bool
}

// A dotsOperand finds the vectors of eight products.
type dotsOperand struct{ first, fifth, stride, stride3, ahead gp }

var dotsA, dotsB = dotsOperand{RAX, RSI, R8, R9, R14}, dotsOperand{RBX, RDX, R10, R11, R15}

func (o dotsOperand) vector(i int) Mem {
	quad := []gp{o.first, o.fifth}[i/4]
	return [...]Mem{at(quad, 0), indexed(quad, o.stride, 1), indexed(quad, o.stride, 2), indexed(quad, o.stride3, 1)}[i%4]
}

func batchedDots() {
	for _, k := range []struct {
		dotsKernel
		prefix, suffix string
	}{
		{dotsKernel{floatType: single, transpose: transposeF32}, "avx2", "F32"},
		{dotsKernel{floatType: double, transpose: transposeF64}, "avx2", "F64"},
		{dotsKernel{floatType: single, transpose: transposeF32, alternates: true}, "imitateTiles", ""},
	} {
		k.writeDots(k.prefix + "Dots" + k.suffix)
		k.shares = true
		k.writeGEMV(k.prefix + "SmallGEMV" + k.suffix)
	}
}

func (k dotsKernel) products() int { return 32 / k.size }

func (k dotsKernel) writeDots(name string) {
	product, termsLeft := R13, RCX
	kernel(name, 0)
	XORQ(product, product)
	MOVQ(arg("NextA"), dotsA.ahead)
	MOVQ(arg("NextB"), dotsB.ahead)
	next := here("products")
	for i, o := range []dotsOperand{dotsA, dotsB} {
		MOVQ(arg([]string{"AStep", "BCol"}[i]), o.stride)
		LEAQ(indexed(o.stride, o.stride, 2), o.stride3)
		MOVQ(product, o.first)
		IMULQ(o.stride, o.first)
		ADDQ(arg([]string{"A", "B"}[i]), o.first)
		LEAQ(indexed(o.first, o.stride, 4), o.fifth)
	}
	zero(Y15)
	MOVQ(arg("From"), R12)
	TESTQ(R12, R12)
	unless(JZ, func() { VMOVUPS(indexed(R12, product, k.size), Y15) })
	if MOVQ(arg("K"), termsLeft); k.alternates {
		k.alternating(termsLeft)
	} else {
		if k.size == 4 {
			k.sumPartials(termsLeft)
		}
		k.inOrder(termsLeft, Y15, Y15)
	}
	MOVQ(arg("To"), R12)
	VMOVUPS(Y15, indexed(R12, product, k.size))
	ADDQ(imm(k.products()), product)
	CMPQ(product, arg("M"))
	JLT(next)
	MOVQ(dotsA.ahead, arg("NextA"))
	done()
}

// writeGEMV makes a ukernel.Kernel.SmallGEMV. The last four rows of a matrix may overlap those before.
func (k dotsKernel) writeGEMV(name string) {
	atA, atB, atD, row, termsLeft := R10, R11, R15, R13, RCX
	matrix, vector, result := NewStackAddr(0), NewStackAddr(8), NewStackAddr(16)
	quads := k.products() / 4
	quadRow := func(i int, into gp) {
		MOVQ(small("M"), into)
		SUBQ(imm(4), into)
		LEAQ(at(row, 4*i), RDX)
		CMPQ(RDX, into)
		CMOVQLT(RDX, into)
	}
	kernel(name, 24)
	MOVQ(small("ALD"), dotsA.stride)
	LEAQ(indexed(dotsA.stride, dotsA.stride, 2), dotsA.stride3)
	MOVQ(small("A+batch_At"), atA)
	MOVQ(small("B+batch_At"), atB)
	MOVQ(small("D+batch_At"), atD)
	product := here("product")
	for i, place := range []Mem{result, vector, matrix} {
		nextMatrix([]string{"D", "B", "A"}[i], []gp{atD, atB, atA}[i], RAX)
		MOVQ(RAX, place)
	}
	LEAQ(at(RAX, 4096), dotsA.ahead)
	XORQ(row, row)
	rows := here("rows")
	for i, quad := range []gp{dotsA.first, dotsA.fifth}[:quads] {
		quadRow(i, quad)
		IMULQ(dotsA.stride, quad)
		ADDQ(matrix, quad)
	}
	MOVQ(vector, dotsB.first)
	zero(Y15)
	if MOVQ(small("K"), termsLeft); k.alternates {
		k.alternating(termsLeft)
	} else {
		k.inOrder(termsLeft, Y15, Y15)
	}
	MOVQ(result, RAX)
	for i := range quads {
		if quadRow(i, RCX); quads == 1 {
			VMOVUPS(Y15, indexed(RAX, RCX, k.size))
		} else {
			VEXTRACTF128(U8(i), Y15, indexed(RAX, RCX, k.size))
		}
	}
	ADDQ(imm(k.products()), row)
	CMPQ(row, small("M"))
	JLT(rows)
	DECQ(small("Count"))
	JNZ(product)
	done()
}

// shareTerm reads a term of a shared B.
func (k dotsKernel) shareTerm(term int, y vec) { k.broadcast(at(dotsB.first, term*k.size), y) }

// advance goes so many bytes along each vector, and prefetches as much as that.
func (k dotsKernel) advance(bytes int) {
	for _, o := range []dotsOperand{dotsA, dotsB} {
		if ADDQ(imm(bytes), o.first); k.shares && o == dotsB {
			continue
		}
		ADDQ(imm(bytes), o.fifth)
		for line := 0; line < bytes*k.products(); line += 64 {
			PREFETCHT0(at(o.ahead, line))
		}
		ADDQ(imm(bytes*k.products()), o.ahead)
	}
}

// sumPartials gives each product a register, and reads a whole line of it at a time.
func (k dotsKernel) sumPartials(termsLeft gp) {
	block := here("block")
	MOVQ(termsLeft, R12)
	ANDQ(imm(-partialUnit), R12)
	CMPQ(R12, arg("PartialK"))
	CMOVQGT(arg("PartialK"), R12)
	SUBQ(R12, termsLeft)
	TESTQ(R12, R12)
	unless(JZ, func() {
		sums := tile(ymm[6:14])
		sums.zero()
		countDown(R12, 16, func() {
			for i, sum := range sums {
				for offset := 0; offset < 64; offset += 16 {
					VMOVUPS(dotsA.vector(i).Offset(offset), X0)
					VFMADD231PS(dotsB.vector(i).Offset(offset), X0, sum.AsX())
				}
			}
			k.advance(64)
		})
		for i, y := range []vec{Y0, Y1, Y5, Y3} {
			VINSERTF128(U8(1), sums[i+4].AsX(), sums[i], y)
		}
		for _, partial := range transposeLanes(zip32, zip64) {
			VADDPS(partial, Y15, Y15)
		}
		JMP(block)
	})
}

// inOrder adds the terms to two sums in turn.
func (k dotsKernel) inOrder(terms gp, even, odd vec) {
	step, sums := 16/k.size, []vec{even, odd}
	SUBQ(imm(step-1), terms)
	countDown(terms, step, func() {
		if k.shares {
			for term := range step {
				k.shareTerm(term, ymm[6+term])
			}
		} else {
			k.transpose(dotsB.vector, func(term int, y Op) { VMOVAPS(y, ymm[6+term]) })
		}
		k.transpose(dotsA.vector, func(term int, y Op) { k.fma231(y, ymm[6+term], sums[term%2]) })
		k.advance(16)
	})
	ADDQ(imm(step-1), terms)
	end := newLabel("end")
	for term := range step - 1 {
		CMPQ(terms, imm(term))
		JEQ(end)
		if k.gather(dotsA, term, Y6); k.shares {
			k.shareTerm(term, Y7)
		} else {
			k.gather(dotsB, term, Y7)
		}
		k.fma231(Y6, Y7, sums[term%2])
	}
	mark(end)
}

// gather reads one term of each product.
func (k dotsKernel) gather(o dotsOperand, term int, y vec) {
	for i := range k.products() {
		lane, from := []Op{y.AsX(), X0}[2*i/k.products()], o.vector(i).Offset(term*k.size)
		switch place := i % (k.products() / 2); {
		case k.size == 8 && place == 0:
			VMOVSD(from, lane)
		case k.size == 8:
			VMOVHPD(from, lane, lane)
		case place == 0:
			VMOVSS(from, lane)
		default:
			VINSERTPS(U8(place<<4), from, lane, lane)
		}
	}
	VINSERTF128(U8(1), X0, y, y)
}

func (k dotsKernel) alternating(termsLeft gp) {
	countDown(termsLeft, 32, func() {
		MOVQ(imm(32), R12)
		CMPQ(termsLeft, R12)
		CMOVQLT(termsLeft, R12)
		tile{Y14, Y13}.zero()
		k.inOrder(R12, Y14, Y13)
		VADDPS(Y13, Y14, Y14)
		VADDPS(Y14, Y15, Y15)
	})
}
