package route

import (
	"math"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

var genericFamily = cost.NewFamily("Generic")

// generic is the kernel that runs any call with no scratch memory, and no tensor cores.
var generic = Route{
	Name: "generic", Supports: Known,
	Propose: func(r *Request) (*Candidate, error) {
		way := genericWay(r.Problem, &r.Key)
		c := candidateOf(r.Problem, way.Kernel, margin*way.Seconds(r.Key.Context))
		c.Steps = nil
		return c, nil
	},
}

func genericWay(p *backend.Problem, key *gpu.Key) Way {
	const tile, blocksPerSM = 32, 2
	tiles := math.Ceil(float64(p.M())/tile) * math.Ceil(float64(p.N())/tile) * float64(p.Batch)
	waves := math.Ceil(tiles / float64(blocksPerSM*key.SMs))
	work := cost.Work{cost.Launches: 1, cost.Waves: waves, cost.Stages: waves * math.Ceil(float64(p.K())/tile)}
	return Way{kernels.Generic{}, cost.Estimate{Family: genericFamily, Work: work}}
}
