package route

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

const wgmmaFeatures = Known &^ (Transform | Empty | TiledOrders | Planar | FillMode)

// wgmma is Hopper's GEMM on the operands as they are, with the whole epilogue.
var wgmma = Route{
	Name:         "wgmma",
	Supports:     wgmmaFeatures,
	Contests:     func(p *backend.Problem, key *gpu.Key) bool { return isSlowGradient(p) || IsSlowForNVIDIA(p, key) },
	BeatsAligned: true,
	Propose:      proposeWGMMA,
}

func isSlowGradient(p *backend.Problem) bool { return p.Epilogue.SumsD() || p.Epilogue.DReLU() }

// The model is least sure of a depth so brief that both factors are copied at their ends, where the copiers take more care.
const wgmmaMargin, briefCopiedDepth = 1.25, 128

// proposeWGMMA lets no other route's bits turn on the memory at hand. It contests without regard to that, and only then
// asks whether it would be faster on aligned copies, which give the same bits.
func proposeWGMMA(r *Request) (*Candidate, error) {
	p, key := r.Problem, &r.Key
	if r.Best != nil && r.Best.Aligned && !isSlowGradient(p) {
		return nil, errNoContest
	}
	if err := checkWGMMA(p, key); err != nil {
		return nil, err
	}
	how, seconds := bestWGMMA(p, key)
	offer := wgmmaMargin * seconds
	if how.Mapped == [2]bool{} && p.K() <= briefCopiedDepth {
		offer = margin * seconds
	}
	if r.Best != nil && r.Best.PeerSeconds > 0 {
		offer -= vendorGradientSeconds(p, key)
	}
	realigns := !how.MapsBoth() && seconds > leastStagedSeconds && r.plan.features&^stagedFeatures == 0
	if r.Vendor != nil && r.Best != nil && offer >= r.Best.Seconds && (!realigns || !winsRealigned(r, seconds)) {
		return nil, errSlower
	}
	c := wgmmaCandidate(p, how, offer)
	c.Binding = r.Vendor == nil || p.A.Type != abi.I8 // whose sums are exact on any route
	if realigns {
		if copied, err := proposeStaged(&Request{Problem: p, Key: *key}, realigning{of: p}); err == nil && copied.Seconds < margin*seconds {
			c.Steps, c.Scratch, c.Launch = copied.Steps, copied.Scratch, copied.Launch
			c.Seconds = min(offer, wgmmaMargin/margin*copied.Seconds)
		}
	}
	return c, nil
}

// winsRealigned reports whether aligned copies would win, given the whole pool. The time in place then needs no margin.
// Only a deep and long product gains enough from them.
func winsRealigned(r *Request, inPlace float64) bool {
	const leastDepth, leastSeconds = 1024, 60e-6
	if r.Problem.K() < leastDepth || inPlace < leastSeconds || inPlace >= r.Best.Seconds {
		return false
	}
	roomy := Request{Problem: r.Problem, Key: r.Key}
	roomy.Key.Workspace, roomy.Key.Pool = 0, r.Key.ScratchLimit()
	copied, err := proposeStaged(&roomy, realigning{of: r.Problem})
	return err == nil && copied.Seconds < r.Best.Seconds
}

func wgmmaCandidate(p *backend.Problem, how kernels.WGMMA, seconds float64) *Candidate {
	c := candidateOf(p, how, seconds)
	c.Scratch = how.Scratch(p)
	return c
}

// realigning is our GEMM in a pipeline that leaves it the whole of a problem.
type realigning struct {
	ownMultiplier
	of *backend.Problem
}

func (m realigning) Prepare(core *backend.Problem, key *gpu.Key) (staged.Product, error) {
	if p := m.of; core.Epilogue != p.Epilogue || core.D.Type != p.D.Type || core.D.LD != p.D.LD || core.A.Type.Bits() != p.A.Type.Bits() {
		return nil, errEpilogue
	}
	return m.ownMultiplier.Prepare(core, key)
}

const errEpilogue = gpu.Decline("its epilogue cannot do that")

// checkWGMMA must not turn on m, n or the batch, short of sizes that no card can hold.
func checkWGMMA(p *backend.Problem, key *gpu.Key) error {
	switch {
	case key.Capability != 90:
		return errNeedsHopper
	case kernels.WGMMAKernelFor(p, false) == nil, p.Compute.IsPedantic() && p.A.Type != abi.I8, p.Compute.Accumulator() == abi.F64:
		return errNoKernel
	case p.A.Type.Bits() == 8 && !isTN(p):
		return gpu.Decline("its 8-bit factors must be depth-major")
	case !wgmmaEpilogueHolds(p, key):
		return errEpilogue
	case !kernels.WGMMAFits(p):
		return errTooLarge
	case key.ZeroAlpha:
		return errZeroAlpha
	case key.LooseScalars, !alignedToElements(p, key):
		return gpu.ErrSplitElement
	case kernels.WGMMA{}.Scratch(p) > max(key.Pool, int64(key.Workspace)):
		return gpu.Decline("there is no memory for the parts of the bias gradient")
	}
	return nil
}

const errNeedsHopper = gpu.Decline("it needs Hopper")

// alignedToElements holds for arrays of pointers too.
func alignedToElements(p *backend.Problem, key *gpu.Key) bool {
	for role := backend.RoleA; role <= backend.RoleAux; role++ {
		m := p.Matrix(role)
		if size := int64(key.Align[role]); p.Uses(role) && (size < m.Type.Bytes(1) || m.Batch != abi.BatchStrided && size < 8) {
			return false
		}
	}
	return true
}

func wgmmaEpilogueHolds(p *backend.Problem, key *gpu.Key) bool {
	staged := func(t abi.DataType) bool { return t == abi.F32 || t.Bits() == 16 || t.Bits() == 8 }
	e := p.Epilogue
	if p.D.Type == abi.I32 {
		return p.ScaleType == abi.I32 && key.UnitAlpha && !key.ReadsC && e == abi.EpilogueNone
	}
	switch {
	case p.ScaleType != abi.F32 && (p.ScaleType != abi.F16 || p.PointerMode != abi.PointerHost), !staged(p.D.Type), p.OutScale != backend.ScaleNone:
		return false
	case key.ReadsC && (!staged(p.C.Type) || p.C.Order != p.D.Order || !p.C.Scale.IsUniform() || p.PointerMode == abi.PointerVectors):
		return false
	case p.D.Order == abi.OrderRow && (e.HasAux() || p.PointerMode.AlphaIsVector()):
		return false
	}
	return (!e.HasBias() || p.Bias.Type == abi.F32 || p.Bias.Type.Bits() == 16) && (!e.HasAux() || e.AuxIsMask() || staged(p.Aux.Type))
}
