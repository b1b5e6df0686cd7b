package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AVX-512 dot-form GEMV kernels. As with AVX2, each 128-bit lane has the four partial accumulators of one row, so
// a vector has a quad. A step is four words along k, and an iteration 32 terms. A tile is one or two pairs of quads.
// Z0 to Z15 are the accumulators, Z16 to Z23 have A, and Z24 has B.

// A wideDotFormat is how such a kernel reads A.
type wideDotFormat struct {
	name         string
	bytes, words int // of a row of A, and of a column of B, in an iteration
	mostCols     int
	quickCols    int // the most with which it keeps up with the third-level cache
	setup        func()
	// read decodes an iteration of two quads, and uses each step in order.
	read   func(quads [2]gp, row int, use func(a [2]vec))
	add    func(a, b, sum vec)
	plus   instruction
	finish func(j int, sum vec) // if set, comes before a column's sums are stored
	scans  bool                 // it returns what minBF16 would find in A
	scaled bool
}

// The frame has VNNI's excess, these, and the sums of the KC blocks that are done.
var wideRow, wideWordsLeft, wideSums = frame(64), frame(72), frame(128)

var (
	quadPointers = [...]gp{RAX, RSI, RDX, R13}
	wideFetch    = cursor{"FetchA", R14}
	col7         = R15 // or the scales
)

// readHalves leaves 32 bytes of each row of a quad in two vectors.
func readHalves(quad gp, offset int, upper, lower vec) {
	for i, z := range []vec{upper, lower} {
		VMOVUPS(quadRow(quad, 2*i).Offset(offset), z.AsY())
		VINSERTF64X4(U8(1), quadRow(quad, 2*i+1).Offset(offset), z, z)
	}
}

// inLanes makes a reader that gives decode 16 bytes of each row at a time, in the lanes of Z16 to Z19.
func inLanes(bytes int, decode func(a [2]vec, use func([2]vec))) func([2]gp, int, func([2]vec)) {
	return func(quads [2]gp, _ int, use func([2]vec)) {
		for offset := 0; offset < bytes; offset += 32 {
			for q, quad := range quads {
				readHalves(quad, offset, Z20, zmm[18+q])
				VSHUFF32X4(U8(0x88), zmm[18+q], Z20, zmm[16+q])
				VSHUFF32X4(U8(0xdd), zmm[18+q], Z20, zmm[18+q])
			}
			decode([2]vec{Z16, Z17}, use)
			decode([2]vec{Z18, Z19}, use)
		}
	}
}

// inPlace makes a decoder for a format that has one step in 16 bytes.
func inPlace(change func(vec)) func([2]vec, func([2]vec)) {
	return func(a [2]vec, use func([2]vec)) {
		change(a[0])
		change(a[1])
		use(a)
	}
}

