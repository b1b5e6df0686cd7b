package route

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

const skinnyFeatures = Hints | Pedantic | PointerArrays | UnusualSteps | DeviceScalars

// checkSkinny accepts what the shallow and the deep GEMM can do. It must not turn on m, n or the batch.
func checkSkinny(p *backend.Problem, key *gpu.Key) error {
	switch narrow := p.A.Type.Bits() == 16; {
	case p.A.Type != p.B.Type, kernels.ShallowLoops[p.A.Type] == nil, kernels.SumType(p) != sumOf(p.A.Type), p.FinishType() == abi.F64 && p.A.Type.Bits() == 32,
		p.D.Type != sumOf(p.A.Type) && (!narrow || p.D.Type != p.A.Type):
		return errNoKernel
	case key.ZeroAlpha:
		return errZeroAlpha
	case !isPlain(p, key, kernels.Loop{Core: p.A.Type}):
		return errNeedsEpilogue
	}
	for role, m := range p.Matrices() {
		if m.Batch != abi.BatchStrided && key.Align[role] < 8 {
			return gpu.ErrSplitElement
		}
	}
	return nil
}

const errNotSkinny = gpu.Decline("the shape is not one of its own")

// checkSkinnyCard leaves out the other cards, where nothing has been measured.
func checkSkinnyCard(p *backend.Problem, key *gpu.Key) error {
	if key.Capability != 90 {
		return errNeedsHopper
	}
	return checkSkinny(p, key)
}

// mayUseTensorCores holds where they are allowed and fast. They multiply f32 as f64, which the H20 is slow at.
func mayUseTensorCores(p *backend.Problem, key *gpu.Key) bool {
	return !p.Compute.IsPedantic() && (p.A.Type.Bits() == 16 || winsOn(key.Context))
}

func ceilDiv(x, y int64) float64 { return float64(backend.CeilDiv(x, y)) }

// skinnyCandidate binds under ptx, whose other routes would bind in its place.
func skinnyCandidate(r *Request, k Kernel, e *cost.Estimate, margin float64) *Candidate {
	c := candidateOf(r.Problem, k, margin*e.Seconds(r.Key.Context)+skinnyHandicap)
	if min(r.Problem.M(), r.Problem.N()) == 1 {
		c.Seconds *= vectorMargin
	}
	c.Binding = r.Vendor == nil
	return c
}
