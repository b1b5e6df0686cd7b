package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// These reorder packed bf16 along k, so that VDPBF16PS takes the terms as the f32 kernels do. It takes the high half of a
// word first. So in each eight terms that go to partial accumulators, word i gets term i in its high half and term i+4 in its
// low half. In the words after those, the halves change places. Both return what minBF16 would.

func avx512Permutes() {
	permutePanels()
	permuteColumns()
}

// permutePanels works in place, on Count panels. It turns the padding of an odd depth into −0, whose product changes no sum.
func permutePanels() {
	panel, panels, words, wordsLeft, lowHalves := RSI, RDX, RAX, RCX, K1
	kernel("avx512PermutePanels", 0, ") uint16")
	beginMin()
	MOVL(U32(0x55555555), EAX)
	KMOVD(EAX, lowHalves)
	splat(0x8000, Z10)
	MOVQ(pack("To"), panel)
	MOVQ(pack("Count"), panels)
	next := here("panel")
	MOVQ(panel, words)
	MOVQ(pack("PartialK"), wordsLeft)
	countDown(wordsLeft, 4, func() {
		for offset := 0; offset < 256; offset += 64 {
			VMOVDQU32(at(words, offset), zmm[offset/64])
			VMOVDQU32(at(words, offset+256), zmm[4+offset/64])
		}
		for i := range 4 {
			first, second, even := zmm[i], zmm[4+i], at(words, i/2*256+i%2*64)
			noteMin(first, Z17)
			noteMin(second, Z17)
			VPSLLD(U8(16), first, Z8)
			VPSRLD(U8(16), second, Z9)
			VMOVDQU16(second, lowHalves, Z8)
			VMOVDQU16(Z9, lowHalves, first)
			VMOVDQU32(Z8, even)
			VMOVDQU32(first, even.Offset(128))
		}
		ADDQ(imm(512), words)
	})
	MOVQ(pack("Length"), wordsLeft)
	INCQ(wordsLeft)
	SHRQ(U8(1), wordsLeft)
	SUBQ(pack("PartialK"), wordsLeft)
	countDown(wordsLeft, 1, func() {
		for _, place := range []Mem{at(words, 0), at(words, 64)} {
			VPROLD(U8(16), place, Z0)
			noteMin(Z0, Z17)
			VMOVDQU32(Z0, place)
		}
		ADDQ(imm(128), words)
	})
	TESTB(U8(1), pack("Length"))
	unless(JEQ, func() {
		for _, place := range []Mem{at(words, -128), at(words, -64)} {
			VPORD(place, Z10, Z0)
			VMOVDQU32(Z0, place)
		}
	})
	ADDQ(pack("ToRun"), panel)
	DECQ(panels)
	JNZ(next)
	returnMin()
}

// loadPairOrder makes the operand of VPSHUFB that pairs term i with term i+4.
func loadPairOrder(z vec) { VBROADCASTI32X4(constant("pairOrder"), z) }

// permuteColumns copies Count columns, which may stay where they are, and pads them to whole words.
func permuteColumns() {
	from, to, columns, inOrder := RSI, RDX, R12, R8
	kernel("avx512PermuteColumns", 0, ") uint16")
	beginMin()
	loadPairOrder(Z20)
	setMasks(pack("Length"), 32)
	INCQ(RCX)
	ANDQ(imm(-2), RCX)
	lowBits(K3)
	MOVQ(pack("Length"), inOrder)
	SUBQ(pack("PartialK"), inOrder)
	SUBQ(pack("PartialK"), inOrder)
	MOVQ(pack("From"), from)
	MOVQ(pack("To"), to)
	MOVQ(pack("Count"), columns)
	next := here("column")
	MOVQ(from, RAX)
	MOVQ(to, RBX)
	MOVQ(pack("PartialK"), RCX)
	countDown(RCX, 16, func() {
		VMOVDQU32(at(RAX, 0), Z0)
		VPSHUFB(Z20, Z0, Z0)
		noteMin(Z0, Z17)
		VMOVDQU32(Z0, at(RBX, 0))
		ADDQ(imm(64), RAX)
		ADDQ(imm(64), RBX)
	})
	MOVQ(inOrder, RCX)
	overRun(func(mask Op) {
		masked("VMOVDQU16", at(RAX, 0), mask, Z0)
		VPROLD(U8(16), Z0, Z0)
		noteMin(Z0, Z17)
		masked("VMOVDQU16", Z0, map[Op]Op{K2: K3}[mask], at(RBX, 0))
	}, 32, 64, 64)
	ADDQ(pack("FromRun"), from)
	ADDQ(pack("ToRun"), to)
	DECQ(columns)
	JNZ(next)
	returnMin()
}
