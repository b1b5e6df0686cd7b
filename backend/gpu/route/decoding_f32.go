package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// decodingF32 is the decoding GEMM on aligned f32 weights. It starts and ends sooner than the deep GEMM.
var decodingF32 = Route{
	Name: "decoding_f32", Supports: decodingFeatures &^ Scales,
	Contests: func(p *backend.Problem, _ *gpu.Key) bool { return decodesF32(p) },
	Propose: func(r *Request) (*Candidate, error) {
		p, key := r.Problem, &r.Key
		if r.Vendor == nil {
			return nil, errOtherBits
		}
		if err := checkDecodingF32(p, key); err != nil {
			return nil, err
		}
		var best Way
		least := math.Inf(1)
		eachDecodingF32Way(p, key, func(d kernels.Decoding, e cost.Estimate) {
			if seconds := e.Seconds(key.Context); seconds < least {
				best, least = Way{d, e}, seconds
			}
		})
		return skinnyCandidate(r, best.Kernel, &best.Estimate, deepMargin), nil
	},
}

// These are by whether the weights are in rows of depth.
var decodingF32Families = [2]*cost.Family{cost.NewFamily("DecodingF32N"), cost.NewFamily("DecodingF32T")}

func decodesF32(p *backend.Problem) bool {
	const mostColumns, leastRows, leastDepth = 16, 16, 128
	return p.A.Type == abi.F32 && p.B.Type == abi.F32 && min(p.M(), p.N()) <= mostColumns && max(p.M(), p.N()) >= leastRows && p.K() >= leastDepth
}

func checkDecodingF32(p *backend.Problem, key *gpu.Key) error {
	switch {
	case !decodesF32(p):
		return errNotSkinny
	case p.D.Type != abi.F32 || !mayUseTensorCores(p, key):
		return errNoKernel
	case !key.MaySplit():
		return errSplitsK
	}
	return checkDecoding(p, key, kernels.DecodingF32Tiles)
}

// eachDecodingF32Way has each height of tile that needs one wave, and the tallest, with one block or two for an SM.
func eachDecodingF32Way(p *backend.Problem, key *gpu.Key, visit func(kernels.Decoding, cost.Estimate)) {
	const leastShare = 128
	weights, sms := weightsOf(p), int64(key.SMs)
	tiles, most := &kernels.DecodingF32Tiles(p, weights)[(min(p.M(), p.N())-1)/8], min(kernels.MostDecodingSplits, key.MaxCluster, p.K()/leastShare)
	for i := range tiles {
		d := kernels.Decoding{DecodingTile: &tiles[i], Weights: weights, Splits: 1}
		blocks, last := d.Grid(p).X*p.Batch, int64(0)
		for _, room := range [...]int64{sms * 12 / 13, sms * 16 / 9} {
			if d.Splits = max(min(room/blocks, most), 1); d.Splits == 1 && room > sms && blocks <= sms {
				d.Splits = min(2, most)
			}
			if d.Splits != last && (blocks <= 2*sms || i == len(tiles)-1) {
				e := decodingEstimate(d, p, key)
				e.Family, last = decodingF32Families[int(oneIf(p.DepthMajor(weights)))], d.Splits
				e.Work[cost.Tiles], e.Work[cost.Splits] = math.Ceil(float64(blocks*d.Splits)/float64(sms)), float64(d.Splits-1)
				e.Work[cost.UnalignedBytes], e.Work[cost.Depth] = e.Work[cost.Tiles]*float64(d.Depth(p)*(d.Rows+d.Cols)), float64(d.Depth(p))
				visit(d, e)
			}
		}
		if blocks*most <= sms/2 {
			return
		}
	}
}
