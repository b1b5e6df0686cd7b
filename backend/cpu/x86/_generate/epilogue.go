package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The stages of the epilogue. Those of AVX-512 do the same operations as those of AVX2, and so give the same bits.

// A position is the same vector of each operand of a stage.
type position struct{ x, y, scale, shift Mem }

// overColumns visits every vector of a block whose elements have this size, and calls next after each column.
// RBX counts the columns from 1.
func overColumns(vectorBytes, size int, visit func(position), next func()) {
	MOVQ(stage("X"), RSI)
	MOVQ(stage("Y"), RDX)
	MOVQ(stage("Scale"), R8)
	MOVQ(stage("Shift"), R9)
	IMUL3Q(imm(size), stage("Rows"), RCX)
	XORQ(RBX, RBX)
	nextColumn := here("column")
	XORQ(RAX, RAX)
	INCQ(RBX)
	step := here("step")
	for offset := 0; offset < 64; offset += vectorBytes {
		of := func(first gp) Mem { return indexed(first, RAX, 1).Offset(offset) }
		visit(position{of(RSI), of(RDX), of(R8), of(R9)})
	}
	ADDQ(imm(64), RAX)
	CMPQ(RAX, RCX)
	JLT(step)
	next()
	ADDQ(stage("XLD"), RSI)
	ADDQ(stage("YLD"), RDX)
	CMPQ(RBX, stage("Cols"))
	JLT(nextColumn)
}

// vectors are the registers of one width.
type vectors []vec

func (v vectors) isa() string { return map[uint]string{32: "avx2", 64: "avx512"}[v[0].Size()] }

func (v vectors) stage(name string, size int, visit func(position)) {
	kernel(name, 0)
	overColumns(int(v[0].Size()), size, visit, nothing)
	done()
}

// multiplyAdd makes the affine stage, or the one that accumulates.
func (v vectors) multiplyAdd(fma instruction, accumulates bool) func(position) {
	return func(p position) {
		if accumulates {
			p.shift = p.x
		}
		VMOVUPS(p.y, v[0])
		VMOVUPS(p.shift, v[1])
		fma(p.scale, v[0], v[1])
		VMOVUPS(v[1], p.x)
	}
}

func epilogues() {
	for _, v := range []vectors{ymm[:], zmm[:]} {
		for _, t := range []floatType{single, double} {
			name := func(stage string) string { return v.isa() + stage + t.name }
			v.stage(name("Affine"), t.size, v.multiplyAdd(t.fma231, false))
			v.stage(name("Accumulate"), t.size, v.multiplyAdd(t.fma231, true))
			v.stage(name("GELU"), t.size, activation{v, t}.gelu)
			v.stage(name("DGELU"), t.size, activation{v, t}.dgelu)
		}
		v.addColumns("F32", 4, func(from Op, wide vec) { VCVTPS2PD(from, wide) })
		v.addColumns("F64", 8, decodeF32)
	}
	for i, decode := range []decoder{decodeF16, widenBF16} {
		vectors(zmm[:]).addColumns([]string{"F16", "BF16"}[i], 2, func(from Op, wide vec) {
			decode(from, wide.AsY().(vec))
			VCVTPS2PD(wide.AsY(), wide)
		})
	}
	for _, t := range []floatType{single, double} {
		kernel("avx2ReLU"+t.name, 0)
		zero(Y15)
		overColumns(32, t.size, func(p position) { // keeps what is not at most 0, which includes a NaN
			VMOVUPS(p.x, Y0)
			t.compare(U8(6), Y15, Y0, Y1)
			VANDPS(Y1, Y0, Y0)
			VMOVUPS(Y0, p.x)
		}, nothing)
		done()
	}

	kernel("avx2BlockAmax", 0)
	VMOVDQU(constant("magnitude"), Y15)
	overColumns(64, 4, func(p position) {
		VPAND(p.x, Y15, Y0)
		VPAND(p.x.Offset(32), Y15, Y1)
		VPMAXUD(Y1, Y0, Y0)
		largestLane()
		MOVQ(RAX, R10)
		SHRQ(U8(4), R10)
		VMOVD(X0, p.y.Idx(R10, 1))
	}, nothing)
	done()

	kernel("avx2Amax", 0)
	VMOVDQU(constant("magnitude"), Y15)
	VPXOR(Y0, Y0, Y0)
	overColumns(32, 4, func(p position) {
		VPAND(p.x, Y15, Y1)
		VPMAXUD(Y1, Y0, Y0)
	}, nothing)
	largestLane()
	VMOVD(X0, stage("Largest"))
	done()

	avx2ScaleDown()
	avx2ScaleAcross()
}

