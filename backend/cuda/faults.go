package cuda

import (
	"math"
	"math/bits"
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// A Fault is a way in which some releases of NVIDIA's library give a wrong result, or crash, on a call
// that they accept. An id is that of NVIDIA's release notes, or a name if they have none.
type Fault struct {
	ID, When string

	// It is in the versions from since, and before until. 0 leaves either open. Patches to older
	// lines are not counted, so a patched library is avoided a little more than it need be.
	since, until uint64
	// The capabilities that it is seen on, both included. 0 leaves either open.
	oldest, newest int
	onlyUnderMPS   bool
	// problem and algo say which calls meet it. Nil means all.
	problem func(p *backend.Problem) bool
	algo    func(p *backend.Problem, a *algoConfig) bool
}

// nvjet is the id of NVIDIA's kernels for Hopper and later.
const nvjet = 66

func isNvjet(_ *backend.Problem, a *algoConfig) bool { return a.id == nvjet }

func isFP4(p *backend.Problem) bool { return p.A.Type == abi.E2M1 }

var faults = []Fault{
	{
		ID: "6580689", When: "split-K drops the last terms, if the split does not divide k and each part is a whole number of stages",
		since: 120603, until: 130800, oldest: 90, newest: 119,
		algo: func(p *backend.Problem, a *algoConfig) bool {
			return a.id == nvjet && dropsTerms(p.K(), a.splits, abi.StageDepth(a.stages))
		},
	},
	{
		ID: "CUB-9572", When: "a leading dimension is 2 GiB or more",
		since: 120603, until: 130300, oldest: 90, newest: 119, problem: hasLongLD, algo: isNvjet,
	},
	{
		ID: "far-split", When: "an older kernel has a leading dimension of 2 GiB or more, or algo 11 splits a factor of 2³¹ elements",
		problem: func(p *backend.Problem) bool { return hasLongLD(p) || max(p.A.Extent(), p.B.Extent()) > math.MaxInt32 },
		algo: func(p *backend.Problem, a *algoConfig) bool {
			return a.id != nvjet && hasLongLD(p) || a.id == 11 && a.isSplit()
		},
	},
	{
		ID: "sm-target-1", When: "the heuristic divides by zero for a tensor-core product whose SM-count target is 1", oldest: 90,
		problem: func(p *backend.Problem) bool { return p.Hints.SMCount == 1 && route.UsesTensorCores(p) },
	},
	{
		ID: "6862950", When: "a cluster has 4 blocks or more, under MPS with less than all the SMs",
		since: 120603, oldest: 90, newest: 90, onlyUnderMPS: true,
		algo: func(_ *backend.Problem, a *algoConfig) bool { return a.id == nvjet && !a.fitsCluster(3) },
	},
	{
		ID: "5845724", When: "C is broadcast with an ld of 0", until: 130300,
		problem: func(p *backend.Problem) bool { return p.C.LD == 0 && !p.Grouped() },
	},
	{
		ID: "CUB-9942", When: "A and B are not f32, C and D are, and the compute type is FAST or EMULATED", until: 130600,
		problem: func(p *backend.Problem) bool {
			documented := p.Compute == abi.Compute32F || p.Compute == abi.Compute32FPedantic
			return p.D.Type.Real() == abi.F32 && p.A.Type.Real() != abi.F32 && p.Compute.Accumulator() == abi.F32 && !documented
		},
	},
	{
		ID: "CUB-8874", When: "int8 goes into int32, in row or column order", until: 130002,
		problem: func(p *backend.Problem) bool {
			return p.A.Type == abi.I8 && p.D.Type == abi.I32 && !p.A.Order.IsTiled()
		},
	},
	{
		ID: "5104822", When: "m or n is 1, with a bias", until: 120804,
		problem: func(p *backend.Problem) bool { return min(p.M(), p.N()) == 1 && p.Epilogue.AddsBias() },
	},
	{
		ID: "4910924", When: "BGRADA or BGRADB has a D in row order", until: 120803,
		problem: func(p *backend.Problem) bool {
			return p.Epilogue.WritesBias() && !p.Epilogue.SumsD() && p.D.Order == abi.OrderRow
		},
	},
	{
		ID: "4751576", When: "int8 goes into int8 with f32 scales, and k is split", until: 120603,
		problem: func(p *backend.Problem) bool {
			return p.A.Type == abi.I8 && p.D.Type == abi.I8 && p.ScaleType == abi.F32
		},
		algo: func(_ *backend.Problem, a *algoConfig) bool { return a.isSplit() },
	},
	{
		ID: "4941052", When: "FP8 asks for the amax of D", until: 120604, oldest: 90, newest: 90,
		problem: func(p *backend.Problem) bool { return p.AmaxD }, algo: isNvjet,
	},
	{
		ID: "CUB-7596", When: "FP8 asks for the amax of aux", until: 120604, oldest: 90, newest: 90,
		problem: func(p *backend.Problem) bool { return p.AmaxAux }, algo: isNvjet,
	},
	{
		ID: "6681084", When: "a grouped batch has alpha and beta on the host", since: 130400, until: 130800, oldest: 90, newest: 90,
		problem: func(p *backend.Problem) bool { return p.Grouped() && p.PointerMode == abi.PointerHost },
	},
	{
		ID: "CUB-9529", When: "a group has k = 0, which only the device knows", since: 130200, until: 130300, oldest: 100, newest: 119,
		problem: (*backend.Problem).Grouped,
	},
	{
		ID: "6798616", When: "a batch is grouped", since: 130700, until: 130801, oldest: 100, newest: 129,
		problem: (*backend.Problem).Grouped,
	},
	{
		ID: "CUB-10066", When: "int8 with an int32 scale type has an epilogue", until: 130600, oldest: 100, newest: 109,
		problem: func(p *backend.Problem) bool { return p.ScaleType == abi.I32 && p.Epilogue != abi.EpilogueNone },
	},
	{
		ID: "CUB-9577", When: "NVFP4 has an m that is not a multiple of 64", until: 130300, oldest: 103, newest: 103,
		problem: func(p *backend.Problem) bool {
			return isFP4(p) && (p.M()%64 != 0 || p.D.Order == abi.OrderRow && p.N()%64 != 0)
		},
	},
	{
		ID: "6059292", When: "NVFP4 has an NVFP4 output and a tensor scale", since: 130400, until: 130401, oldest: 100, newest: 119,
		problem: func(p *backend.Problem) bool { return p.D.Type == abi.E2M1 && p.D.Scale != backend.ScaleNone }, algo: isNvjet,
	},
	{
		ID: "CUB-10573", When: "NVFP4 runs in stages of 768", since: 130501, until: 130800, oldest: 103, newest: 107, problem: isFP4,
		algo: func(_ *backend.Problem, a *algoConfig) bool { return a.id == nvjet && abi.StageDepth(a.stages) == 768 },
	},
	{
		ID: "CUB-10445", When: "a matrix by a vector has over 3,145,680 outputs", since: 130600, until: 130601, oldest: 120, newest: 121,
		problem: func(p *backend.Problem) bool { return min(p.M(), p.N()) == 1 && max(p.M(), p.N()) > 3145680 },
	},
	{
		ID: "5720478", When: "emulated complex f64 has 2mn + m over 2³² − 1", since: 130100, until: 130300,
		problem: func(p *backend.Problem) bool {
			return p.Compute == abi.ComputeEmulated64F && p.D.Type.IsComplex() && float64(p.M())*float64(2*p.N()+1) > math.MaxUint32
		},
	},
}

// dropsTerms takes a stage of unknown depth to be the shallowest there is.
func dropsTerms(k, splits, stageDepth int64) bool {
	return splits > 1 && k%splits != 0 && k/splits%max(stageDepth, 8) == 0
}

func hasLongLD(p *backend.Problem) bool {
	for _, m := range p.Matrices() {
		if m.Type.Bytes(m.LD) > math.MaxInt32 {
			return true
		}
	}
	return false
}

func (f *Fault) isIn(version uint64, c *driver.Context) bool {
	return version >= f.since && (f.until == 0 || version < f.until) &&
		c.Capability >= f.oldest && (f.newest == 0 || c.Capability <= f.newest) && (!f.onlyUnderMPS || c.PartOfMPS)
}

// Faults returns those that this library has on this card.
func (v *Vendor) Faults(c *driver.Context) []Fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !f.isIn(v.version, c) })
}

