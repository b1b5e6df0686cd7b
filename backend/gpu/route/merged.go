package route

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// merged runs a batch that shares A or B as one product, on whichever route is best for that.
var merged = Route{
	Name:         "merged",
	Supports:     Scales | Amax | DeviceScalars | Pedantic | Hints,
	BeatsAligned: true,
	Contests: func(p *backend.Problem, _ *gpu.Key) bool {
		const fillsTiles = 128
		return p.Batch > 1 && (p.A.Stride == 0 && p.N() < fillsTiles || p.B.Stride == 0 && p.M() < fillsTiles)
	},
	Propose: proposeMerged,
}

func proposeMerged(r *Request) (*Candidate, error) {
	const fewVectors, mergedMargin = 16, 1.2
	p := r.Problem
	if p.Batch == 1 || p.A.Stride != 0 && p.B.Stride != 0 {
		return nil, errNothingShared
	}
	whole, ok := p.Merged()
	if !ok || r.Vendor == nil && whole.D.Order != p.D.Order { // a kernel may sum a D in row order in another way
		return nil, errNothingShared
	}
	inner := Request{Key: r.Key}
	inner.Key.Algo = abi.Algo{}
	inner.Key.Forbidden |= abi.ReduceInPlace | abi.ReduceInOutputType // NVIDIA's batches round only once

	// NVIDIA sums a few vectors pairwise, in full precision whatever the compute type allows. Its GEMMs have more error.
	if r.Vendor != nil && r.Best != nil && min(p.M(), p.N()) <= fewVectors && p.D.Type.Bits() >= 32 && !p.D.Type.IsInteger() {
		if inner.Best = (&Candidate{Seconds: r.Best.Seconds, PeerSeconds: r.Best.Seconds}); p.A.Type.Real() == abi.F32 && !p.Compute.IsPedantic() {
			whole.Compute = abi.Compute32F
		}
	}
	bound := inner.Best
	c := r.plan.routes.NewPlan(r.plan.driver, whole, r.plan.vendorFor).ask(inner)
	switch {
	case c.failure != nil:
		return nil, c.failure
	case c.Candidate == bound:
		return nil, errSlower
	}
	return &Candidate{Steps: mergedSteps{c}, Seconds: mergedMargin * c.Seconds, Binding: r.Vendor == nil, Scratch: c.Scratch, Launch: c.Launch}, nil
}

const errNothingShared = gpu.Decline("it is not a batch that can be laid out as one product")

type mergedSteps struct{ *choice }

func (m mergedSteps) String() string { return fmt.Sprintf("one product (%s)", m.Route()) }
