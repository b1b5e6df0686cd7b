package route

import (
	"iter"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

var raggedFamily = cost.NewFamily("Ragged")

// ragged is one launch of the GEMM that reads 16-bit operands at any alignment.
var ragged = Route{
	Name:     "ragged",
	Supports: Hints,
	Contests: IsSlowForNVIDIA,
	Propose: func(r *Request) (*Candidate, error) {
		if err := checkRagged(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		best, seconds := likelyRagged(r.Problem, &r.Key)
		if seconds > worthASearch {
			best, seconds = fastest(raggedWays(r.Problem, &r.Key), r.Key.Context)
		}
		if best.RaggedTile == nil {
			return nil, errTooLarge
		}
		return raggedCandidate(r.Problem, best, raggedMargin*seconds-raggedHeadStart), nil
	},
}

const (
	errTooLarge = gpu.Decline("the problem is too large for it")
	errNoKernel = gpu.Decline("it has no kernel for these types")
)

func raggedCandidate(p *backend.Problem, how kernels.Ragged, seconds float64) *Candidate {
	c := candidateOf(p, how, seconds)
	c.Scratch = how.Scratch(p)
	return c
}

func checkRagged(p *backend.Problem, key *gpu.Key) error {
	switch {
	case key.Capability != 90:
		return errNeedsHopper
	case !kernels.RaggedHasTypes(p):
		return errNoKernel
	case !kernels.RaggedFits(p):
		return errTooLarge
	case key.ZeroAlpha:
		return errZeroAlpha
	case key.SplitsElements(p):
		return gpu.ErrSplitElement
	}
	return nil
}

// worthASearch is the time on the device from which a better way may save more than the host's search for it costs.
const worthASearch = 8e-6

// likelyRagged weighs only the three smallest tiles that make one wave, each with the widest split that keeps it so.
func likelyRagged(p *backend.Problem, key *gpu.Key) (best kernels.Ragged, least float64) {
	least = math.Inf(1)
	left := 3
	for _, tile := range kernels.RaggedTiles(p.A.Type) {
		r := kernels.Ragged{RaggedTile: tile, Splits: 1, Parts: 1, Swapped: p.D.Order == abi.OrderRow}
		other := r
		if other.Swapped = !r.Swapped; 4*other.Tiles(p) <= 3*r.Tiles(p) {
			r = other
		}
		most := min(tile.PerSM*int64(key.SMs)/r.Tiles(p), maxSplits(key), backend.CeilDiv(p.K(), r.Depth))
		if most == 0 {
			continue
		}
		for _, splits := range kernels.RaggedSplits {
			if splits <= most && 2*tile.Depth < p.K() {
				r.Splits = splits
			}
		}
		e := cost.Estimate{Family: raggedFamily, Work: raggedWork(r, p, key)}
		if seconds := e.Seconds(key.Context); seconds < least {
			best, least = r, seconds
		}
		if left--; left == 0 {
			break
		}
	}
	return best, least
}

// raggedWays leaves out what cannot win, since a new shape pays for the search: a square tile that scatters its stores,
// a split that leaves a block no work and, in a small product, a tile far too large or a split that crowds the SMs.
func raggedWays(p *backend.Problem, key *gpu.Key) iter.Seq2[kernels.Ragged, cost.Estimate] {
	return func(yield func(kernels.Ragged, cost.Estimate) bool) {
		const leastSide, longDepth = 16, 1024
		for r := range kernels.RaggedChoices(p, 1) {
			sides, room := r.Sides(), r.PerSM*int64(key.SMs)
			tiles, most := r.Tiles(p), min(maxSplits(key), backend.CeilDiv(p.K(), r.Depth))
			tooLarge := sides[0] > max(2*p.M(), leastSide) || sides[1] > max(2*p.N(), leastSide)
			if tooLarge && 8*tiles < room && p.K() < longDepth || r.Rows == r.Cols && r.Swapped != (p.D.Order == abi.OrderRow) && max(p.M(), p.N()) < 1<<16 {
				continue
			}
			if p.K() < longDepth {
				most = min(most, max(room/tiles, 1))
			}
			for _, r.Splits = range kernels.RaggedSplits {
				if r.Splits <= most && !yield(r, cost.Estimate{Family: raggedFamily, Work: raggedWork(r, p, key)}) {
					return
				}
			}
			for _, blocks := range [...]int64{int64(key.SMs), room} {
				if r = inParts(r, blocks/tiles, p, key); r.Parts > 1 && !yield(r, cost.Estimate{Family: raggedFamily, Work: raggedWork(r, p, key)}) {
					return
				}
			}
		}
	}
}

// inParts splits k through scratch memory, up to so many ways. It leaves one part where a cluster would do.
func inParts(r kernels.Ragged, most int64, p *backend.Problem, key *gpu.Key) kernels.Ragged {
	const fewest, leastStages = 9, 2
	r.Splits, r.Parts = 1, min(most, p.K()/(leastStages*r.Depth), max(key.Pool, int64(key.Workspace))/kernels.PartBytes(p))
	if r.Parts < fewest || p.Batch > 1 || !key.MaySplit() {
		r.Parts = 1
	}
	r.Parts = backend.CeilDiv(p.K(), r.Stages(p)*r.Depth) // none is empty
	return r
}

// raggedWork counts for an SM whose blocks take turns at its work, and sit through their waits together.
func raggedWork(r kernels.Ragged, p *backend.Problem, key *gpu.Key) (w cost.Work) {
	const clusteredShare = 0.9 // of the SMs, since a cluster must fit in one group of them
	depth, splits, stages, sms, grid := float64(r.Depth), float64(r.Splits), float64(r.Stages(p)), float64(key.SMs), r.Grid(p)
	if r.Splits > 2 {
		sms *= clusteredShare
	}
	blocks := math.Ceil(float64(grid.X*grid.Y*grid.Z) / sms)
	waves, steps := math.Ceil(blocks/float64(r.PerSM)), blocks*stages*depth
	for role, side := range r.Sides() {
		used := float64(min(side, [...]int64{p.M(), p.N()}[role]))
		w[cost.LoadedBytes] += 2 * steps * used
		w[cost.UnalignedBytes] += 2 * steps * float64(side) * oneIf(key.Alignment(p, backend.Role(role)) < gpu.Aligned)
		if p.DepthMajor(backend.Role(role)) {
			w[cost.Runs] += blocks * stages * used
		} else {
			w[cost.Runs] += steps
		}
	}
	down, across, _ := p.D.Steps()
	cols := p.N()
	if r.Swapped {
		down, cols = across, p.M()
	}
	outputs, shared := blocks*float64(r.Rows*min(r.Cols, cols)), oneIf(r.Splits > 1)
	w[cost.Launches], w[cost.Tiles], w[cost.MultiplyAdds], w[cost.MemoryBytes] = 1, blocks, steps*float64(r.Rows*r.Cols), operandBytes(p)
	w[cost.Outputs], w[cost.ScatteredOutputs], w[cost.SharedSums] = outputs/splits, outputs/splits*float64(min(down-1, 16))/16, shared*outputs
	w[cost.Waves], w[cost.Stages], w[cost.Clusters], w[cost.Splits] = waves, waves*stages, shared*waves, shared*waves*splits
	w[cost.Reductions], w[cost.ReadOutputs] = oneIf(r.Parts > 1), float64(r.Scratch(p))/4/sms
	return w
}