// addColumns keeps the totals of some rows in registers while it goes along them.
func (v vectors) addColumns(format string, size int, widen decoder) {
	x, totals, rowsLeft, element, colsLeft, bytes := RSI, RDX, RBX, RAX, RCX, int(v[0].Size())
	kernel(v.isa()+"AddColumns"+format, 0)
	MOVQ(stage("X"), x)
	MOVQ(stage("Y"), totals)
	MOVQ(stage("Rows"), rowsLeft)
	ahead := R8
	MOVQ(stage("Scale"), ahead)
	add := func(rows int) {
		sums, widened := v[:8*rows/bytes], v[8]
		for i, sum := range sums {
			VMOVUPD(at(totals, i*bytes), sum)
		}
		MOVQ(x, element)
		MOVQ(stage("Cols"), colsLeft)
		countDown(colsLeft, 1, func() {
			for i, sum := range sums {
				widen(at(element, i*bytes*size/8), widened)
				VADDPD(widened, sum, sum)
			}
			ADDQ(stage("XLD"), element)
			PREFETCHT0(at(ahead, 0))
			ADDQ(stage("YLD"), ahead)
		})
		for i, sum := range sums {
			VMOVUPD(sum, at(totals, i*bytes))
		}
		ADDQ(imm(rows*size), x)
		ADDQ(imm(rows*8), totals)
	}
	TESTQ(imm(lanes), rowsLeft)
	unless(JZ, func() { add(lanes) })
	ANDQ(imm(-2*lanes), rowsLeft)
	countDown(rowsLeft, 2*lanes, func() { add(2 * lanes) })
	done()
}

// largestLane leaves the largest of Y0's unsigned integers in X0.
func largestLane() {
	VEXTRACTI128(U8(1), Y0, X1)
	VPMAXUD(X1, X0, X0)
	for _, order := range []U8{0x4e, 0xb1} {
		VPSHUFD(order, X0, X1)
		VPMAXUD(X1, X0, X0)
	}
}

func avx2ScaleDown() {
	scale := R10 // goes along a row of the scales
	kernel("avx2ScaleDown", 0)
	MOVQ(stage("Scale"), scale)
	overColumns(32, 4, func(p position) {
		if p.x.Disp == 0 {
			VBROADCASTSS(at(scale, 0), Y1)
			ADDQ(stage("YLD"), scale)
		}
		VMULPS(p.x, Y1, Y0)
		VMOVUPS(Y0, p.x)
	}, func() { LEAQ(indexed(R8, RBX, 4), scale) })
	done()
}

func avx2ScaleAcross() {
	x, scale, row, colsLeft, sharing := RSI, R8, RBX, RCX, RDX
	kernel("avx2ScaleAcross", 0)
	MOVQ(stage("XLD"), R9)
	XORQ(row, row)
	rows := here("rows")
	MOVQ(stage("X"), x)
	MOVQ(stage("Scale"), scale)
	MOVQ(stage("Cols"), colsLeft)
	nextScales := here("scales")
	VMOVUPS(indexed(scale, row, 4), Y2)
	VMOVUPS(indexed(scale, row, 4).Offset(32), Y3)
	ADDQ(stage("YLD"), scale)
	MOVQ(imm(lanes), sharing)
	CMPQ(colsLeft, sharing)
	CMOVQLT(colsLeft, sharing)
	SUBQ(sharing, colsLeft)
	nextColumn, values := here("column"), indexed(x, row, 4)
	VMULPS(values, Y2, Y0)
	VMULPS(values.Offset(32), Y3, Y1)
	VMOVUPS(Y0, values)
	VMOVUPS(Y1, values.Offset(32))
	ADDQ(R9, x)
	DECQ(sharing)
	JNZ(nextColumn)
	TESTQ(colsLeft, colsLeft)
	JNZ(nextScales)
	ADDQ(imm(lanes), row)
	CMPQ(row, stage("Rows"))
	JLT(rows)
	done()
}
