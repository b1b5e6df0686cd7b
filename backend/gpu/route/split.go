package route

import (
	"iter"
	"math"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

var (
	splitMMAFamily      = cost.NewFamily("SplitMMA")
	splitC32ShortFamily = cost.NewFamily("SplitC32Short")
	splitC32Family      = cost.NewFamily("SplitC32")
	splitF32ShortFamily = cost.NewFamily("SplitF32Short")
	splitF32Family      = cost.NewFamily("SplitF32")
)

// split is one launch of the GEMM that multiplies f32 on tensor cores, as three parts of bf16.
var split = Route{
	Name:     "split",
	Supports: Hints | PointerArrays | UnusualSteps | DeviceScalars | Aux,
	Contests: contestsF32,
	Propose: func(r *Request) (*Candidate, error) {
		if err := checkSplit(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		best, seconds := fastest(splitWays(r.Problem, &r.Key, r.Vendor != nil), r.Key.Context)
		if best.SplitTile == nil {
			return nil, gpu.Decline("the card has too little shared memory")
		}
		if r.Key.Capability == 90 {
			seconds = splitMargin*seconds + splitHandicap
		} else {
			seconds *= margin
		}
		c := candidateOf(r.Problem, best, seconds)
		c.Binding = r.Vendor == nil
		return c, nil
	},
}

// contestsF32 leaves alone a caller who allows TF32, which is faster; a few vectors, which would leave a tile nearly
// empty; and a product that ends before our pipeline has filled.
func contestsF32(p *backend.Problem, key *gpu.Key) bool {
	const mostVectors, briefDepth, briefMultiplyAdds = 16, 256, 2e7
	brief := p.K() <= briefDepth && float64(p.M())*float64(p.N())*float64(p.K()*p.Batch) < briefMultiplyAdds
	return (p.Compute == abi.Compute32F || p.Compute == abi.ComputeEmulated32F) && min(p.M(), p.N()) > mostVectors && !brief && checkSplit(p, key) == nil
}

// leastSplitDepth is where FMA's roundings begin to outweigh the tensor cores' truncation.
const leastSplitDepth = 48

// winsOn holds for the cards whose tensor cores have over ten times the rate of their FMA. The H20's have not.
func winsOn(c *driver.Context) bool {
	return c.Capability == 80 || c.Capability == 90 && (!strings.Contains(c.Name, "H20") || strings.Contains(c.Name, "H200"))
}

// checkSplit must not turn on m, n or the batch, short of sizes that no card can hold.
func checkSplit(p *backend.Problem, key *gpu.Key) error {
	for _, m := range p.Matrices() {
		if m.Type != p.A.Type || m.Type != abi.F32 && m.Type != abi.C32 || p.ScaleType != m.Type || p.Compute.Accumulator() != abi.F32 {
			return errNoKernel
		}
	}
	switch {
	case !winsOn(key.Context):
		return gpu.Decline("this card's tensor cores would not beat its FMA")
	case kernels.RealDepth(p) < leastSplitDepth:
		return gpu.Decline("FMA is more accurate over so short a depth")
	case p.Epilogue.HasAux() && !p.Epilogue.GELU(), p.PointerMode > abi.PointerDevice, p.AlphaPerBatch, p.BetaPerBatch:
		return errEpilogue
	case !kernels.SplitFits(p):
		return errTooLarge
	case key.ZeroAlpha:
		return errZeroAlpha
	case key.LooseScalars:
		return gpu.ErrSplitElement
	}
	for role, m := range p.Matrices() {
		if key.Align[role] < 4 || m.Batch != abi.BatchStrided && key.Align[role] < 8 {
			return gpu.ErrSplitElement
		}
	}
	return nil
}

// splitWays yields only ways that give each element the same bits, unless those are free to change with the sizes.
func splitWays(p *backend.Problem, key *gpu.Key, free bool) iter.Seq2[kernels.Split, cost.Estimate] {
	return func(yield func(kernels.Split, cost.Estimate) bool) {
		short, runStages := summation(p, key, free)
		canMap := key.Alignment(p, backend.RoleD) >= gpu.Aligned && kernels.SplitCanMap(p)
		for tile := range kernels.SplitTiles(key.Context, p.A.Type, short) {
			whole := kernels.Split{SplitTile: tile, Splits: 1, RunStages: runStages, Mapped: tile.Hopper && canMap}
			swapped := whole
			if swapped.Swapped = true; free && tile.Cols < kernels.SplitRows && !p.A.Type.IsComplex() && swapped.Tiles(p) < whole.Tiles(p) {
				whole = swapped
			}
			clustered, streamed := whole, whole
			if free && key.MaySplit() {
				clustered.Splits, streamed.Streams = sharing(whole, p, key)
				clustered.Mapped = whole.Mapped && clustered.Splits == 1
			}
			for i, s := range [...]kernels.Split{whole, clustered, streamed} {
				if (i == 0 || s != whole) && !yield(s, splitEstimate(s, p, key)) {
					return
				}
			}
		}
	}
}

// summation takes more care where D is small, or may be, since NVIDIA then gains accuracy by splitting k.
func summation(p *backend.Problem, key *gpu.Key, free bool) (short bool, runStages int64) {
	const shortDepth, carefulShortDepth, shortestRun, longestRun, carefulRuns = 256, 2048, 2, 32, 4
	depth, outputs := kernels.RealDepth(p), float64(p.M())*float64(p.N())*float64(p.Batch)
	if free && outputs > float64(key.SMs)*kernels.SplitRows*kernels.SplitRows/4 {
		return depth < shortDepth, longestRun
	}
	return depth < carefulShortDepth, min(max(backend.CeilDiv(depth, carefulRuns*kernels.StageDepth), shortestRun), longestRun)
}

// sharing gives the two ways for several blocks to share a tile's depth: the best cluster, and stream-K.
func sharing(whole kernels.Split, p *backend.Problem, key *gpu.Key) (splits, streams int64) {
	const mostBlocks = 8 // more would add roundings
	tiles, sms, stages := whole.Tiles(p), int64(key.SMs), backend.CeilDiv(kernels.RealDepth(p), kernels.StageDepth)
	splits = max(min(key.MaxCluster, mostBlocks, sms/tiles), 1)
	for splits > 2 && tiles*splits > clusteredSMs(sms, splits) {
		splits--
	}
	// The sums of stream-K pass through D, where C may be too.
	if streams = min(tiles*min(mostBlocks, stages/2), sms); key.ReadsC || tiles%streams == 0 {
		streams = 0
	}
	return backend.CeilDiv(stages, backend.CeilDiv(stages, splits)), streams
}

// clusteredSMs is how many SMs the clusters of a size can fill, when each block needs a whole SM. A cluster must fit in one
// group of SMs, and a card of 132 may have seven groups of 16 or 18, and one of 8.
func clusteredSMs(sms, size int64) int64 {
	const group = 16
	if size <= 2 {
		return sms
	}
	sure := sms - sms/11
	return max(sure/group*(group/size)+sure%group/size, 1) * size
}

func splitFamily(s kernels.Split, p *backend.Problem) *cost.Family {
	switch isComplex := p.A.Type.IsComplex(); {
	case !s.Hopper:
		return splitMMAFamily
	case isComplex && s.Short:
		return splitC32ShortFamily
	case isComplex:
		return splitC32Family
	case s.Short:
		return splitF32ShortFamily
	default:
		return splitF32Family
	}
}

func splitEstimate(s kernels.Split, p *backend.Problem, key *gpu.Key) cost.Estimate {
	e := cost.Estimate{Family: splitFamily(s, p)}
	if !s.Hopper {
		const busyShare, products = 0.7, 6
		e.Peak = busyShare * peakMultiplyAdds(key.Context, abi.BF16) / products
	}
	deal, w := s.Deal(p, key.SMs), &e.Work
	turns, share, waves := float64(backend.CeilDiv(deal.WholeTiles, deal.Blocks)), float64(deal.Share), 1.0
	stages, jobs := turns*float64(deal.Stages)+share, turns+math.Ceil(share/float64(deal.Stages))
	if s.Splits > 1 {
		waves = float64(backend.CeilDiv(deal.Blocks, clusteredSMs(int64(key.SMs), s.Splits)))
		stages, jobs, w[cost.Clusters], w[cost.Splits] = waves*stages, waves, waves, waves*float64(s.Splits)
	} else if s.Streams > 0 {
		jobs, w[cost.Handovers] = jobs+1, math.Ceil(float64(deal.Stages)/share)*float64(s.Cols)
	}
	a, b := s.Factors(p)
	for i, role := range [...]backend.Role{a, b} {
		side := [...]int64{kernels.SplitRows * 4 / p.A.Type.Bytes(1), s.Cols}[i]
		length, _ := p.Matrix(role).Runs()
		if key.Alignment(p, role) < gpu.Aligned || !p.DepthMajor(role) && p.A.Type.Bytes(length)%gpu.Aligned != 0 {
			w[cost.UnalignedBytes] += stages * float64(side) * kernels.StageDepth * 4
		}
	}
	outputs := float64(kernels.SplitRows * s.Cols)
	w[cost.Launches], w[cost.Waves], w[cost.Stages], w[cost.Tiles] = 1, waves-1, stages, jobs
	w[cost.MultiplyAdds], w[cost.Outputs] = stages*outputs*kernels.StageDepth, jobs*outputs
	w[cost.StoredBytes] = 4 * outputs / float64(s.Splits) // the last tile's store overlaps nothing
	w[cost.SharedSums] = jobs * outputs * (math.Ceil(stages/jobs/float64(s.RunStages)) - 1)
	w[cost.ScatteredOutputs] = jobs * outputs * oneIf(!s.Mapped && s.Splits == 1)
	w[cost.ReadOutputs] = jobs * outputs * oneIf(key.ReadsC || s.Swapped && p.Epilogue.AddsBias())
	w[cost.MemoryBytes] = operandBytes(p)
	return e
}
