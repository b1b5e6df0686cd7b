package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AVX-512 pack kernels that transpose, and the transposers that they share with AMX's GEMV kernels.

// A squareTransposer reads a piece of each of 16 runs from RAX on, R9 apart, and gives put one word of every run at a time.
// put may use Z17.
type squareTransposer func(put func(words vec))

// An exchange swaps parts of two registers. It uses Z16.
type exchange func(a, b vec)

func exchanger(low, high instruction) exchange {
	return func(a, b vec) {
		low(b, a, Z16)
		high(b, a, b)
		VMOVAPS(Z16, a)
	}
}

func withImmediate(op instruction, value U8) instruction {
	return func(r ...Op) { op(append([]Op{value}, r...)...) }
}

var (
	swapHalfWords = exchanger(VPUNPCKLWD, VPUNPCKHWD)
	swapWords     = exchanger(VUNPCKLPS, VUNPCKHPS)
	swapPairs     = exchanger(VUNPCKLPD, VUNPCKHPD)
	swapLanes     = exchanger(withImmediate(VSHUFF32X4, 0x88), withImmediate(VSHUFF32X4, 0xdd))
)

// transposeSquare returns Z0 to Z15, in the order of what they hold.
func transposeSquare(read decoder, first, second exchange) (ordered []vec) {
	for i := 0; i < 16; i += 4 {
		for _, z := range zmm[i : i+4] {
			read(at(RAX, 0), z)
			ADDQ(R9, RAX)
		}
		first(zmm[i], zmm[i+1])
		first(zmm[i+2], zmm[i+3])
		second(zmm[i], zmm[i+2])
		second(zmm[i+1], zmm[i+3])
		ordered = append(ordered, zmm[i], zmm[i+2], zmm[i+1], zmm[i+3])
	}
	for _, i := range []int{0, 2, 1, 3} {
		swapLanes(zmm[i], zmm[i+4])
		swapLanes(zmm[i+8], zmm[i+12])
		swapLanes(zmm[i], zmm[i+8])
		swapLanes(zmm[i+4], zmm[i+12])
	}
	return ordered
}

func squareOf(read decoder) squareTransposer {
	return func(put func(vec)) {
		for _, z := range transposeSquare(read, swapWords, swapPairs) {
			put(z)
		}
	}
}

var squareOfWords = squareOf(decodeF32)

// loadFP8Table takes the table at RAX.
func loadFP8Table() {
	for i, z := range zmm[20:24] {
		VMOVDQU64(at(RAX, 64*i), z)
	}
	MOVL(U32(0x80), EAX)
	VPBROADCASTB(EAX, Z24)
}

// widenFP8 looks up the low and the high byte of each magnitude's bf16, and adds the sign. Only a NaN is odd, and
// it loses its sign. The first eight of each lane go to Z16, and the rest stay.
func widenFP8(codes vec) {
	VMOVDQA64(codes, Z17)
	VMOVDQA64(codes, Z18)
	VPERMI2B(Z23, Z22, Z17)
	VPERMI2B(Z21, Z20, Z18)
	VPSLLW(U8(7), Z18, Z16)
	VPTERNLOGD(U8(0x40), Z16, Z24, codes)
	VPORD(codes, Z17, Z17)
	VPUNPCKLBW(Z17, Z18, Z16)
	VPUNPCKHBW(Z17, Z18, codes)
}

// squareOfFP8 transposes before it widens, when there is half as much.
func squareOfFP8(read decoder) squareTransposer {
	return func(put func(vec)) {
		for _, z := range transposeSquare(read, swapHalfWords, swapWords) {
			widenFP8(z)
			put(Z16)
			put(z)
		}
	}
}

// loadFP4Table takes the 16 values at RAX. K3 selects the low half of each word.
func loadFP4Table() {
	VMOVUPS(at(RAX, 0), Z20)
	MOVQ(U64(0x3333333333333333), RAX)
	KMOVQ(RAX, K3)
}

