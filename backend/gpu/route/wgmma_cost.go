package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// A stage takes the tensor cores as long in 8 bits as in 16, so the families differ only in what else a stage needs.
var wgmmaMapped, wgmmaCopied, wgmmaPromoted = cost.NewFamily("WGMMA"), cost.NewFamily("WGMMACopied"), cost.NewFamily("WGMMAPromoted")

// plainWGMMA has the shortest tile.
func plainWGMMA(p *backend.Problem, key *gpu.Key) kernels.WGMMA {
	w := kernels.WGMMA{TileRows: kernels.ChunkRows, LeastSlots: 3}
	for role := backend.RoleA; role <= backend.RoleB; role++ {
		w.Mapped[role] = kernels.CanMap(p.Matrix(role)) && key.Alignment(p, role) >= gpu.Aligned
	}
	// A copied stage is longer on its way. But the groups of a weight gradient are shallow, and gain more from room for a whole tile of D.
	weightGradient := p.Grouped() && !p.DepthMajor(backend.RoleA) && !p.DepthMajor(backend.RoleB)
	if !w.Mapped[backend.RoleA] && !w.Mapped[backend.RoleB] && !weightGradient {
		w.LeastSlots++
	}
	w.WGMMAKernel = kernels.WGMMAKernelFor(p, w.MapsBoth())
	return w
}

// bestWGMMA knows no sizes of groups, and gives them the tallest tile.
func bestWGMMA(p *backend.Problem, key *gpu.Key) (best kernels.WGMMA, seconds float64) {
	best = plainWGMMA(p, key)
	if p.Grouped() {
		best.TileRows = best.MostRows
		return best, 0
	}
	_, _, rows, _ := kernels.WGMMASides(p)
	seconds = math.Inf(1)
	// Of the tiles that take as many turns, only the shortest can be best.
	for w, turns := best, int64(math.MaxInt64); w.TileRows <= w.MostRows && w.TileRows < rows+kernels.ChunkRows && turns > 1; w.TileRows += kernels.ChunkRows {
		if fewer := backend.CeilDiv(w.Tiles(p), int64(key.SMs)); fewer < turns {
			e := wgmmaEstimate(w, p, key)
			if turns = fewer; e.Seconds(key.Context) < seconds {
				best, seconds = w, e.Seconds(key.Context)
			}
		}
	}
	return best, seconds
}

func wgmmaEstimate(w kernels.WGMMA, p *backend.Problem, key *gpu.Key) (e cost.Estimate) {
	a, b, rows, cols := kernels.WGMMASides(p)
	turns, depth := float64(backend.CeilDiv(w.Tiles(p), int64(key.SMs))), float64(backend.CeilDiv(p.A.Type.Bytes(p.K()), kernels.StageBytes))
	// An SM's first tile may be a full one, and the others are of the mean height.
	chunks := backend.RoundUp(rows, kernels.ChunkRows)
	tallest := float64(min(chunks, w.TileRows))
	allRows := tallest + (turns-1)*float64(chunks)/float64(backend.CeilDiv(rows, w.TileRows))
	width := float64(min(cols, kernels.WGMMACols))
	work := &e.Work
	for i, role := range [...]backend.Role{a, b} {
		bytes := depth * kernels.StageBytes * [...]float64{allRows, turns * width}[i]
		work[cost.LoadedBytes] += bytes
		if m := p.Matrix(role); !w.Mapped[role] && (m.Batch == abi.BatchStrided || m.Type.Bytes(m.LD)%gpu.Aligned != 0) {
			work[cost.UnalignedBytes] += bytes
			work[cost.Runs] += turns * depth * math.Ceil([...]float64{tallest, width}[i]/kernels.WGMMACols) // the shifters' turns
		}
	}
	work[cost.Launches], work[cost.Tiles], work[cost.Stages], work[cost.MemoryBytes] = 1, turns, turns*depth, operandBytes(p)
	work[cost.MultiplyAdds], work[cost.Depth] = allRows*depth*float64(backend.CeilDiv(int64(width), kernels.WGMMACols/2)), turns*depth
	outputs := width * float64(p.D.Type.Bits()) / 16
	work[cost.Outputs], work[cost.StoredBytes] = allRows*outputs*epilogueWeight(p, key), tallest*outputs
	work[cost.ScatteredOutputs] = allRows * outputs * oneIf(key.Alignment(p, backend.RoleD) < gpu.Aligned)
	switch work[cost.Reductions] = oneIf(p.Epilogue.SumsD()); {
	case !w.MapsBoth():
		e.Family = wgmmaCopied
	case w.Promotes:
		e.Family = wgmmaPromoted
	default:
		e.Family = wgmmaMapped
	}
	return e
}

// epilogueWeight is its time over that of a plain one.
func epilogueWeight(p *backend.Problem, key *gpu.Key) float64 {
	e := p.Epilogue
	return 1 + oneIf(key.ReadsC) + 2*oneIf(e.HasAux()) + 3*oneIf(e.GELU() || e.DGELU())
}

// vendorGradientSeconds is the least that NVIDIA's library spends on a slow gradient, beyond the product that its families model.
func vendorGradientSeconds(p *backend.Problem, key *gpu.Key) float64 {
	const launchSeconds = 3e-6
	cyclesPerOutput := 1 + 0.4*oneIf(p.Epilogue.DGELU())
	return oneIf(isSlowGradient(p)) * (launchSeconds + cyclesPerOutput*float64(p.M())*float64(p.N())*float64(p.Batch)/(float64(key.SMs)*key.Clock))
}
