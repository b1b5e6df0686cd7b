package cuda

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// Needs says what NVIDIA's fast kernels want, in the middle of the staged pipeline.
func (*direct) Needs(c *driver.Context, t abi.DataType, _ abi.ComputeType) staged.Needs {
	return staged.Needs{Unavailable: t == abi.BF16 && c.Capability < 80, DepthMajor: t.Bits() <= 8, AllAligned: true}
}

// Prepare finds a sound algo for a core problem.
func (d *direct) Prepare(p *backend.Problem, key *gpu.Key) (staged.Product, error) {
	core, relevant := newDirect(d.vendor, p), *key
	relevant.LooseScalars = key.LooseScalars && (p.PointerMode != abi.PointerHost || hasScales(p))
	if err := core.admit(key.Context).err; err != nil {
		return nil, err
	}
	if err := checkAddresses(p, &relevant); err != nil {
		return nil, err
	}
	s := core.ownStandard(key)
	s.forbidden |= abi.ReduceInPlace | abi.ReduceInOutputType // staging never lowers the precision
	_, sound, err := core.best(key, s)
	return product{core, sound}, err
}

func hasScales(p *backend.Problem) bool { return route.FeaturesOf(p)&(route.Scales|route.Amax) != 0 }

type product struct {
	direct *direct
	algo   *algo
}

func (p product) Launch(q *driver.Queue, args *backend.Args) { p.direct.launch(q, args, &p.algo.Algo) }

func (p product) Scratch() int64 { return int64(p.algo.Workspace) }

func (p product) Seconds(on driver.Partition) float64 {
	kernel := p.algo.kernel(p.direct.problem)
	kernel.Alignment = gpu.Aligned
	return kernel.Seconds(on, p.direct.problem)
}

func (product) String() string { return "NVIDIA's GEMM" }
