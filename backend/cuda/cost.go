package cuda

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

func multiplyAdds(p *backend.Problem) float64 {
	return float64(p.M()) * float64(p.N()) * float64(p.K()) * float64(p.Batch)
}

// fusedWins holds where the fused kernel ends before staging's launches would.
func fusedWins(p *backend.Problem) bool { return multiplyAdds(p) <= 1<<21 && p.K() <= 64 }

func stagingWins(p *plan, s *staged.Situation, _ abi.Algo) bool {
	worst := int64(staged.Aligned)
	for role := range p.problem.Matrices() {
		worst = min(worst, s.Alignment(&p.problem, role))
	}
	return worst < staged.Aligned && multiplyAdds(&p.problem) > 5e8 && min(p.problem.M(), p.problem.N(), p.problem.K()) >= 128 && p.planner().Route(*s) != nil
}
