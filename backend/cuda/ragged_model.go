package cuda

import (
	"math"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// What a block of the ragged GEMM costs, in cycles, fitted on Hopper. An SM's blocks take turns at
// its work, and sit through their waits together.
const (
	workPerByte, workPerShiftedByte, workPerRun, workPerMultiplyAdd       = 0.0135, 0.0229, 1.57, 0.000718
	workPerBlock, workPerOutput, workPerScatteredOutput, workPerSharedSum = 410, 0.465, 0.973, 0.159

	waitPerBlock, waitPerStage, waitPerCluster, waitPerSplit = 902, 546, 1210, 136
)

const (
	raggedStartSeconds = 1.67e-6
	raggedBandwidth    = 0.74 // a share of the memory's peak
	clusteredShare     = 0.9  // of the SMs, since a cluster must fit in one group of them
)

func raggedTakes(p *backend.Problem, s *staged.Situation) bool {
	return kernels.RaggedTakes(s.Context, p) && trustedWith(p, s)
}

// bestRagged returns an infinite time for a call that the ragged GEMM cannot take.
func bestRagged(p *backend.Problem, s *staged.Situation) (best kernels.Ragged, least float64) {
	least = math.Inf(1)
	if !raggedTakes(p, s) {
		return best, least
	}
	for r := range kernels.RaggedChoices(p) {
		if seconds := raggedSeconds(r, p, s); seconds < least {
			best, least = r, seconds
		}
	}
	return best, least
}

func raggedSeconds(r kernels.Ragged, p *backend.Problem, s *staged.Situation) float64 {
	c, depth, splits, stages := s.Context, float64(r.Depth), float64(r.Splits), float64(r.Stages(p))
	stageWork := float64(r.Rows*r.Cols) * depth * workPerMultiplyAdd
	for role, side := range r.Sides() {
		used := float64(min(side, [...]int64{p.M(), p.N()}[role]))
		runs := depth
		if p.DepthMajor(backend.Role(role)) {
			runs = used
		}
		stageWork += 2*depth*used*workPerByte + runs*workPerRun
		if s.Alignment(p, backend.Role(role)) < staged.Aligned {
			stageWork += 2 * depth * float64(side) * workPerShiftedByte
		}
	}
	down, across, _ := p.D.Steps()
	cols := p.N()
	if r.Swapped {
		down, cols = across, p.M()
	}
	outputWork := (workPerOutput + workPerScatteredOutput*float64(min(down-1, 16))/16) / splits
	wait, sms := waitPerBlock+stages*waitPerStage, float64(c.SMs)
	if r.Splits > 1 {
		outputWork, wait = outputWork+workPerSharedSum, wait+waitPerCluster+splits*waitPerSplit
	}
	if r.Splits > 2 {
		sms *= clusteredShare
	}
	grid := r.Grid(p)
	blocks := math.Ceil(float64(grid[0]*grid[1]*grid[2]) / sms) // on the busiest SM
	cycles := blocks*(workPerBlock+stages*stageWork+float64(r.Rows*min(r.Cols, cols))*outputWork) + math.Ceil(blocks/float64(r.PerSM))*wait
	busy, memory := cycles/c.Clock, uncachedBytes(p)/(raggedBandwidth*c.Bandwidth)
	return raggedStartSeconds + math.Sqrt(math.Hypot(busy*busy, memory*memory)) // a little more than the longer
}

// uncachedBytes takes operands of up to 10 MB to be in the L2 cache, and those over 30 MB to be out of it.
func uncachedBytes(p *backend.Problem) float64 {
	bytes := operandBytes(p)
	return bytes * min(max((bytes-10e6)/20e6, 0), 1)
}
