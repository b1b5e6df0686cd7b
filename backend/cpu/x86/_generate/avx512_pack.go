package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AVX-512 pack kernels that keep runs as runs. A step converts the elements that a mask selects, from RAX to RBX.
// A whole step has a nil mask, because Zen 5 does not prefetch for masked loads, and then takes four times as long over memory.
type maskedStep func(mask Op)

// masked writes a move or a conversion, which zeroes the lanes of a register that the mask leaves out.
func masked(opcode string, from, mask, to Op) {
	i := &ir.Instruction{Opcode: opcode, Operands: []Op{from, to}}
	if mask != nil {
		if i.Operands = []Op{from, mask, to}; !IsMem(to) {
			i.Suffixes = []string{"Z"}
		}
	}
	Instruction(i)
}

// A maskedDecoder widens to f32 the elements that a mask selects, or all if it is nil.
type maskedDecoder func(from, mask Op, z vec)

func loadMaskedF32(from, mask Op, z vec) { masked("VMOVUPS", from, mask, z) }
func loadMaskedF16(from, mask Op, z vec) { masked("VCVTPH2PS", from, mask, z) }

func loadMaskedBF16(from, mask Op, z vec) {
	masked("VPMOVZXWD", from, mask, z)
	VPSLLD(U8(16), z, z)
}

// upperMask selects what a mask has after its first bits.
func upperMask(mask Op, bits U8) Op {
	if mask == nil {
		return nil
	}
	KSHIFTRQ(bits, mask, K5)
	return K5
}

var runsLeft = R12

// lowBits sets a mask to the low RCX bits, for RCX under 64.
func lowBits(mask Op) {
	MOVQ(imm(1), RAX)
	SHLQ(CL, RAX)
	DECQ(RAX)
	KMOVQ(RAX, mask)
}

func splat(value uint32, z vec) {
	MOVL(U32(value), EAX)
	VPBROADCASTD(EAX, z)
}

// setMasks makes K2 select what is left of a run after its whole steps.
func setMasks(length Op, elements int) {
	MOVQ(length, RCX)
	ANDQ(imm(elements-1), RCX)
	lowBits(K2)
}

// overRun takes RCX elements, so many at a time, which are in bytes of the source and out bytes of the result.
func overRun(step maskedStep, elements, in, out int) {
	more := newLabel("more")
	JMP(more)
	vector := here("vector")
	step(nil)
	ADDQ(imm(in), RAX)
	ADDQ(imm(out), RBX)
	mark(more)
	SUBQ(imm(elements), RCX)
	JGE(vector)
	ADDQ(imm(elements), RCX)
	unless(JZ, func() { step(K2) })
}

// straight converts the same length of every run.
func straight(length Op, step maskedStep, elements, in, out int) {
	fromLayer, toLayer, layers, from, to := R9, R10, R11, RSI, RDX
	MOVQ(length, R8)
	setMasks(R8, elements)
	MOVQ(pack("From"), fromLayer)
	MOVQ(pack("To"), toLayer)
	MOVQ(pack("Layers"), layers)
	layer := here("layer")
	MOVQ(fromLayer, from)
	MOVQ(toLayer, to)
	MOVQ(pack("Count"), runsLeft)
	run := here("run")
	MOVQ(from, RAX)
	MOVQ(to, RBX)
	MOVQ(R8, RCX)
	overRun(step, elements, in, out)
	ADDQ(pack("FromRun"), from)
	ADDQ(pack("ToRun"), to)
	DECQ(runsLeft)
	JNZ(run)
	ADDQ(pack("FromLayer"), fromLayer)
	ADDQ(pack("ToLayer"), toLayer)
	DECQ(layers)
	JNZ(layer)
}

// groupRun is run i of those that are interleaved. They are R9 apart, and R8 is three times that.
func groupRun(first gp, i int) Mem {
	return [...]Mem{at(first, 0), indexed(first, R9, 1), indexed(first, R9, 2), indexed(first, R8, 1)}[i]
}

