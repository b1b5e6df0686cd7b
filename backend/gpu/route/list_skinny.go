package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

var skinnyRoutes = List{shallow, deep}

func appendSkinnyWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	if FeaturesOf(p)&^skinnyFeatures != 0 || checkSkinnyCard(p, key) != nil {
		return ways
	}
	if isShallow(p) {
		if s := shallowWay(p, key, true); s != nil {
			ways = append(ways, Way{s, shallowEstimate(s, p, key)})
		}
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
