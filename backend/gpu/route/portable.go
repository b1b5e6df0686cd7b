package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

// portable is one launch of the GEMM that any card runs, on operands as they are. It needs no scratch memory.
var portable = Route{
	Name: "portable", Supports: Known &^ (Transform | Empty | Grouped | TiledOrders | Planar),
	Propose: func(r *Request) (*Candidate, error) {
		if r.Vendor != nil && r.Best != nil {
			return nil, gpu.Decline("its time is too rough to be weighed against another's")
		}
		gemm, seconds, err := bestPortable(r.Problem, &r.Key)
		if err != nil {
			return nil, err
		}
		c := candidateOf(r.Problem, gemm, margin*seconds)
		// Hopper's own GEMM is faster. It comes later in the list, and binds if it has the memory.
		c.Binding = r.Vendor == nil && (!gemm.TensorCores || r.Key.Capability != 90 || gemm.Core == abi.F64 && !gemm.General)
		return c, nil
	},
}

func bestPortable(p *backend.Problem, key *gpu.Key) (best *kernels.Portable, least float64, err error) {
	const largestDepth, mostTiles = 1 << 30, 1 << 24 // HIP counts a grid's threads in 32 bits
	loop, ok := portableLoop(p, key)
	switch {
	case !ok:
		return nil, 0, errNoKernel
	case p.Epilogue.SumsD():
		return nil, 0, gpu.Decline("a block cannot sum D's rows")
	case key.ZeroAlpha:
		return nil, 0, errZeroAlpha
	case !wholeElements(p, key, backend.RoleA) || !wholeElements(p, key, backend.RoleB):
		return nil, 0, gpu.ErrSplitElement
	}
	general := !isPlain(p, key, loop)
	for _, gemm := range kernels.Portables[loop] {
		if gemm.General != general || gemm.SharedMemory > key.SharedMemory || gemm.Tiles(p) >= mostTiles {
			continue
		}
		if seconds := portableSeconds(gemm, p, key); best == nil || seconds < least {
			best, least = gemm, seconds
		}
	}
	if best == nil || p.K() > largestDepth {
		return nil, 0, errTooLarge
	}
	return best, least, nil
}

// wholeElements reports whether the loader can read a factor, which it does in elements of up to 4 bytes.
func wholeElements(p *backend.Problem, key *gpu.Key, role backend.Role) bool {
	m := p.Matrix(role)
	return key.Alignment(p, role) >= min(m.Type.Bytes(1), 4) && m.LD*m.Type.Bits()%8 == 0
}

// portableLoop depends on no size, and so neither do an element's bits.
func portableLoop(p *backend.Problem, key *gpu.Key) (_ kernels.Loop, ok bool) {
	holds := func(core abi.DataType) bool { return loads(core, &p.A) && loads(core, &p.B) }
	switch sum := kernels.SumType(p); {
	case p.ScaleType.IsComplex():
		return kernels.Loop{Core: p.ScaleType}, sum == p.FinishType() && kernels.Portables[kernels.Loop{Core: p.ScaleType}] != nil && holds(p.ScaleType)
	case sum == abi.I32:
		return kernels.Loop{TensorCores: kernels.HasTensorCores(key.Context, abi.I8), Core: abi.I8}, holds(abi.I8)
	case sum == abi.F64 || p.FinishType() == abi.F64:
		return kernels.Loop{TensorCores: !p.Compute.IsPedantic() && kernels.HasTensorCores(key.Context, abi.F64), Core: abi.F64}, sum == p.FinishType() && holds(abi.F64)
	}
	for _, core := range [...]abi.DataType{abi.BF16, abi.F16} {
		if holds(core) && !p.Compute.IsPedantic() && kernels.HasTensorCores(key.Context, core) {
			return kernels.Loop{TensorCores: true, Core: core}, true
		}
	}
	return kernels.Loop{Core: abi.F32}, holds(abi.F32)
}

