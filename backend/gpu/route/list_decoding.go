package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

var decodingRoutes, passRoutes = List{}, List{generic}

func appendDecodingWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	return append(ways, genericWay(p, key))
}