// squareOfFP4 applies the block scales at R15, whose columns are ld apart, and shows each vector of them to see.
// FP4 times its scale is exactly a bf16.
func squareOfFP4(ld Mem, see func(scales vec)) squareTransposer {
	return func(put func(vec)) {
		for i, codes := range transposeSquare(decodeF32, swapWords, swapPairs) {
			if i%2 == 0 {
				VMOVUPS(at(R15, 0), Z19)
				ADDQ(ld, R15)
				see(Z19)
			}
			for range 4 {
				for _, into := range []vec{Z18, Z16} {
					VPERMPS(Z20, codes, into)
					VMULPS(Z19, into, into)
					VPSRLD(U8(4), codes, codes)
				}
				VPALIGNR(U8(2), Z18, Z18, K3, Z16)
				put(Z16)
			}
		}
	}
}

// These find the least of twice the codes of bf16, less one, so that a zero counts as the greatest. That is the
// complement of the greatest code times −2, which takes one instruction less. They use Z25 and Z26.
func beginMin() {
	VPBROADCASTD(constant("wordsMinus2"), Z25)
	zero(Z26)
}

func noteMin(codes Op, spare vec) {
	VPMULLW(codes, Z25, spare)
	VPMAXUW(spare, Z26, Z26)
}

// noteMinOfAll takes one turn in the chain through Z26, whose latency would limit a GEMV.
func noteMinOfAll(codes []vec, greatest, spare vec) {
	VPMULLW(codes[0], Z25, greatest)
	for _, z := range codes[1:] {
		VPMULLW(z, Z25, spare)
		VPMAXUW(spare, greatest, greatest)
	}
	VPMAXUW(greatest, Z26, Z26)
}

// returnMin ends a function that returns a uint16.
func returnMin() {
	VPTERNLOGD(U8(0x55), Z26, Z26, Z26)
	VEXTRACTI64X4(U8(1), Z26, Y1)
	VPMINUW(Y1, Y26, Y0)
	VEXTRACTI128(U8(1), Y0, X1)
	VPMINUW(X1, X0, X0)
	VPHMINPOSUW(X0, X0)
	VMOVD(X0, EAX)
	Store(AX, ReturnIndex(0))
	done()
}

func notingMin(transpose squareTransposer) squareTransposer {
	return func(put func(vec)) {
		transpose(func(words vec) {
			put(words)
			noteMin(words, Z17)
		})
	}
}

func avx512Transposes() {
	begin := func(name, rest string) {
		kernel("avx512Transpose"+name, 0, ", words int"+rest)
		Load(Param("words"), R8)
	}
	begin("Words", ")")
	overSquares(squareOfWords, 4, 16)
	done()

	begin("BF16", ") uint16")
	beginMin()
	overSquares(notingMin(squareOfWords), 4, 16)
	returnMin()

	kernel("avx512TransposeRaggedBF16", 0, ") uint16")
	beginMin()
	transposeRagged(2, func(run vec) { noteMin(run, Z17) })
	returnMin()

	kernel("avx512TransposeRaggedI8", 0)
	transposeRagged(1, func(vec) {})
	done()

	begin("FP8", ", table uintptr)")
	Load(Param("table"), RAX)
	loadFP8Table()
	overSquares(squareOfFP8(decodeF32), 2, 32)
	done()

	begin("FP4", ", values uintptr)")
	Load(Param("values"), RAX)
	loadFP4Table()
	overSquares(func(put func(vec)) {
		MOVQ(RCX, R15)
		SHRQ(U8(3), R15)
		IMULQ(pack("ScalesLD"), R15)
		ADDQ(pack("Scales"), R15)
		LEAQ(indexed(R15, R13, 4), R15)
		squareOfFP4(pack("ScalesLD"), func(vec) {})(put)
	}, 1, 64)
	done()

	widening := func(name string, read decoder) {
		kernel("avx512Transpose"+name, 0)
		MOVQ(pack("Length"), R8)
		overSquares(squareOf(read), 2, 16)
		done()
	}
	widening("F16", decodeF16)
	widening("WideningBF16", widenBF16)
}

func widenBF16(from Op, z vec) { loadMaskedBF16(from, nil, z) }

