package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The AMX microkernels. A tile's rows are columns of the product: tiles 0 and 1 sum its first 16
// columns and tiles 2 and 3 the rest, with B in tiles 4 and 5 and the halves of a panel of A in 6 and 7.

var amxFetchA, amxFetchB = cursor{"FetchA", R12}, cursor{"FetchB", R14}

func amxGEMMs() {
	amxGEMM("BF16", TDPBF16PS, true)
	amxGEMM("I8", TDPBSSD, false)
	text("releaseTiles", "()", 0)
	TILERELEASE()
	RET()
}

func amxGEMM(name string, dot tileDot, rounds bool) {
	kernel("amxGEMM"+name, 32*128+64, ", tiles uintptr)")
	setupRounding()
	Load(Param("tiles"), RAX)
	MOVQ(RSP, RDX)
	configureTiles()
	allRows()
	MOVQ(arg("A"), panelA)
	MOVQ(imm(128), stepA)
	MOVQ(arg("BCol"), col1)
	amxFetchB.resume()
	amxFetchA.resume()
	XORQ(rowsDone, rowsDone)
	CMPQ(arg("N"), imm(16))
	unless(JGT, func() { amxPanels(dot, false, rounds) })
	amxPanels(dot, true, rounds)
}

func skipSixteen(address, ld gp) {
	LEAQ(indexed(address, ld, 8), address)
	LEAQ(indexed(address, ld, 8), address)
}

// amxPanels runs down the rows, with more than 16 columns if wide. A and B come straight from the second-level
// cache, which beats prefetching them into the first.
func amxPanels(dot tileDot, wide, rounds bool) {
	laterB := R15
	overSums := func(ld Op, move tileMove) {
		MOVQ(ld, RCX)
		move(0, RAX, RCX, 0)
		if move(64, RAX, RCX, 1); wide {
			skipSixteen(RAX, RCX)
			move(0, RAX, RCX, 2)
			move(64, RAX, RCX, 3)
		}
	}
	panel := here("panel")
	ifLastPanel(2, nothing)
	MOVQ(arg("From"), RAX)
	TESTQ(RAX, RAX)
	either(JNZ, func() {
		TILEZERO(0)
		if TILEZERO(1); wide {
			TILEZERO(2)
			TILEZERO(3)
		}
	}, func() {
		ADDQ(rowsDone, RAX)
		overSums(arg("FromLD"), TILELOADD)
	})
	withTileOfD(RAX, RDX, 7, func() {
		fetch := func(lines int) func() {
			return func() {
				countDown(RCX, 1, func() {
					for line := range lines {
						PREFETCHT0(at(RAX, 64*line+63))
					}
					ADDQ(RDX, RAX)
				})
			}
		}
		MOVQ(arg("N"), RCX)
		CMPQ(arg("FetchDPanel"), imm(64))
		either(JGT, fetch(1), fetch(2))
	})
	MOVQ(panelA, ptrA)
	MOVQ(arg("B"), ptrB)
	MOVQ(ptrB, laterB)
	skipSixteen(laterB, col1)
	MOVQ(arg("K"), RCX)
	step := hotLoop("step")
	TILELOADDT1(0, ptrB, col1, 4)
	TILELOADDT1(0, ptrA, stepA, 6)
	dot(6, 4, 0)
	TILELOADDT1(64, ptrA, stepA, 7)
	if dot(7, 4, 1); wide {
		TILELOADDT1(0, laterB, col1, 5)
		dot(6, 5, 2)
		dot(7, 5, 3)
	}
	amxFetchB.fetchLines(R10)
	amxFetchA.fetchLines(R10)
	ADDQ(imm(2048), ptrA)
	ADDQ(imm(64), ptrB)
	ADDQ(imm(64), laterB)
	SUBQ(imm(16), RCX)
	JGT(step)
	// Sums that are rounded or masked go by way of the frame, while the tile unit starts on the next panel.
	throughFrame := func(find, store func()) {
		MOVQ(RBP, RAX)
		overSums(imm(128), TILESTORED)
		find()
		MOVQ(RBP, RBX)
		MOVQ(arg("N"), R10)
		countDown(R10, 1, func() {
			VMOVAPS(at(RBX, 0), Z0)
			VMOVAPS(at(RBX, 64), Z1)
			store()
			ADDQ(imm(128), RBX)
		})
	}
	findSums := func() {
		MOVQ(arg("To"), RAX)
		ADDQ(rowsDone, RAX)
	}
	avx512Kernel{rounds: rounds}.unlessRounded(func() {
		KORTESTD(K1, K1)
		either(JCC, func() {
			findSums()
			overSums(arg("ToLD"), TILESTORED)
		}, func() {
			throughFrame(findSums, func() {
				VMOVUPS(Z0, K1, at(RAX, 0))
				VMOVUPS(Z1, K2, at(RAX, 64))
				ADDQ(arg("ToLD"), RAX)
			})
		})
	}, func() { throughFrame(findRounded, func() { storeRounded(Z0, Z1) }) })
	nextPanel(panel, 128, 2)
	amxFetchB.pause()
	amxFetchA.pause()
	done()
}
