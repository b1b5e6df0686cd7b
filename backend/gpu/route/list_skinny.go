package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

var skinnyRoutes = List{shallow, deep, decodingF32}

func appendSkinnyWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	if FeaturesOf(p)&^skinnyFeatures != 0 || checkSkinnyCard(p, key) != nil {
		return ways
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