// overSquares moves runs of R8 words, each made from size bytes, in squares of 16 runs by so many words. The last square in
// each direction overlaps the one before it. R13 counts runs and RCX words.
func overSquares(transpose squareTransposer, size, words int) {
	from, to, toRun, layers, lastWord, lastRun := RSI, RDX, R11, R12, R8, R14
	next := func(index gp, step int, last gp, loop LabelRef) {
		CMPQ(index, last)
		LEAQ(at(index, step), index)
		unless(JGE, func() {
			CMPQ(index, last)
			CMOVQGT(last, index)
			JMP(loop)
		})
	}
	MOVQ(pack("From"), from)
	MOVQ(pack("To"), to)
	MOVQ(pack("FromRun"), R9)
	MOVQ(pack("ToRun"), toRun)
	MOVQ(pack("Layers"), layers)
	MOVQ(pack("Count"), lastRun)
	SUBQ(imm(16), lastRun)
	SUBQ(imm(words), lastWord)
	layer := here("layer")
	XORQ(R13, R13)
	group := here("group")
	XORQ(RCX, RCX)
	square := here("square")
	MOVQ(R13, RAX)
	IMULQ(R9, RAX)
	ADDQ(from, RAX)
	LEAQ(indexed(RAX, RCX, size), RAX)
	MOVQ(RCX, RBX)
	IMULQ(toRun, RBX)
	ADDQ(to, RBX)
	LEAQ(indexed(RBX, R13, 4), RBX)
	transpose(func(words vec) {
		VMOVUPS(words, at(RBX, 0))
		ADDQ(toRun, RBX)
	})
	next(RCX, words, lastWord, square)
	next(R13, 16, lastRun, group)
	ADDQ(pack("FromLayer"), from)
	ADDQ(pack("ToLayer"), to)
	DECQ(layers)
	JNZ(layer)
}

// A ragged square has as many runs as runsLeft says, and as many terms as termsLeft, or 16 and a vector's worth.
var termsLeft, termMask = R8, K2

// maskOf sets as many low bits as a count says, up to 64. It uses RAX and RCX.
func maskOf(count gp, mask Op) {
	MOVQ(imm(64), RCX)
	CMPQ(count, RCX)
	CMOVQLT(count, RCX)
	MOVQ(imm(-1), RAX)
	BZHIQ(RCX, RAX, RAX)
	KMOVQ(RAX, mask)
}

// raggedSquare transposes such a square of terms of one or two bytes, with zeros in place of the rest. It shows each run
// to see, while RAX points at it.
func raggedSquare(first gp, size int, see func(run vec), put func(word int, words vec)) {
	maskOf(termsLeft, termMask)
	MOVQ(first, RAX)
	end := newLabel("end")
	for word, words := range transposeSquare(func(from Op, z vec) {
		zero(z)
		CMPQ(runsLeft, imm(number(z)))
		unless(JLE, func() {
			masked(fmt.Sprint("VMOVDQU", 8*size), from, termMask, z)
			see(z)
		})
	}, swapWords, swapPairs) {
		CMPQ(termsLeft, imm(4/size*word))
		JLE(end)
		put(word, words)
	}
	mark(end)
}

// transposeRagged takes runs of any length and count.
func transposeRagged(size int, see func(run vec)) {
	fromGroup, toGroup, square, toRun, ahead, runMask := RSI, RDX, R10, R11, R13, K1
	MOVQ(pack("FromRun"), R9)
	MOVQ(pack("ToRun"), toRun)
	MOVQ(pack("Ahead"), ahead)
	layer := here("layer")
	MOVQ(pack("From"), fromGroup)
	MOVQ(pack("To"), toGroup)
	MOVQ(pack("Count"), runsLeft)
	countDown(runsLeft, 16, func() {
		maskOf(runsLeft, runMask)
		MOVQ(fromGroup, square)
		MOVQ(toGroup, RBX)
		MOVQ(pack("Length"), termsLeft)
		countDown(termsLeft, 64/size, func() {
			raggedSquare(square, size, func(run vec) {
				PREFETCHT0(indexed(RAX, ahead, 1))
				see(run)
			}, func(_ int, words vec) {
				VMOVDQU32(words, runMask, at(RBX, 0))
				ADDQ(toRun, RBX)
			})
			ADDQ(imm(64), square)
		})
		skipSixteen(fromGroup, R9)
		ADDQ(imm(64), toGroup)
	})
	for _, side := range []string{"From", "To"} {
		MOVQ(pack(side+"Layer"), RAX)
		ADDQ(RAX, pack(side))
	}
	DECQ(pack("Layers"))
	JNZ(layer)
}
