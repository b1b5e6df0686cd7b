package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

var gemmRoutes = List{split, ragged}

func appendGEMMWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
	if checkRagged(p, key) == nil {
		ways = appendWays(ways, raggedWays(p, key))
	}
	if checkSplit(p, key) == nil {
		ways = appendWays(ways, splitWays(p, key, true))
	}
	if isTN(p) && min(key.Alignment(p, backend.RoleA), key.Alignment(p, backend.RoleB)) >= gpu.Aligned && checkOwn(p, key) == nil {
		ways = appendWays(ways, ownWays(p, key))
	}
	return ways
}