// interleaved makes words of groups of runs, whose elements have this size, and prefetches so many runs further on. The
// layers are the inner loop, since the panels of an operand lie side by side in its runs.
func interleaved(step maskedStep, group, size, elements, fetched int) {
	fromGroup, toGroup, from, to, layers := R10, R11, RSI, RDX, R13
	setMasks(pack("Length"), elements)
	MOVQ(pack("FromRun"), R9)
	MOVQ(pack("From"), fromGroup)
	MOVQ(pack("To"), toGroup)
	MOVQ(pack("Count"), runsLeft)
	LEAQ(indexed(R9, R9, 2), R8)
	nextGroup := here("group")
	MOVQ(fromGroup, from)
	MOVQ(toGroup, to)
	MOVQ(pack("Layers"), layers)
	layer := here("layer")
	MOVQ(from, RAX)
	MOVQ(to, RBX)
	MOVQ(pack("Length"), RCX)
	LEAQ(indexed(RAX, R9, 8), R14)
	for i := range fetched {
		PREFETCHT1(groupRun(R14, i))
	}
	overRun(step, elements, elements*size, elements*4)
	ADDQ(pack("FromLayer"), from)
	ADDQ(pack("ToLayer"), to)
	DECQ(layers)
	JNZ(layer)
	LEAQ(indexed(fromGroup, R9, group), fromGroup)
	ADDQ(pack("ToRun"), toGroup)
	SUBQ(imm(group), runsLeft)
	JGT(nextGroup)
}

// loadSpreadOrder readies spread, after which unpacking the lanes' first halves and then their second keeps the order.
func loadSpreadOrder() {
	MOVQ(U64(0x0703060205010400), RAX)
	VMOVQ(RAX, X0)
	VPMOVZXBQ(X0, Z27)
}

func spread(z vec) { VPERMQ(z, Z27, z) }

// storeTwo writes Z16 and then Z0, by the halves of a mask.
func storeTwo(opcode string, mask Op, half U8) {
	masked(opcode, Z16, mask, at(RBX, 0))
	masked(opcode, Z0, upperMask(mask, half), at(RBX, 64))
}

func loadRoundingConstants() {
	splat(0x7fff, Z16)
	splat(0x10000, Z17)
	splat(1, Z18)
	splat(0x7fff0000, Z19)
}

// loadRounded leaves bf16 in the high half of each word. It adds just under half a unit, and one
// more if the unit's bit is odd. The processor's own conversion would flush subnormals.
func loadRounded(from Mem, mask Op, z vec) {
	masked("VMOVUPS", from, mask, z)
	VCMPPS(U8(3), z, z, K3)
	VPTESTMD(z, Z17, K4)
	VPADDD(Z16, z, z)
	VPADDD(Z18, z, K4, z)
	VMOVDQA32(Z19, K3, z)
}

// storeI32 rounds the f64 in Z0. What is too low becomes the lowest integer anyway.
func storeI32(mask Op, to Mem) {
	VCMPPD(U8(7), Z0, Z0, K3)
	VMINPD_BCST_Z(constant("highestI32"), Z0, K3, Z0)
	VCVTPD2DQ(Z0, Y0)
	masked("VMOVDQU32", Y0, mask, to)
}

func avx512Packs() {
	avx512Straights()
	avx512Interleaves()
	avx512DecodeUE4M3()
}

