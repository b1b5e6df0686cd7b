package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

var decodingRoutes, passRoutes = List{decoding}, List{generic}

func appendDecodingWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	if checkDecoding(p, key) == nil {
		ways = appendWays(ways, decodingWays(p, key))
	}
	return append(ways, genericWay(p, key))
}