func avx512Dots() {
	floats := func(f wideDotFormat) {
		f.words, f.add, f.plus = 32, func(a, b, sum vec) { VFMADD231PS(a, b, sum) }, VADDPS
		f.write()
	}
	floats(wideDotFormat{name: "F32", bytes: 128, quickCols: 4, mostCols: 8, setup: nothing, read: inLanes(128, inPlace(func(vec) {}))})
	floats(wideDotFormat{name: "BF16", bytes: 64, quickCols: 2, mostCols: 8, setup: func() { zero(Z31) }, read: inLanes(64, func(a [2]vec, use func([2]vec)) {
		for _, unpack := range []instruction{VPUNPCKLWD, VPUNPCKHWD} {
			unpack(a[0], Z31, Z20)
			unpack(a[1], Z31, Z21)
			use([2]vec{Z20, Z21})
		}
	})})
	floats(wideDotFormat{name: "F16", bytes: 64, quickCols: 1, mostCols: 8, read: readF16Steps, setup: func() {
		VPMOVZXBQ(constant("f16Steps"), Z30)
		VPMOVZXBQ(constant("f16Steps").Offset(8), Z31)
	}})
	floats(wideDotFormat{name: "ScaledE2M1", bytes: 16, mostCols: 6, scaled: true, read: readFP4Steps, setup: func() {
		Load(Param("table"), RAX)
		VMOVUPS(at(RAX, 0), Z28)
		VBROADCASTI32X4(constant("nibbleShifts"), Z29)
		VBROADCASTI32X4(constant("nibbleShifts").Offset(16), Z30)
		VPMOVZXBD(constant("quadRows"), Z31)
	}})

	// The twins with one column are for products in which a subnormal could arise.
	pairs := func(f wideDotFormat) {
		f.words, f.mostCols, f.add, f.plus = 16, 8, VDPBF16PS, VADDPS
		f.write()
		f.name, f.mostCols, f.add = "Subnormal"+f.name, 1, func(a, b, sum vec) {
			VPANDD_BCST(constant("highHalf"), a, Z14)
			VPANDD_BCST(constant("highHalf"), b, Z15)
			VFMADD231PS(Z14, Z15, sum)
			VPSLLD(U8(16), a, Z14)
			VPSLLD(U8(16), b, Z15)
			VFMADD231PS(Z14, Z15, sum)
		}
		f.write()
	}
	pairs(wideDotFormat{name: "PairsBF16", bytes: 64, quickCols: 2, scans: true, read: readBF16Pairs, setup: func() {
		VPMOVZXBW(constant("firstPairs"), Z30)
		VPMOVZXBW(constant("secondPairs"), Z31)
	}})
	pairs(wideDotFormat{name: "PairsFP8", bytes: 32, read: inLanes(32, decodeFP8Pairs), setup: func() {
		Load(Param("table"), RAX)
		for i, z := range zmm[26:30] {
			VMOVDQU64(at(RAX, 64*i), z)
		}
		VPBROADCASTD(constant("signBytes"), Z30)
		VBROADCASTI32X4(constant("bytePairOrder"), Z31)
	}})

	wideDotFormat{
		name: "I8", bytes: 64, words: 16, mostCols: 8, setup: sumExcess, plus: VPADDD,
		read:   inLanes(64, inPlace(func(a vec) { VPXORD(Z27, a, a) })),
		add:    func(a, b, sum vec) { VPDPBUSD(b, a, sum) },
		finish: func(j int, sum vec) { VPSUBD_BCST(NewStackAddr(4*j), sum, sum) },
	}.write()
}

// readBF16Pairs reads whole lines, because its scan leaves it no time for twice as many loads. Z30 and Z31 pick the
// first and the second step of every row from two vectors, with the terms in the order of loadPairOrder.
func readBF16Pairs(quads [2]gp, _ int, use func([2]vec)) {
	for q, quad := range quads {
		rows, halves := zmm[16+4*q:][:4], []vec{Z24, Z27, Z28, Z29}
		for i, z := range rows {
			VMOVUPS(quadRow(quad, i), z)
		}
		noteMinOfAll(rows, Z27, Z28)
		for i, lanes := range []U8{0x88, 0xdd} {
			VSHUFF32X4(lanes, rows[1], rows[0], halves[i])
			VSHUFF32X4(lanes, rows[3], rows[2], halves[2+i])
		}
		for step, z := range rows {
			VMOVAPS(halves[step%2], z)
			VPERMT2W(halves[2+step%2], zmm[30+step/2], z)
		}
	}
	for step := range 4 {
		use([2]vec{zmm[16+step], zmm[20+step]})
	}
}

// readF16Steps gathers two steps in each vector, and widens its halves.
func readF16Steps(quads [2]gp, _ int, use func([2]vec)) {
	for offset := 0; offset < 64; offset += 32 {
		for q, quad := range quads {
			readHalves(quad, offset, zmm[18+q], Z20)
			VMOVAPS(zmm[18+q], zmm[16+q])
			VPERMT2Q(Z20, Z30, zmm[16+q])
			VPERMT2Q(Z20, Z31, zmm[18+q])
		}
		for step := range 4 {
			for q := range quads {
				halves := zmm[16+step/2*2+q]
				if step%2 == 1 {
					VEXTRACTF64X4(U8(1), halves, halves.AsY())
				}
				VCVTPH2PS(halves.AsY(), zmm[20+q])
			}
			use([2]vec{Z20, Z21})
		}
	}
}