func avx512Straights() {
	source, result := at(RAX, 0), at(RBX, 0)

	kernel("avx512Copy", 0, ", bytes int)")
	straight(NewParamAddr("bytes", 8), func(mask Op) {
		masked("VMOVDQU8", source, mask, Z0)
		masked("VMOVDQU8", Z0, mask, result)
	}, 64, 64, 64)
	done()

	// The tile unit takes whole cache lines. This returns what minBF16 would.
	kernel("avx512PadColumns", 0, ", bytes int) uint16")
	beginMin()
	straight(NewParamAddr("bytes", 8), func(mask Op) {
		masked("VMOVDQU8", source, mask, Z0)
		VMOVDQU64(Z0, result)
		noteMin(Z0, Z1)
	}, 64, 64, 64)
	returnMin()

	kernel("avx512WidenFP8", 0, ", table uintptr)")
	Load(Param("table"), RAX)
	loadFP8Table()
	loadSpreadOrder()
	straight(pack("Length"), func(mask Op) {
		masked("VMOVDQU8", source, mask, Z0)
		spread(Z0)
		widenFP8(Z0)
		storeTwo("VMOVDQU16", mask, 32)
	}, 64, 64, 128)
	done()

	kernel("avx512EncodeBF16", 0)
	loadRoundingConstants()
	straight(pack("Length"), func(mask Op) {
		loadRounded(source, mask, Z0)
		VPSRLD(U8(16), Z0, Z0)
		VPMOVDW(Z0, Y0)
		masked("VMOVDQU16", Y0, mask, result)
	}, 16, 64, 32)
	done()

	converting := func(name string, step maskedStep, elements, in, out int) {
		kernel("avx512"+name, 0)
		straight(pack("Length"), step, elements, in, out)
		done()
	}
	converting("DecodeBF16", func(mask Op) {
		loadMaskedBF16(source, mask, Z0)
		masked("VMOVUPS", Z0, mask, result)
	}, 16, 32, 64)
	converting("DecodeF16", func(mask Op) {
		loadMaskedF16(source, mask, Z0)
		masked("VMOVUPS", Z0, mask, result)
	}, 16, 32, 64)
	converting("EncodeF16", func(mask Op) {
		masked("VMOVUPS", source, mask, Z0)
		VCMPPS(U8(3), Z0, Z0, K3)
		VBROADCASTSS(constant("magnitude"), K3, Z0)
		VCVTPS2PH(U8(0), Z0, Y0)
		masked("VMOVDQU16", Y0, mask, result)
	}, 16, 64, 32)
	converting("WidenI32", func(mask Op) {
		masked("VCVTDQ2PD", source, mask, Z0)
		masked("VMOVUPD", Z0, mask, result)
	}, 8, 32, 64)
	converting("EncodeI32", func(mask Op) {
		masked("VMOVUPD", source, mask, Z0)
		storeI32(mask, result)
	}, 8, 64, 32)

	// K6 gathers the subnormals and NaNs, which the processor's conversion gets wrong.
	kernel("avx512ConvertBF16", 0, ") (awkward bool)")
	KXORW(K6, K6, K6)
	straight(pack("Length"), func(mask Op) {
		masked("VMOVUPS", source, mask, Z0)
		masked("VMOVUPS", source.Offset(64), upperMask(mask, 16), Z1)
		for _, z := range []vec{Z0, Z1} {
			VFPCLASSPSZ(U8(0xa1), z, K3)
			KORW(K3, K6, K6)
		}
		VCVTNE2PS2BF16(Z0, Z1, Z0)
		masked("VMOVDQU16", Z0, mask, result)
	}, 32, 128, 64)
	KORTESTW(K6, K6)
	SETNE(NewParamAddr("awkward", 8))
	done()

	text("minBF16", "(at uintptr, bytes, count, ld int) uint16", 0)
	Load(Param("at"), RSI)
	Load(Param("bytes"), RDX)
	Load(Param("count"), RCX)
	beginMin()
	run := here("run")
	XORQ(RAX, RAX)
	vector := here("vector")
	noteMin(indexed(RSI, RAX, 1), Z1)
	ADDQ(imm(64), RAX)
	CMPQ(RAX, RDX)
	JLT(vector)
	ADDQ(NewParamAddr("ld", 24), RSI)
	DECQ(RCX)
	JNZ(run)
	returnMin()
}

