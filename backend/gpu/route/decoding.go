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

const (
	decodingFeatures = Scales | DeviceScalars | Aux | Hints
	// Past this many columns, it is faster to widen the weights once.
	mostDecodedColumns = 128
)

var decodingFamilies = map[int64]*cost.Family{16: cost.NewFamily("Decoding16"), 8: cost.NewFamily("Decoding8"), 4: cost.NewFamily("Decoding4")}

// decoding is one launch of the GEMM for weights by a few columns, which decodes narrow factors as it loads them.
var decoding = Route{
	Name: "decoding", Supports: decodingFeatures,
	Propose: func(r *Request) (*Candidate, error) {
		if r.Vendor == nil {
			return nil, gpu.Decline("its bits depend on the sizes")
		}
		if err := checkDecoding(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		best, seconds := fastest(decodingWays(r.Problem, &r.Key), r.Key.Context)
		return candidateOf(r.Problem, best, seconds), nil
	},
}

// weightsOf is the factor with more rows of depth.
func weightsOf(p *backend.Problem) backend.Role {
	if p.N() > max(p.M(), 16) {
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
	case kernels.DecodingTiles(p, weights) == nil, !p.DepthMajor(backend.RoleB - weights), kernels.SumType(p) != abi.F32:
		return errNoKernel
	case !inPieces(backend.RoleA) || !inPieces(backend.RoleB) || key.LooseScalars:
		return gpu.Decline("its factors must be aligned")
	case key.ZeroAlpha:
		return errZeroAlpha
	case FeaturesOf(p)&^decodingFeatures != 0 || !hasTileEpilogue(p, key):
		return errNeedsEpilogue
	}
	return nil
}

func decodingWays(p *backend.Problem, key *gpu.Key) iter.Seq2[kernels.Decoding, cost.Estimate] {
	return func(yield func(kernels.Decoding, cost.Estimate) bool) {
		weights := weightsOf(p)
		for _, tile := range kernels.DecodingTiles(p, weights) {
			d := kernels.Decoding{DecodingTile: tile, Weights: weights, Splits: 1, Prefetch: 16 << 20}
			if _, cols := d.Sides(p); (cols <= 8) != (tile.Cols == 8) {
				continue
			}
			grid := d.Grid(p)
			for ; d.Splits <= min(kernels.MostDecodingSplits, key.MaxCluster, max(4*int64(key.SMs)/(grid.X*grid.Y*grid.Z), 1)); d.Splits *= 2 {
				if !yield(d, cost.Estimate{Family: decodingFamilies[p.Matrix(weights).Type.Bits()], Work: decodingWork(d, p, key)}) {
					return
				}
			}
		}
	}
}

func decodingWork(d kernels.Decoding, p *backend.Problem, key *gpu.Key) cost.Work {
	grid := d.Grid(p)
	blocks := math.Ceil(float64(grid.X*grid.Y*grid.Z) / float64(key.SMs))
	return cost.Work{cost.Launches: 1, cost.Tiles: blocks}
}