// loads reports whether the loader can turn a factor, with its block scales, into the core type, and exactly.
func loads(core abi.DataType, m *backend.Matrix) bool {
	scaled := m.Scale.Depth() != 0
	switch core {
	case abi.F32:
		return !m.Type.IsComplex() && (m.Type == abi.F32 || m.Type.Bits() <= 16)
	case abi.BF16:
		return !scaled && (m.Type == abi.BF16 || m.Type == abi.I8) || m.Type.IsNarrow() && (!scaled || m.Scale.Type() != abi.F32)
	default:
		return !scaled && m.Type == core
	}
}

// isPlain reports whether the call can do without the general epilogue and loader.
func isPlain(p *backend.Problem, key *gpu.Key, loop kernels.Loop) bool {
	plain := func(m *backend.Matrix) bool {
		return m.Type == loop.Core || loop.Core == abi.F32 && m.Type.Bits() == 16
	}
	if !plain(&p.A) || !plain(&p.B) || FeaturesOf(p)&(Scales|Amax|BiasGradient|FillMode) != 0 {
		return false
	}
	switch loop.Core {
	case abi.C32, abi.C64:
		return false
	case abi.I8:
		return termsAre(abi.I32, p, key) && p.ScaleType == abi.I32 && key.UnitAlpha && !key.ReadsC && p.Epilogue == abi.EpilogueNone
	case abi.F64:
		return termsAre(abi.F64, p, key) && p.PointerMode == abi.PointerHost && (p.Epilogue == abi.EpilogueNone || p.Epilogue == abi.EpilogueBias)
	default:
		return hasTileEpilogue(p, key)
	}
}

// termsAre reports whether C, D, the bias and aux all have this type and no scales, and no element of the call is split.
func termsAre(t abi.DataType, p *backend.Problem, key *gpu.Key) bool {
	for role, m := range p.Matrices() {
		if role > backend.RoleB && (m.Type != t || m.Scale != backend.ScaleNone) {
			return false
		}
	}
	return !key.SplitsElements(p)
}

// hasTileEpilogue reports whether the epilogue that follows f32 sums in a GEMM has the call's types and coefficients.
func hasTileEpilogue(p *backend.Problem, key *gpu.Key) bool {
	onDevice := p.PointerMode == abi.PointerDevice && p.ScaleType == abi.F32 && !p.AlphaPerBatch && !p.BetaPerBatch && !key.LooseScalars
	return (p.D.Type == abi.F32 || p.D.Type == abi.BF16 || p.D.Type == abi.F16) && termsAre(p.D.Type, p, key) && p.FinishType() == abi.F32 &&
		p.OutScale == backend.ScaleNone && (!p.Epilogue.HasAux() || p.Epilogue.GELU()) && (p.PointerMode == abi.PointerHost || onDevice)
}

// portableSeconds is a rough count of the busiest SM's cycles. It serves to pick a tile on cards that nobody has measured.
func portableSeconds(g *kernels.Portable, p *backend.Problem, key *gpu.Key) float64 {
	const perStage, perTile, perOutput, perGeneralStage, perGeneralOutput = 1200, 2500, 0.3, 2000, 2
	multiplyAdds := map[abi.DataType]float64{abi.F32: 100, abi.F64: 50, abi.I8: 250, abi.C32: 25, abi.C64: 12}[g.Core] // in a cycle
	if g.TensorCores && g.Core == abi.F64 {
		multiplyAdds = 128
	} else if g.TensorCores {
		multiplyAdds = 2048 / float64(g.Core.Bytes(1))
	}
	outputs, depth, general := float64(g.Side*g.Side), float64(p.K()), oneIf(g.General)
	stage := perStage/(1+oneIf(g.DoubleBuffered)) + general*perGeneralStage
	tile := perTile + outputs*(perOutput+general*perGeneralOutput+depth/multiplyAdds) + math.Ceil(depth/float64(g.StageDepth()))*stage
	return kernelSeconds + math.Ceil(float64(g.Tiles(p))*float64(p.Batch)/float64(key.SMs))*tile/key.Clock
}
