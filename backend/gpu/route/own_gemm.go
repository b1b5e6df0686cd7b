package route

import (
	"iter"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

var (
	own16Family = cost.NewFamily("Own16")
	own8Family  = cost.NewFamily("Own8")
)

// ownMultiplier puts our own GEMM in the middle of the staged pipeline.
type ownMultiplier struct{}

func (ownMultiplier) Needs(c *driver.Context, t abi.DataType, compute abi.ComputeType) staged.Needs {
	hasLoop := kernels.Portables[kernels.Loop{Core: t}] != nil || kernels.Portables[kernels.Loop{TensorCores: true, Core: t}] != nil
	return staged.Needs{Unavailable: !hasLoop, DepthMajor: kernels.GEMMs(c, t, compute) != nil}
}

const errNeedsEpilogue = gpu.Decline("our GEMM cannot store that result")

func (ownMultiplier) Prepare(p *backend.Problem, key *gpu.Key) (staged.Product, error) {
	if err := checkOwn(p, key); err != nil {
		return nil, err
	}
	if best, seconds := fastest(ownWays(p, key), key.Context); best != nil {
		return &ownProduct{best, p, seconds}, nil
	}
	gemm, seconds, err := bestPortable(p, key)
	return &ownProduct{gemm, p, seconds}, err
}

func ownWays(p *backend.Problem, key *gpu.Key) iter.Seq2[*kernels.GEMM, cost.Estimate] {
	return func(yield func(*kernels.GEMM, cost.Estimate) bool) {
		family := own16Family
		if p.A.Type == abi.I8 {
			family = own8Family
		}
		for _, gemm := range kernels.GEMMs(key.Context, p.A.Type, p.Compute) {
			work := tiledWork(key.Partition, p, float64(gemm.TileRows), kernels.TileCols, 1)
			if !yield(gemm, cost.Estimate{Family: family, Work: work, Peak: peakMultiplyAdds(key.Context, p.A.Type)}) {
				return
			}
		}
	}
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
	seconds float64
}

func (p *ownProduct) Launch(q *driver.Queue, args *backend.Args) { p.gemm.Launch(q, p.problem, args) }

func (*ownProduct) Scratch() int64 { return 0 }

func (p *ownProduct) Seconds(driver.Partition) float64 { return p.seconds }

func (p *ownProduct) String() string { return p.gemm.String() }
