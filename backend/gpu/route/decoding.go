package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

const (
	decodingFeatures = Scales | DeviceScalars | Aux | Hints
	// Past this many columns, it is faster to widen the weights once.
	mostDecodedColumns = 128
	// Where its win is known, its time counts only this much, so that the model's error does not forfeit the win.
	smallWeightsShare = 0.7
)

var decoding16, decoding8, decodingScaled = cost.NewFamily("Decoding16"), cost.NewFamily("Decoding8"), cost.NewFamily("DecodingScaled")

// decoding is one launch of the GEMM for weights by a few columns, which decodes narrow factors as it loads them.
var decoding = Route{
	Name: "decoding", Supports: decodingFeatures, BeatsAligned: true,
	Contests: func(p *backend.Problem, key *gpu.Key) bool {
		return hasSmallWeights(p, key) || min(p.M(), p.N()) <= mostDecodedColumns && IsSlowForNVIDIA(p, key)
	},
	Propose: func(r *Request) (*Candidate, error) {
		if r.Vendor == nil {
			return nil, gpu.Decline("its bits depend on the sizes")
		}
		if err := checkDecoding(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		best, least := kernels.Decoding{}, math.Inf(1)
		for _, way := range decodingWays(make([]kernels.Decoding, 0, 3), r.Problem, &r.Key) {
			e := decodingEstimate(way, r.Problem, &r.Key)
			if seconds := e.Seconds(r.Key.Context); seconds < least {
				best, least = way, seconds
			}
		}
		if hasSmallWeights(r.Problem, &r.Key) {
			return candidateOf(r.Problem, best, smallWeightsShare*least), nil
		}
		return candidateOf(r.Problem, best, raggedMargin*least), nil
	},
}

// hasSmallWeights reports whether NVIDIA's kernel spends so much of its time starting and ending that ours has always been
// measured to beat it. Into f32, its kernels for vectors have less error than tensor cores do.
func hasSmallWeights(p *backend.Problem, key *gpu.Key) bool {
	const bitsInMiB, tallestTile, longestDepth = 8 << 20, 64, 16384
	rows, cols, weights := max(p.M(), p.N()), min(p.M(), p.N()), p.Matrix(weightsOf(p)).Type
	if cols > 32 || p.K() > longestDepth || backend.CeilDiv(rows, tallestTile)*p.Batch > 2*int64(key.SMs) ||
		weights.Bits() > 16 || weights.Bits() == 16 && p.D.Type.Bits() > 16 {
		return false
	}
	most := int64(18 * bitsInMiB)
	if cols > 16 {
		most /= 4
	}
	if !p.DepthMajor(weightsOf(p)) {
		most /= 4
	}
	return rows*p.Batch*p.K()*weights.Bits() <= most
}

// weightsOf is the factor with more rows of depth.
func weightsOf(p *backend.Problem) backend.Role {
	if p.N() > p.M() {
		return backend.RoleB
	}
	return backend.RoleA
}

func checkDecoding(p *backend.Problem, key *gpu.Key) error {
	const largestSize, largestBatch = 1 << 29, 65535
	weights := weightsOf(p)
	inPieces := func(role backend.Role) bool {
		length, _ := p.Matrix(role).Runs()
		return key.Alignment(p, role) == gpu.Aligned && length*p.Matrix(role).Type.Bits()%(8*gpu.Aligned) == 0
	}
	switch {
	case min(p.M(), p.N()) > mostDecodedColumns, max(p.M(), p.N(), p.K()) > largestSize, p.Batch > largestBatch:
		return errTooLarge
	case key.Capability != 90:
		return gpu.Decline("it needs Hopper")
	case !key.MaySplit():
		return gpu.Decline("it splits k")
	case kernels.DecodingTiles(p, weights) == nil, kernels.SumType(p) != abi.F32:
		return errNoKernel
	case !inPieces(backend.RoleA) || !inPieces(backend.RoleB) || key.LooseScalars:
		return gpu.Decline("its factors must be aligned")
	case key.ZeroAlpha:
		return errZeroAlpha
	case !hasTileEpilogue(p, key):
		return errNeedsEpilogue
	}
	return nil
}

// decodingWays adds a way for each height of tile that needs one wave, and for the tallest. An SM holds two blocks, but large
// clusters do not fill both places.
func decodingWays(ways []kernels.Decoding, p *backend.Problem, key *gpu.Key) []kernels.Decoding {
	const leastBitsOfShare = 4096 // which give each warp a step
	weights, sms := weightsOf(p), int64(key.SMs)
	most := min(kernels.MostDecodingSplits, key.MaxCluster, p.K()*p.Matrix(weights).Type.Bits()/leastBitsOfShare)
	tiles := &kernels.DecodingTiles(p, weights)[min((min(p.M(), p.N())-1)/8, 1)]
	for i := range tiles {
		way := kernels.Decoding{DecodingTile: &tiles[i], Weights: weights, Splits: 1}
		grid := way.Grid(p)
		blocks := grid.X * grid.Y * grid.Z
		if blocks <= sms {
			way.Splits = max(min(max(sms/blocks, 2), most), 1)
		}
		if blocks <= 2*sms || i == len(tiles)-1 {
			ways = append(ways, way)
		}
	}
	return ways
}

func decodingEstimate(d kernels.Decoding, p *backend.Problem, key *gpu.Key) cost.Estimate {
	const bytesInFlight = 1 << 15
	weights, other, grid := p.Matrix(d.Weights), p.Matrix(backend.RoleB-d.Weights), d.Grid(p)
	e, bits := cost.Estimate{Family: decoding16}, float64(weights.Type.Bits())
	if weights.Scale.Depth() != 0 {
		e.Family = decodingScaled
	} else if bits == 8 {
		e.Family = decoding8
	}
	blocks, depth, rows := math.Ceil(float64(grid.X*grid.Y*grid.Z)/float64(key.SMs)), float64(d.Depth(p)), float64(d.Rows)
	waves, cols, w := math.Ceil(blocks/2), float64(min(d.Cols, p.M(), p.N())), &e.Work
	loaded := depth * (rows*bits + cols*float64(other.Type.Bits())) / 8
	w[cost.Launches], w[cost.Reductions], w[cost.MemoryBytes] = 1, oneIf(d.Splits > 1), operandBytes(p)
	w[cost.LoadedBytes], w[cost.Stages], w[cost.Waves], w[cost.Outputs] = blocks*loaded, waves*loaded/bytesInFlight, waves, blocks*rows*float64(d.Cols)
	w[cost.MultiplyAdds], w[cost.Runs] = blocks*depth*rows*float64(d.Cols), blocks*depth*oneIf(!p.DepthMajor(d.Weights))
	w[cost.UnalignedBytes] = blocks * depth * (rows + float64(d.Cols)*oneIf(other.Type.IsNarrow())) * oneIf(bits < 16) // those that it decodes
	return e
}
