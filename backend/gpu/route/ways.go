package route

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// A Kernel is one launch of ours, with its tile and its split of k.
type Kernel interface {
	fmt.Stringer
	Launch(q *driver.Queue, p *backend.Problem, args *backend.Args)
}

// A Way is a kernel, with the work that it has on some problem.
type Way struct {
	Kernel
	cost.Estimate
}

// Ways lists all that our kernels could do with a plain product, fastest first. The cost model is fitted to their times.
func Ways(p *backend.Problem, key *gpu.Key) []Way {
	ways := skinnyWays(p, key)
	if FeaturesOf(p)&^decodingFeatures == 0 && checkSplitDecoding(p, key) == nil {
		way := decodingWay(p, key)
		ways = append(ways, Way{way, decodingEstimate(way, p, key)})
	}
	ways = append(ways, genericWay(p, key))
	if checkRagged(p, key) == nil {
		ways = appendWays(ways, raggedWays(p, key))
	}
	if checkSplit(p, key) == nil {
		ways = appendWays(ways, splitWays(p, key, true))
	}
	if checkWGMMA(p, key) == nil {
		for w := plainWGMMA(p, key); w.TileRows <= w.MostRows; w.TileRows += kernels.ChunkRows {
			ways = append(ways, Way{w, wgmmaEstimate(w, p, key)})
		}
	}
	slices.SortStableFunc(ways, func(a, b Way) int { return cmp.Compare(a.Seconds(key.Context), b.Seconds(key.Context)) })
	return ways
}

func skinnyWays(p *backend.Problem, key *gpu.Key) (ways []Way) {
	if FeaturesOf(p)&^skinnyFeatures != 0 || checkSkinnyCard(p, key) != nil {
		return nil
	}
	if isShallow(p) {
		eachShallowWay(p, key, true, func(w Way) { ways = append(ways, w) })
	}
	if FeaturesOf(p)&^decodingF32.Supports == 0 && checkDecodingF32(p, key) == nil {
		eachDecodingF32Way(p, key, func(d kernels.Decoding, e cost.Estimate) { ways = append(ways, Way{d, e}) })
	}
	if isDeep(p) && checkDeep(p, key) == nil {
		eachDeepWay(p, key, func(d kernels.Deep) {
			if d.Fit() {
				ways = append(ways, Way{&d, deepEstimate(&d, p, key)})
			}
		})
	}
	return ways
}

func appendWays[K Kernel](ways []Way, more iter.Seq2[K, cost.Estimate]) []Way {
	for kernel, estimate := range more {
		ways = append(ways, Way{kernel, estimate})
	}
	return ways
}

// fastest returns a zero K if there is no way.
func fastest[K Kernel](ways iter.Seq2[K, cost.Estimate], c *driver.Context) (best K, least float64) {
	least = math.Inf(1)
	for kernel, estimate := range ways {
		if seconds := estimate.Seconds(c); seconds < least {
			best, least = kernel, seconds
		}
	}
	return best, least
}

func candidateOf(p *backend.Problem, k Kernel, seconds float64) *Candidate {
	return &Candidate{Steps: k, Seconds: seconds, Launch: func(q *driver.Queue, args *backend.Args) { k.Launch(q, p, args) }}
}

func operandBytes(p *backend.Problem) float64 {
	m, n, depth := float64(p.M()), float64(p.N()), float64(p.K())
	return float64(p.Batch) * ((m+n)*depth*float64(p.A.Type.Bits()) + m*n*float64(p.D.Type.Bits())) / 8
}

func maxSplits(key *gpu.Key) int64 {
	if key.MaySplit() {
		return key.MaxCluster
	}
	return 1
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