// A faultSet has a bit for each row of the table.
type faultSet uint64

// faultsFor returns those that some algo may meet in this problem.
func (v *Vendor) faultsFor(c *driver.Context, p *backend.Problem) (set faultSet) {
	for i := range faults {
		if f := &faults[i]; p.Kind == backend.Matmul && f.isIn(v.version, c) && (f.problem == nil || f.problem(p)) {
			set |= 1 << i
		}
	}
	return set
}

func (s faultSet) first() *Fault { return &faults[bits.TrailingZeros64(uint64(s))] }

// metBy returns the id of a fault that the algo meets or, with no algo, that every algo does. It is empty if there is none.
func (s faultSet) metBy(p *backend.Problem, algo *algoConfig) string {
	for ; s != 0; s &= s - 1 {
		if f := s.first(); f.algo == nil || algo != nil && f.algo(p, algo) {
			return f.ID
		}
	}
	return ""
}

// someAlgoIsFaulty spares most calls NVIDIA's heuristic, which takes over 100 µs on a new aligned shape. It tries
// the splits of an nvjet kernel with the largest cluster and the shallowest stage that it has for the type.
func (s faultSet) someAlgoIsFaulty(c *driver.Context, p *backend.Problem) bool {
	const shortestPart, stages32, stages64 = 256, 34, 35 // on Hopper, no part that the heuristic makes is under 1280
	suspect := algoConfig{id: nvjet, stages: stages64}
	if p.A.Type.Bits() > 16 {
		suspect.stages = stages32
	}
	most := int64(1)
	if route.UsesTensorCores(p) {
		most = min(p.K()/shortestPart, int64(4*c.SMs))
	}
	for ; s != 0; s &= s - 1 {
		f := s.first()
		if f.problem != nil {
			return true
		}
		for suspect.splits = max(most, 1); suspect.splits > 0; suspect.splits-- {
			if f.algo(p, &suspect) {
				return true
			}
		}
	}
	return false
}
