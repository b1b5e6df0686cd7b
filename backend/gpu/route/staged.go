package route

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

const stagedFeatures = Known &^ (Transform | Empty | Grouped)

// What the steps around the GEMM cost.
const (
	kernelSeconds              = 3e-6       // on the device
	launchSeconds, callSeconds = 6e-6, 4e-6 // on the host
	copyBandwidth              = 0.75       // a share of the memory's peak
	slowElementCycles          = 0.7        // of one SM, in the general pack or the epilogue
)

// errZeroAlpha is the reason of every route whose GEMM would let a NaN in A or B through.
const errZeroAlpha = gpu.Decline("alpha is 0")

// stagedAroundVendor packs the operands for NVIDIA's fast kernels.
var stagedAroundVendor = Route{
	Name: "staged", Supports: stagedFeatures, UsesVendor: true, Contests: contestsStaged,
	Propose: func(r *Request) (*Candidate, error) { return proposeStaged(r, r.Vendor) },
}

// stagedAroundOwn does the same for our GEMM, where that cannot take the call as it is.
var stagedAroundOwn = Route{
	Name: "staged", Supports: stagedFeatures, Contests: contestsStaged,
	Propose: func(r *Request) (*Candidate, error) {
		if r.Best != nil && r.Key.Capability != 90 {
			return nil, gpu.Decline("our GEMM's speed is known only on Hopper")
		}
		return proposeStaged(r, ownMultiplier{})
	},
}

// contestsStaged leaves alone what the wgmma GEMM could run in place, or its bits would turn on the memory at hand. Integer sums are exact.
func contestsStaged(p *backend.Problem, key *gpu.Key) bool {
	return IsSlowForNVIDIA(p, key) && (p.A.Type == abi.I8 || checkWGMMA(p, key) != nil)
}

const leastStagedSeconds = margin * (callSeconds + launchSeconds)

// mostBindingChunks keeps ptx from launching for minutes to save its bits, when it has next to no memory.
const mostBindingChunks = 4096

func proposeStaged(r *Request, multiplier staged.Multiplier) (*Candidate, error) {
	switch {
	case r.Key.ZeroAlpha:
		return nil, errZeroAlpha
	case r.Vendor != nil && r.Best != nil && r.Best.Seconds < leastStagedSeconds:
		return nil, gpu.Decline("its launches alone would take longer")
	}
	pipeline, err := staged.Plan(*r.Problem, r.Key, multiplier)
	if err != nil {
		return nil, err
	}
	w, on := pipeline.Work(), r.Key.Partition
	device := w.Chunks*pipeline.Product().Seconds(on) + (w.Launches-w.Chunks)*kernelSeconds +
		w.CopiedBytes/(copyBandwidth*on.Bandwidth) + w.SlowElements*slowElementCycles/(float64(on.SMs)*on.Clock)
	return &Candidate{
		Steps: pipeline, Seconds: margin * max(device, callSeconds+w.Launches*launchSeconds), Binding: r.Vendor == nil && w.Chunks <= mostBindingChunks,
		Scratch: pipeline.Scratch(), Launch: pipeline.Launch,
	}, nil
}