func readFP4Steps(quads [2]gp, row int, use func([2]vec)) {
	for q, quad := range quads {
		VMOVUPS(quadRow(quad, 0), zmm[16+q].AsX())
		for i := 1; i < 4; i++ {
			VINSERTF32X4(U8(i), quadRow(quad, i), zmm[16+q], zmm[16+q])
		}
	}
	for step := range 8 {
		for q := range quads {
			codes, word, value, scale := zmm[16+q], zmm[18+q], zmm[20+q], zmm[22+q]
			if step%4 == 0 {
				VPERMPS([]Mem{at(col7, 0), indexed(col7, R13, 1)}[step/4].Offset(4*row+16*q), Z31, scale)
			}
			if step%2 == 0 {
				VPSHUFD(U8(0x55*(step/2)), codes, word)
			}
			VPSRLVD(zmm[29+step%2], word, value)
			VPERMPS(Z28, value, value)
			VMULPS(scale, value, value)
		}
		use([2]vec{Z20, Z21})
	}
}

// decodeFP8Pairs looks up the bytes of bf16 as widenFP8 does, with the terms in the order of loadPairOrder.
func decodeFP8Pairs(a [2]vec, use func([2]vec)) {
	for q, codes := range a {
		low, high := zmm[20+q], zmm[22+q]
		VPSHUFB(Z31, codes, codes)
		VMOVDQA64(codes, low)
		VMOVDQA64(codes, high)
		VPERMI2B(Z27, Z26, low)
		VPERMI2B(Z29, Z28, high)
		VPTERNLOGD(U8(0xf8), Z30, codes, high)
		VPUNPCKLBW(high, low, codes)
		VPUNPCKHBW(high, low, low)
	}
	use(a)
	use([2]vec{Z20, Z21})
}

// write makes a kernel whose tiles have 8 rows, or 16 if tall, which then takes at most two columns. It takes four
// rows or more, and a multiple of 8 if scaled.
func (f wideDotFormat) write() {
	kernel("avx512Dot"+f.name, 128+16*64+64, ", table uintptr, tall bool) uint16")
	f.setup()
	if alignFrame(); f.scans {
		beginMin()
	}
	MOVQ(arg("AStep"), rowStride)
	LEAQ(indexed(rowStride, rowStride, 2), rowStride3)
	loadColumnDistances()
	LEAQ(indexed(col3, col1, 4), col7)
	wideFetch.resume()
	MOVQ(imm(0), wideRow)
	MOVQ(arg("N"), RAX)
	end := newLabel("end")
	widths := func(quads, most int) {
		switchOn(RAX, 1, most, func(cols int) {
			f.tiles(quads, cols)
			JMP(end)
		})
	}
	if f.mostCols == 8 {
		CMPB(NewParamAddr("tall", 16), U8(0))
		unless(JEQ, func() { widths(4, 2) })
	}
	widths(2, f.mostCols)
	mark(end)
	wideFetch.pause()
	returnMin()
}

// firstRowOfQuad keeps quad q of the tile that starts at row within Args.M, so the last quads may overlap. It uses RCX.
func firstRowOfQuad(row Op, q int, into gp) {
	MOVQ(row, into)
	ADDQ(imm(4*q), into)
	MOVQ(arg("M"), RCX)
	SUBQ(imm(4), RCX)
	CMPQ(into, RCX)
	CMOVQGT(RCX, into)
}

func findQuads(row Op, quads int) {
	for q, quad := range quadPointers[:quads] {
		firstRowOfQuad(row, q, quad)
		IMULQ(rowStride, quad)
		ADDQ(arg("A"), quad)
	}
}

