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
	mostDecodedColumns  = 128
	tallestDecodingTile = 64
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
		if err := checkSplitDecoding(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		way := decodingWay(r.Problem, &r.Key)
		estimate, share := decodingEstimate(way, r.Problem, &r.Key), raggedMargin
		if hasSmallWeights(r.Problem, &r.Key) {
			share = smallWeightsShare
		}
		return candidateOf(r.Problem, way, share*estimate.Seconds(r.Key.Context)), nil
	},
}

// chained is the same under ptx. Its bits are those of the routes that more columns take.
var chained = Route{
	Name: "chained", Supports: decodingFeatures &^ Aux,
	Propose: func(r *Request) (*Candidate, error) {
		const leastDepth, mostColumns = 256, 32
		p, weights := r.Problem, weightsOf(r.Problem)
		if r.Vendor != nil {
			return nil, gpu.Decline("it serves only ptx")
		}
		if err := checkDecoding(p, &r.Key, kernels.ChainedTiles); err != nil {
			return nil, err
		}
		if r.Key.ReadsC && p.C.Order != p.D.Order { // which takes the epilogue kernel, with its own roundings
			return nil, errNeedsEpilogue
		}
		// The tallest tile of 16-bit weights has room for only two stages.
		way, _ := lowestTile(kernels.ChainedTiles(p, weights), p, int64(r.Key.SMs))
		if p.K() < leastDepth || min(p.M(), p.N()) > mostColumns || p.Matrix(weights).Type.Bits() == 16 && way.Rows == tallestDecodingTile {
			return nil, errSlower
		}
		c := candidateOf(p, kernels.Chained{Decoding: way}, 0)
		c.Binding = true
		return c, nil
	},
}

// hasSmallWeights reports whether NVIDIA's kernel spends so much of its time starting and ending that ours has always been
// measured to beat it. Into f32, its kernels for vectors have less error than tensor cores do.
func hasSmallWeights(p *backend.Problem, key *gpu.Key) bool {
	const bitsInMiB, longestDepth = 8 << 20, 16384
	rows, cols, weights := max(p.M(), p.N()), min(p.M(), p.N()), p.Matrix(weightsOf(p)).Type
	if cols > 32 || p.K() > longestDepth || backend.CeilDiv(rows, tallestDecodingTile)*p.Batch > 2*int64(key.SMs) ||
		weights.Bits() > 16 || weights.Bits() == 16 && p.D.Type.Bits() > 16 {
		return false
	}
	most := int64(18 * bitsInMiB)
	if cols > 16 {
		most /= 4
	}
	if !p.DepthMajor(weightsOf(p)) {
		most /= 4
	} else if weights.Bits() == 8 && cols > 8 && p.K() < 4096 {
		most = min(most, 7*bitsInMiB)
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

func checkSplitDecoding(p *backend.Problem, key *gpu.Key) error {
	if !key.MaySplit() {
		return gpu.Decline("it splits k")
	}
	return checkDecoding(p, key, kernels.DecodingTiles)
}

func checkDecoding(p *backend.Problem, key *gpu.Key, tilesFor func(*backend.Problem, backend.Role) *kernels.DecodingSizes) error {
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
	case tilesFor(p, weights) == nil, !p.DepthMajor(backend.RoleB - weights), kernels.SumType(p) != abi.F32:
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

// lowestTile is the lowest that needs no more blocks than there is room for, or else the tallest.
func lowestTile(sizes *kernels.DecodingSizes, p *backend.Problem, room int64) (way kernels.Decoding, blocks int64) {
	tiles := &sizes[min((min(p.M(), p.N())-1)/8, 1)]
	for i := range tiles {
		way = kernels.Decoding{DecodingTile: &tiles[i], Weights: weightsOf(p), Splits: 1}
		grid := way.Grid(p)
		if blocks = grid.X * grid.Y * grid.Z; blocks <= room {
			break
		}
	}
	return way, blocks
}

// decodingWay leaves each SM room for a block of the next kernel, unless the rows are long or have 16 bits, and so need more loads on their way.
func decodingWay(p *backend.Problem, key *gpu.Key) kernels.Decoding {
	const leastShareBytes, longRowBytes, clusteredShare = 1024, 2816, 0.92
	weights, sms := p.Matrix(weightsOf(p)).Type, int64(key.SMs)
	way, blocks := lowestTile(kernels.DecodingTiles(p, weightsOf(p)), p, sms*max(weights.Bits()/8, 1))
	splits, rowBytes := int64(clusteredShare*float64(sms))/blocks, weights.Bytes(p.K())
	if blocks <= sms && (rowBytes >= longRowBytes || way.Rows == tallestDecodingTile) {
		splits = max(splits, 2)
	}
	way.Splits = max(min(splits, kernels.MostDecodingSplits, key.MaxCluster, rowBytes/leastShareBytes), 1)
	return way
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
