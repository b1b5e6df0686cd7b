package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

var gemmRoutes = List{split, ragged, wgmma}

func appendGEMMWays(ways []Way, p *backend.Problem, key *gpu.Key) []Way {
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
	return ways
}
