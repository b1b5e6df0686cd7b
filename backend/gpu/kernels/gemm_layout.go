package kernels

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// layOut divides the wgmma GEMM's shared memory. The stages come first, and the epilogue's room last.
func (g *wgmmaGemm) layOut(shared, leastSlots, depthBytes int64) {
	const swizzleBytes, warps = 1024, 8
	g.b.at = g.a.runs * runBytes
	g.a.overhangsAt = g.b.at + g.b.runs*runBytes
	g.b.overhangsAt = g.a.overhangsAt + (1-g.a.mapped)*g.a.runs*16
	g.stageBytes = backend.RoundUp(g.b.overhangsAt+(1-g.b.mapped)*g.b.runs*16, swizzleBytes)

	rowTerms := func(steps int64) int64 { return flag(g.steps&steps != 0) * 4 * g.tileRows }
	g.biasesAt = shared - controlBytes - rowTerms(int64(abi.EpilogueBias))
	g.factorsAt = g.biasesAt - rowTerms(rowScales|rowAlphas)
	g.colsAt = g.factorsAt - flag(g.steps&(colScales|colBias) != 0)*8*wgmmaCols
	g.sumsAt = g.colsAt - warps*rowTerms(int64(abi.EpilogueDReLUBGrad&^abi.EpilogueDReLU))
	// A second room lets the movers store one round while the next is staged. That pays where tiles are brief, or take several rounds.
	const briefStages = 6
	chunks, stages := g.tileRows/chunkRows, backend.CeilDiv(depthBytes, runBytes)
	fits := func(rooms, rounds, slots int64) bool {
		g.rooms, g.roundChunks = rooms, backend.CeilDiv(chunks, rounds)
		g.roomBytes = shared - controlBytes - g.stageOutputs(g.sumsAt)
		g.slots = min((shared-controlBytes-rooms*g.roomBytes)/g.stageBytes, mostSlots)
		return g.slots >= slots
	}
	if g.groups == 0 && stages <= briefStages && fits(2, 1, min(stages+1, leastSlots)) || fits(1, 1, leastSlots) {
		return
	}
	for rounds := int64(2); rounds <= chunks; rounds++ {
		if fits(2, rounds, leastSlots) || rounds <= 2 && fits(1, rounds, leastSlots) {
			return
		}
	}
	fits(1, chunks, 0)
}

// stageOutputs puts a round of C, D and aux before an end, and returns their start. D overwrites an input of its own width. It lies
// one piece after it, so that no skew lets it reach what is yet to be read. An odd number of pieces spreads the columns over all banks.
func (g *wgmmaGemm) stageOutputs(end int64) int64 {
	var under *staging
	if g.c.bits == g.d.bits {
		under = &g.c
	} else if g.aux.bits == g.d.bits && abi.Epilogue(g.steps).DGELU() {
		under = &g.aux
	}
	for _, s := range [...]*staging{&g.c, &g.aux, &g.d} {
		if s == &g.d && under != nil {
			g.d.at, g.d.room, g.sharesRoom = under.at+16, under.room, 1
		} else if s.bits != 0 {
			s.room = ((backend.CeilDiv(g.roundChunks*chunkRows*s.bits, 128) + 1 + flag(s == under)) | 1) * 16
			end -= wgmmaCols * s.room
			s.at = end
		}
	}
	return end
}
