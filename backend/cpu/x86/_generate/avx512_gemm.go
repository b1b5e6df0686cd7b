package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// An avx512Kernel says how a microkernel with the AVX-512 register tile takes one word along k.
type avx512Kernel struct {
	name     string
	frame    int
	setup    func()
	loadA    func(from Mem, a vec)    // each of a panel's two vectors, Z24 and Z25
	add      func(b Mem, sums ...vec) // to a column's sums
	finish   func(j int, sum vec)     // if set, comes before a sum is stored
	sumShift int
	partials bool
	rounds   bool // honours Args.Rounded
	vectors  int  // of a column: 1 for a last panel that is half empty
}

var (
	seventhColumn              = R15 // of B
	avx512FetchA, avx512FetchB = cursor{"FetchA", RDX}, cursor{"FetchB", R14}
	currentPartial             = frame(1536) // after the sums that are set aside
)

const partialsFrame = 1608

func loadVector(from Mem, a vec) { VMOVUPS(from, a) }

func addWith(broadcast, fma instruction) func(b Mem, sums ...vec) {
	return func(b Mem, sums ...vec) {
		broadcast(b, Z26)
		for i, sum := range sums {
			fma(zmm[24+i], Z26, sum)
		}
	}
}

func avx512GEMMs() {
	for _, k := range []avx512Kernel{
		{name: "F32", frame: partialsFrame, setup: alignFrame, loadA: loadVector, add: addWith(VBROADCASTSS, VFMADD231PS), sumShift: 2, partials: true},
		{name: "F64", setup: nothing, loadA: loadVector, add: addWith(VBROADCASTSD, VFMADD231PD), sumShift: 3},
		{name: "BF16", frame: partialsFrame, setup: setupRounding, loadA: loadVector, add: addPairs, sumShift: 2, partials: true, rounds: true},
		{name: "SubnormalBF16", frame: partialsFrame, setup: setupSplitPairs, loadA: loadSplitPairs, add: addSplitPairs, sumShift: 2, partials: true},
		// VNNI multiplies unsigned bytes by signed ones, so this sums (a + 128)·b, and then takes off the excess.
		{
			name: "I8", frame: 48, setup: sumExcess, sumShift: 2,
			loadA:  func(from Mem, a vec) { VPXORD(from, Z27, a) },
			add:    addWith(VPBROADCASTD, func(r ...Op) { VPDPBUSD(r[1], r[0], r[2]) }),
			finish: func(j int, sum vec) { VPSUBD_BCST(NewStackAddr(4*j), sum, sum) },
		},
	} {
		k.write()
	}
}

func setupRounding() {
	alignFrame()
	splat(0x7fff7fff, Z30)
	splat(0x7f807f80, Z31)
}

func (k avx512Kernel) unlessRounded(plain, rounded func()) {
	if !k.rounds {
		plain()
		return
	}
	CMPQ(arg("Rounded"), imm(0))
	either(JNE, plain, rounded)
}

// findRounded points RAX at the current panel's tile in Args.Rounded, with its ld in RCX.
func findRounded() {
	MOVQ(rowsDone, RAX)
	SHRQ(U8(1), RAX)
	ADDQ(arg("Rounded"), RAX)
	MOVQ(arg("RoundedLD"), RCX)
}

// storeRounded writes the rows that K1 selects of a column of 32 sums, none of which is subnormal, and moves on to the next. A NaN becomes 0x7fff.
func storeRounded(lo, hi vec) {
	VCVTNE2PS2BF16(lo, hi, lo)
	VPANDD(Z30, lo, Z26)
	VPCMPW(U8(6), Z31, Z26, K3)
	VMOVDQU16(Z30, K3, lo)
	VMOVDQU16(lo, K1, at(RAX, 0))
	ADDQ(RCX, RAX)
}

var addPairs = addWith(VPBROADCASTD, func(r ...Op) { VDPBF16PS(r[0].(vec), r[1].(vec), r[2].(vec)) })

// These three do what VDPBF16PS does, and keep subnormals. The low halves of A go to Z28 and Z29.
func setupSplitPairs() {
	alignFrame()
	splat(0xffff0000, Z31)
}

func loadSplitPairs(from Mem, a vec) {
	VMOVUPS(from, a)
	splitPairs(a, zmm[number(a)+4], Z31)
}

