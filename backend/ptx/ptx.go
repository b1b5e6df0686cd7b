// Package ptx is the GPU backend that needs only the driver: the staged pipeline around our own
// GEMM. An element's bits depend on the device, but not on m, n or the batch.
package ptx

import (
	"errors"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// Backend runs problems in device memory.
type Backend struct{ driver *gpu.Driver }

// New returns the backend.
func New(driver *gpu.Driver) *Backend { return &Backend{driver} }

// Name is "ptx".
func (*Backend) Name() string { return "ptx" }

// Plan accepts every valid problem.
func (b *Backend) Plan(p backend.Problem) (backend.Plan, error) {
	return &plan{b.driver, p, staged.NewPlanner(&p, multiplier{})}, nil
}

type plan struct {
	driver  *gpu.Driver
	problem backend.Problem
	planner *staged.Planner
}

func (p *plan) Run(args *backend.Args) error {
	context, err := p.driver.Enter(args.D.Data)
	if err != nil {
		return err
	}
	defer context.Leave()
	if err := p.planner.Run(staged.Situate(context, &p.problem, args), *args); !errors.Is(err, staged.ErrNoRoute) {
		return err
	}
	return kernels.Fused(context, &p.problem, args)
}

func (p *plan) Route(args *backend.Args) string {
	context, err := p.driver.Enter(args.D.Data)
	if err != nil {
		return err.Error()
	}
	defer context.Leave()
	route := p.planner.Route(staged.Situate(context, &p.problem, args))
	if route == nil {
		return "fused"
	}
	return strings.TrimSuffix(route.Product().(*product).gemm.Name+": "+route.String(), ": ")
}

type multiplier struct{}

func (multiplier) Needs(c *gpu.Context, t abi.DataType) staged.Needs {
	return staged.Needs{Unavailable: kernels.FindGEMM(c, t) == nil, DepthMajor: true}
}

// Prepare accepts what the GEMM's own store can finish.
func (multiplier) Prepare(p *backend.Problem, s staged.Situation) staged.Product {
	const largestDepth = 1 << 29 // the kernels count a row's bytes in 32 bits
	sum, size := kernels.SumType(p), p.D.Type.Bytes(1)
	for _, m := range p.Matrices() {
		if m.Scale != backend.ScaleNone {
			return nil
		}
	}
	switch {
	case p.A.Type != p.B.Type, p.K() > largestDepth, sum != sumOf(p.A.Type), p.D.Type != sum && (p.D.Type != p.A.Type || size != 2):
		return nil
	case s.ReadsC, p.PointerMode != abi.PointerHost, p.AmaxD, s.Alignment(p, backend.RoleD) < size:
		return nil
	case sum == abi.I32 && (!s.UnitAlpha || p.Epilogue != abi.EpilogueNone):
		return nil
	case p.Epilogue != abi.EpilogueNone && (p.Epilogue != abi.EpilogueBias || p.Bias.Type != p.D.Type || s.Alignment(p, backend.RoleBias) < size):
		return nil
	}
	return &product{s.Context, p, kernels.FindGEMM(s.Context, p.A.Type)}
}

func sumOf(factor abi.DataType) abi.DataType {
	switch factor {
	case abi.I8:
		return abi.I32
	case abi.F64:
		return abi.F64
	default:
		return abi.F32
	}
}

type product struct {
	context *gpu.Context
	problem *backend.Problem
	gemm    *kernels.GEMM
}

func (p *product) Run(args *backend.Args) error { return p.gemm.Launch(p.context, p.problem, args) }

func (*product) Fast() bool { return true }
