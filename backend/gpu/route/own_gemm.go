package route

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// ownMultiplier puts our own GEMM in the middle of the staged pipeline.
type ownMultiplier struct{}

func (ownMultiplier) Needs(c *driver.Context, t abi.DataType, compute abi.ComputeType) staged.Needs {
	if isWGMMAType(c, t, compute) {
		return staged.Needs{DepthMajor: t.Bits() == 8}
	}
	hasLoop := kernels.Portables[kernels.Loop{Core: t}] != nil || kernels.Portables[kernels.Loop{TensorCores: true, Core: t}] != nil
	return staged.Needs{Unavailable: !hasLoop}
}

func isWGMMAType(c *driver.Context, t abi.DataType, compute abi.ComputeType) bool {
	return c.Capability == 90 && (t == abi.I8 || !compute.IsPedantic() && (t == abi.BF16 || t == abi.F16 || t == abi.E4M3 || t == abi.E5M2))
}

const errNeedsEpilogue = gpu.Decline("our GEMM cannot store that result")

func (ownMultiplier) Prepare(p *backend.Problem, key *gpu.Key) (staged.Product, error) {
	if isWGMMAType(key.Context, p.A.Type, p.Compute) {
		if err := checkWGMMA(p, key); err != nil {
			return nil, err
		}
		how, seconds := bestWGMMA(p, key)
		return &ownProduct{how, p, how.Scratch(p), seconds}, nil
	}
	if err := checkOwn(p, key); err != nil {
		return nil, err
	}
	gemm, seconds, err := bestPortable(p, key)
	return &ownProduct{gemm, p, 0, seconds}, err
}

// checkOwn accepts what the GEMM's own epilogue can do.
func checkOwn(p *backend.Problem, key *gpu.Key) error {
	const largestDepth = 1 << 29 // the kernels count a row's bytes in 32 bits
	sum, size := kernels.SumType(p), p.D.Type.Bytes(1)
	for _, m := range p.Matrices() {
		if m.Scale != backend.ScaleNone {
			return errNeedsEpilogue
		}
	}
	switch {
	case p.A.Type != p.B.Type, p.K() > largestDepth, sum != sumOf(p.A.Type), p.D.Type != sum && (p.D.Type != p.A.Type || size != 2):
		return errNeedsEpilogue
	case key.ReadsC, p.PointerMode != abi.PointerHost, p.AmaxD, key.Alignment(p, backend.RoleD) < size:
		return errNeedsEpilogue
	case sum == abi.I32 && (!key.UnitAlpha || p.ScaleType != abi.I32 || p.Epilogue != abi.EpilogueNone):
		return errNeedsEpilogue
	case p.Epilogue != abi.EpilogueNone && (p.Epilogue != abi.EpilogueBias || p.Bias.Type != p.D.Type || key.Alignment(p, backend.RoleBias) < size):
		return errNeedsEpilogue
	}
	return nil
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

// An ownProduct is a core problem with its kernel.
type ownProduct struct {
	gemm    Kernel
	problem *backend.Problem
	scratch int64
	seconds float64
}

func (p *ownProduct) Launch(q *driver.Queue, args *backend.Args) { p.gemm.Launch(q, p.problem, args) }

func (p *ownProduct) Scratch() int64 { return p.scratch }

func (p *ownProduct) Seconds(driver.Partition) float64 { return p.seconds }

func (p *ownProduct) String() string { return p.gemm.String() }