func (f wideDotFormat) tiles(quads, cols int) {
	accumulators := tile(zmm[:quads*cols])
	// overSums visits each quad's place in a matrix of sums, and in the frame, where each sum starts a lane.
	overSums := func(matrix string, visit func(j int, there, here Mem)) {
		MOVL(U32(0x1111), EAX)
		KMOVW(EAX, K1)
		for q := range quads {
			firstRowOfQuad(wideRow, q, RAX)
			SHLQ(U8(2), RAX)
			ADDQ(arg(matrix), RAX)
			for j := range cols {
				visit(j, at(RAX, 0), wideSums.Offset(64*(j*quads+q)))
				ADDQ(arg(matrix+"LD"), RAX)
			}
		}
	}
	next := here("tile")
	CMPQ(arg("From"), imm(0))
	either(JNE, func() {
		zero(Z16)
		for i := range accumulators {
			VMOVAPS(Z16, wideSums.Offset(64*i))
		}
	}, func() {
		overSums("From", func(_ int, there, here Mem) {
			VMOVUPS(there, X16)
			VEXPANDPS_Z(Z16, K1, Z16)
			VMOVAPS(Z16, here)
		})
	})
	if f.scaled {
		MOVQ(wideRow, RAX)
		MOVQ(arg("Scales"), col7)
		LEAQ(indexed(col7, RAX, 4), col7)
		MOVQ(arg("ScalesLD"), R13)
	}
	findQuads(wideRow, quads)
	MOVQ(arg("B"), ptrB)
	MOVQ(arg("K"), RCX)
	MOVQ(RCX, wideWordsLeft)
	block := here("block")
	accumulators.zero()
	MOVQ(wideWordsLeft, RCX)
	CMPQ(RCX, arg("PartialK"))
	CMOVQGT(arg("PartialK"), RCX)
	SUBQ(RCX, wideWordsLeft)
	loop := hotLoop("iteration")
	f.iteration(quads, cols)
	SUBQ(imm(f.words), RCX)
	JGT(loop)
	for i, accumulator := range accumulators {
		f.plus(wideSums.Offset(64*i), accumulator, Z16)
		for partial := 1; partial < partials; partial++ {
			VPSHUFD(U8(partial), accumulator, Z17)
			f.plus(Z17, Z16, Z16)
		}
		VMOVAPS(Z16, wideSums.Offset(64*i))
	}
	CMPQ(wideWordsLeft, imm(0))
	JGT(block)
	overSums("To", func(j int, there, here Mem) {
		if VMOVAPS(here, Z16); f.finish != nil {
			f.finish(j, Z16)
		}
		VCOMPRESSPS_Z(Z16, K1, Z16)
		VMOVUPS(X16, there)
	})
	MOVQ(wideRow, RAX)
	ADDQ(imm(4*quads), RAX)
	MOVQ(RAX, wideRow)
	CMPQ(RAX, arg("M"))
	JLT(next)
}

// iteration also prefetches as much as it reads. The cursor takes later rows one after another, which memory serves best.
// But a kernel that keeps up with the third-level cache does better to look a little way along its own rows.
func (f wideDotFormat) iteration(quads, cols int) {
	fetches := cols > f.quickCols
	for first := 0; first < quads; first += 2 {
		for line := range 8 * f.bytes / 64 {
			if offset := 4*first*f.bytes + 64*line; fetches && offset > 0 {
				PREFETCHT1(at(wideFetch.at, offset))
			}
		}
		for line := 0; !fetches && line < f.bytes; line += 64 {
			fetchQuad(quadPointers[first], 256+line)
			fetchQuad(quadPointers[first+1], 256+line)
		}
		b := at(ptrB, 0)
		f.read([2]gp(quadPointers[first:]), 4*first, func(a [2]vec) {
			for j := range cols {
				address := [...]Mem{b.Idx(col3, 2), b.Idx(col7, 1)}[j%2]
				if j < 6 {
					address = column(b, j)
				}
				VBROADCASTF32X4(address, Z24)
				f.add(a[0], Z24, zmm[j*quads+first])
				f.add(a[1], Z24, zmm[j*quads+first+1])
			}
			b = b.Offset(16)
		})
	}
	if fetches {
		wideFetch.fetch()
	}
	for _, quad := range quadPointers[:quads] {
		ADDQ(imm(f.bytes), quad)
	}
	if ADDQ(imm(4*f.words), ptrB); f.scaled {
		LEAQ(indexed(col7, R13, 2), col7)
	}
}
