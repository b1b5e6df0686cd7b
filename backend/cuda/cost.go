package cuda

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

func multiplyAdds(p *backend.Problem) float64 {
	return float64(p.M()) * float64(p.N()) * float64(p.K()) * float64(p.Batch)
}

// fusedWins holds where the fused kernel ends before staging's launches would.
func fusedWins(p *backend.Problem) bool { return multiplyAdds(p) <= 1<<21 && p.K() <= 64 }

func cheapest(p *plan, s *staged.Situation, c choice) *staged.Planner {
	worst := int64(staged.Aligned)
	for role := range p.problem.Matrices() {
		worst = min(worst, s.Alignment(&p.problem, role))
	}
	if c.direct && !(worst < staged.Aligned && multiplyAdds(&p.problem) > 5e8 && min(p.problem.M(), p.problem.N(), p.problem.K()) >= 128) && (p.problem.N()%8 == 0 || p.problem.N() < 50000) || !c.direct && fusedWins(&p.problem) {
		return nil
	}
	if r := p.aroundOurs().Route(*s); r != nil && s.Context.Capability == 90 && r.Work().Launches == 1 && p.problem.A.Type.Bits() == 16 {
		return p.aroundOurs()
	}
	if p.aroundNVIDIA().Route(*s) != nil {
		return p.aroundNVIDIA()
	}
	return nil
}