func addSplitPairs(b Mem, sums ...vec) {
	VPANDD_BCST(b, Z31, Z26)
	VPSLLD_BCST(U8(16), b, Z27)
	for i, sum := range sums {
		VFMADD231PS(zmm[24+i], Z26, sum)
		VFMADD231PS(zmm[28+i], Z27, sum)
	}
}

// sumExcess leaves bytes of 128 in Z27, and 128·Σb for each column in the frame.
func sumExcess() {
	splat(0x80808080, Z27)
	setMasks(arg("K"), 16)
	storeExcess(func() {
		zero(Z0)
		MOVQ(arg("K"), RCX)
		SHRQ(U8(4), RCX)
		countDown(RCX, 1, func() {
			VPDPBUSD(at(RAX, 0), Z27, Z0)
			ADDQ(imm(64), RAX)
		})
		VMOVDQU32_Z(at(RAX, 0), K2, Z1)
		VPDPBUSD(Z1, Z27, Z0)
		VEXTRACTI64X4(U8(1), Z0, Y1)
		VPADDD(Y1, Y0, Y0)
	})
}

// storeExcess keeps a sum for each column of B in the frame. sum finds the column at RAX, and leaves eight parts in Y0.
func storeExcess(sum func()) {
	j := R13
	MOVQ(arg("B"), ptrB)
	XORQ(j, j)
	nextColumn := here("column")
	MOVQ(ptrB, RAX)
	sum()
	VEXTRACTI128(U8(1), Y0, X1)
	VPADDD(X1, X0, X0)
	VPHADDD(X0, X0, X0)
	VPHADDD(X0, X0, X0)
	VMOVD(X0, NewStackAddr(0).Idx(j, 4))
	ADDQ(arg("BCol"), ptrB)
	INCQ(j)
	CMPQ(j, arg("N"))
	JLT(nextColumn)
}

// write makes a body for each width.
func (k avx512Kernel) write() {
	kernel("avx512GEMM"+k.name, k.frame)
	k.setup()
	allRows()
	MOVQ(arg("A"), panelA)
	MOVQ(arg("AStep"), stepA)
	MOVQ(arg("BStep"), stepB)
	avx512FetchB.resume()
	avx512FetchA.resume()
	XORQ(rowsDone, rowsDone)
	loadColumnDistances()
	MOVQ(arg("N"), RAX)
	switchOn(RAX, 1, 12, func(cols int) { k.panels(cols) })
}

func firstWordOfB() {
	MOVQ(arg("B"), ptrB)
	LEAQ(indexed(ptrB, col3, 2), seventhColumn)
}

func wordOfB(j int) Mem { return column(at([]gp{ptrB, seventhColumn}[j/6], 0), j%6) }

func nextWordOfB() {
	ADDQ(stepB, ptrB)
	ADDQ(stepB, seventhColumn)
}

// allRows makes K1 and K2, which mask the vectors of a column of sums, select every row.
func allRows() {
	KXNORD(K1, K1, K1)
	KXNORD(K2, K2, K2)
}

// ifLastPanel writes code for a panel that is only part full. That finds the masks set as Args.ExactM asks, and in RCX
// how many 32-bit lanes a column has.
func ifLastPanel(sumShift int, body func()) {
	MOVQ(arg("M"), RCX)
	SHLQ(U8(sumShift), RCX)
	SUBQ(rowsDone, RCX)
	CMPQ(RCX, imm(128))
	unless(JGE, func() {
		SHRQ(U8(2), RCX)
		CMPB(arg("ExactM"), U8(0))
		unless(JEQ, func() {
			lowBits(K1)
			KSHIFTRD(U8(16), K1, K2)
		})
		body()
	})
}

func (k avx512Kernel) panels(cols int) {
	panel, half, end := here("panel"), newLabel("half"), newLabel("end")
	ifLastPanel(k.sumShift, func() {
		CMPQ(RCX, imm(16))
		JLE(half)
	})
	k.vectors = 2
	k.panel(zmm[:2*cols])
	nextPanel(panel, 128, k.sumShift)
	JMP(end)
	mark(half)
	k.vectors = 1
	k.panel(zmm[:cols])
	mark(end)
	avx512FetchB.pause()
	avx512FetchA.pause()
	done()
}

