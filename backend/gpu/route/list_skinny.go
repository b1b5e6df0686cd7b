package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

var skinnyRoutes = List{}

func appendSkinnyWays(ways []Way, _ *backend.Problem, _ *gpu.Key) []Way { return ways }