func avx512Interleaves() {
	kernel("avx512InterleaveBF16", 0, ") uint16")
	loadSpreadOrder()
	beginMin()
	interleaved(func(mask Op) {
		masked("VMOVDQU16", groupRun(RAX, 0), mask, Z0)
		zero(Z1)
		CMPQ(runsLeft, imm(1))
		unless(JEQ, func() { masked("VMOVDQU16", groupRun(RAX, 1), mask, Z1) })
		noteMin(Z0, Z17)
		noteMin(Z1, Z17)
		spread(Z0)
		spread(Z1)
		VPUNPCKLWD(Z1, Z0, Z16)
		VPUNPCKHWD(Z1, Z0, Z0)
		storeTwo("VMOVDQU32", mask, 16)
	}, 2, 2, 32, 2)
	returnMin()

	kernel("avx512InterleaveFP8", 0, ", table uintptr)")
	Load(Param("table"), RAX)
	loadFP8Table()
	loadSpreadOrder()
	interleaved(func(mask Op) {
		masked("VPMOVZXBW", groupRun(RAX, 0), mask, Z0)
		masked("VPMOVZXBW", groupRun(RAX, 1), mask, Z1)
		VPSLLW(U8(8), Z1, Z1)
		VPORD(Z1, Z0, Z0)
		spread(Z0)
		widenFP8(Z0)
		storeTwo("VMOVDQU32", mask, 16)
	}, 2, 1, 32, 2)
	done()

	kernel("avx512InterleaveQuads", 0)
	interleaved(func(mask Op) {
		masked("VPMOVZXBD", groupRun(RAX, 0), mask, Z0)
		end := newLabel("end")
		for i := 1; i < 4; i++ {
			CMPQ(runsLeft, imm(i))
			JEQ(end)
			masked("VPMOVZXBD", groupRun(RAX, i), mask, Z1)
			VPSLLD(U8(8*i), Z1, Z1)
			VPORD(Z1, Z0, Z0)
		}
		mark(end)
		masked("VMOVDQU32", Z0, mask, at(RBX, 0))
	}, 4, 1, 16, 4)
	done()

	kernel("avx512InterleaveF32ToBF16", 0)
	loadRoundingConstants()
	splat(0xffff, Z20)
	interleaved(func(mask Op) {
		loadRounded(groupRun(RAX, 0), mask, Z0)
		loadRounded(groupRun(RAX, 1), mask, Z1)
		VPSRLD(U8(16), Z0, Z0)
		VPTERNLOGD(U8(0xf4), Z20, Z1, Z0)
		masked("VMOVDQU32", Z0, mask, at(RBX, 0))
	}, 2, 4, 16, 0)
	done()
}

// avx512DecodeUE4M3 takes the table of E4M3. In a tile of 512 bytes, a row's four codes are 16 bytes from the next row's.
func avx512DecodeUE4M3() {
	from, to, tiles, everyFourth, firstRows, lastRows, lowBytes, used := RSI, RBX, RCX, Z28, K1, K2, K3, K4
	kernel("avx512DecodeUE4M3", 0, ", table uintptr)")
	Load(Param("table"), RAX)
	loadFP8Table()
	splat(0xffff0000, Z31)
	for _, mask := range []struct {
		k    Op
		bits U64
	}{{firstRows, 0x00ff}, {lastRows, 0xff00}, {used, 0x1111}, {lowBytes, 0x5555555555555555}} {
		MOVQ(mask.bits, RAX)
		KMOVQ(RAX, mask.k)
	}
	VBROADCASTI64X4(constant("laneNumbers"), everyFourth)
	VPSLLD(U8(2), everyFourth, everyFourth)
	MOVQ(pack("From"), from)
	MOVQ(pack("To"), to)
	MOVQ(pack("Length"), tiles)
	countDown(tiles, 1, func() {
		codes, low, high, even := Z0, Z1, Z2, Z3
		VMOVDQA32(everyFourth, codes)
		for i, rows := range []Op{firstRows, lastRows} {
			VMOVDQU32(at(from, 128*i), Z4)
			VMOVDQU32_Z(at(from, 128*i+64), used, Z5)
			VPERMI2D(Z5, Z4, rows, codes)
		}
		VMOVDQA32(codes, low)
		VMOVDQA32(codes, high)
		VPERMI2B(Z21, Z20, low)
		VPERMI2B(Z23, Z22, high)
		VPSLLW(U8(8), high, even)
		VMOVDQU8(low, lowBytes, even)
		VPSRLW(U8(8), low, low)
		VMOVDQU8(low, lowBytes, high)
		splitPairs(even, codes, Z31)
		splitPairs(high, low, Z31)
		for _, scales := range []vec{codes, low, even, high} {
			VMOVUPS(scales, at(to, 0))
			ADDQ(pack("ToRun"), to)
		}
		ADDQ(imm(512), from)
	})
	done()
}
