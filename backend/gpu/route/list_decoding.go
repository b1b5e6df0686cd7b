package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

var decodingRoutes, passRoutes = List{decoding, chained}, List{generic}

func appendDecodingWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	if FeaturesOf(p)&^decodingFeatures == 0 && checkSplitDecoding(p, key) == nil {
		way := decodingWay(p, key)
		ways = append(ways, Way{way, decodingEstimate(way, p, key)})
	}
	return append(ways, genericWay(p, key))
}