// overColumns moves RAX from each column of a matrix to the next.
func (t tile) overColumns(vectors int, matrix string, visit func(j, v int, sum vec)) {
	MOVQ(arg(matrix), RAX)
	ADDQ(rowsDone, RAX)
	MOVQ(arg(matrix+"LD"), RCX)
	for i, sum := range t {
		if visit(i/vectors, i%vectors, sum); (i+1)%vectors == 0 {
			ADDQ(RCX, RAX)
		}
	}
}

func (k avx512Kernel) panel(t tile) {
	CMPQ(arg("From"), imm(0))
	either(JNE, t.zero, func() {
		t.overColumns(k.vectors, "From", func(_, v int, sum vec) {
			VMOVUPS(at(RAX, 64*v), sum)
			PREFETCHT1(at(RAX, 128+64*v))
		})
	})
	withTileOfD(RAX, RCX, 7, func() {
		fetch := func(lines int) {
			for range len(t) / k.vectors {
				for line := range lines {
					PREFETCHT1(at(RAX, 64*line+63))
				}
				ADDQ(RCX, RAX)
			}
		}
		k.unlessRounded(func() { fetch(k.vectors) }, func() { fetch(1) })
	})
	MOVQ(panelA, ptrA)
	firstWordOfB()
	MOVQ(arg("K"), RCX)
	if k.partials {
		CMPQ(arg("PartialK"), imm(0))
		unless(JEQ, func() { k.sumPartials(t) })
	}
	SUBQ(imm(2), RCX)
	unless(JLT, func() {
		two := hotLoop("two")
		k.twoSteps(t)
		SUBQ(imm(2), RCX)
		JGE(two)
	})
	ADDQ(imm(2), RCX)
	unless(JZ, func() { k.step(t) })
	k.unlessRounded(func() {
		t.overColumns(k.vectors, "To", func(j, v int, sum vec) {
			if k.finish != nil {
				k.finish(j, sum)
			}
			VMOVUPS(sum, []Op{K1, K2}[v], at(RAX, 64*v))
		})
	}, func() {
		findRounded()
		for sums := range slices.Chunk(t, k.vectors) {
			storeRounded(sums[0], sums[len(sums)-1])
		}
	})
}

func (k avx512Kernel) step(t tile) {
	for v := range k.vectors {
		k.loadA(at(ptrA, 64*v), zmm[24+v])
		PREFETCHT0(indexed(ptrA, stepA, 8).Offset(64 * v))
	}
	ADDQ(stepA, ptrA)
	for j := range len(t) / k.vectors {
		k.add(wordOfB(j), t[j*k.vectors:][:k.vectors]...)
	}
	nextWordOfB()
}

func (k avx512Kernel) twoSteps(t tile) {
	for _, c := range []cursor{avx512FetchB, avx512FetchA} {
		k.step(t)
		c.fetch()
	}
}

// seekWord aims at the word that RCX numbers.
func seekWord() {
	MOVQ(RCX, ptrA)
	IMULQ(arg("AStep"), ptrA)
	ADDQ(panelA, ptrA)
	IMULQ(arg("BStep"), RCX)
	firstWordOfB()
	ADDQ(RCX, ptrB)
	ADDQ(RCX, seventhColumn)
}

// sumPartials adds the first PartialK words, and leaves the pointers, and the count in RCX, for those after them.
func (k avx512Kernel) sumPartials(t tile) {
	SHLQ(U8(2), stepA)
	SHLQ(U8(2), stepB)
	XORQ(RCX, RCX)
	partial := here("partial")
	MOVQ(RCX, currentPartial)
	seekWord()
	t.setAside()
	MOVQ(arg("PartialK"), RCX)
	along := hotLoop("along")
	k.twoSteps(t)
	SUBQ(imm(2*partials), RCX)
	JGT(along)
	t.takeBack()
	MOVQ(currentPartial, RCX)
	INCQ(RCX)
	CMPQ(RCX, imm(partials))
	JLT(partial)
	SARQ(U8(2), stepA)
	SARQ(U8(2), stepB)
	MOVQ(arg("PartialK"), RCX)
	seekWord()
	MOVQ(arg("K"), RCX)
	SUBQ(arg("PartialK"), RCX)
}
