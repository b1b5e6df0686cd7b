package cuda

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// NVIDIA's library refuses most of what it cannot do, but it ignores some settings in silence and
// faults on some alignments. This file says what it may be asked.

// trusted reports whether NVIDIA's library either refuses the problem or computes docs/semantics.md.
func trusted(p *backend.Problem) bool {
	if min(p.M(), p.N(), p.Batch) == 0 { // a grouped problem too
		return false
	}
	for role, m := range p.Matrices() {
		if m.Stride < 0 || m.Plane < 0 || m.LD == 0 && (role != backend.RoleC || p.Kind == backend.Transform) || m.Scale == backend.ScalePerBatch {
			return false
		}
	}
	if p.Kind == backend.Transform {
		return trustedTransform(p)
	}
	return p.K() > 0 && p.Fill == abi.FillFull && !p.AlphaPerBatch && !p.BetaPerBatch && trustedTypes(p) && trustedScales(p) && trustedEpilogue(p)
}

// Under a FAST compute type its heuristic offers kernels for mixes of types that they do not have.
func trustedTypes(p *backend.Problem) bool {
	a, d := p.A.Type, p.D.Type
	switch {
	case a.IsNarrow():
		return p.B.Type.IsNarrow() && (p.C.Type == d || d.IsNarrow()) && p.Compute.Accumulator() == abi.F32
	case a != p.B.Type || p.C.Type != d:
		return false
	case a == abi.I8:
		return d.IsInteger() == (p.Compute.Accumulator() == abi.I32) && (d.IsInteger() || d == abi.F32)
	default:
		return (a == d || d.Real() == abi.F32) && (a.Real() == abi.F64) == (p.Compute.Accumulator() == abi.F64)
	}
}

// Its transform wraps integers, works in the scale type, and leaves some tiles unfilled.
func trustedTransform(p *backend.Problem) bool {
	for _, m := range p.Matrices() {
		if m.Order.IsTiled() || m.Type != p.D.Type || m.Batch != abi.BatchStrided {
			return false
		}
	}
	return !p.D.Type.IsInteger() && !p.D.Type.IsNarrow() && !p.D.Type.IsComplex() && p.ScaleType == p.FinishType() && !p.PointerMode.AlphaIsVector()
}

// It applies a scale, and takes an amax, only for a matrix of FP8 or FP4.
func trustedScales(p *backend.Problem) bool {
	for role, m := range p.Matrices() {
		if m.Scale != backend.ScaleNone && (!m.Type.IsNarrow() || role == backend.RoleC && m.Scale.IsUniform() || !m.Scale.IsUniform() && p.Batch > 1) {
			return false
		}
	}
	return (!p.AmaxD || p.D.Type.IsNarrow() && p.Batch == 1) && (!p.AmaxAux || p.Aux.Type.IsNarrow() && p.Batch == 1)
}

func trustedEpilogue(p *backend.Problem) bool {
	e := p.Epilogue
	switch {
	case e == abi.EpilogueNone:
		return true
	case p.D.Type.IsInteger() && (e.GELU() || e.HasAux() || e.WritesBias()): // it rounds part-way
		return false
	case p.FinishType() == abi.F64 && (e.GELU() || e.DGELU()): // its constants are f32
		return false
	case p.D.Order != abi.OrderCol, p.D.Batch != abi.BatchStrided:
		return false
	}
	return p.A.Type.IsNarrow() || (!e.HasBias() || p.Bias.Type == p.DefaultBiasType()) && (!e.HasAux() || p.Aux.Type == p.DefaultAuxType())
}

// trustedWith reports the same of a call's addresses.
func trustedWith(p *backend.Problem, s *staged.Situation) bool {
	for role, m := range p.Matrices() {
		if s.Alignment(p, role) < m.Unit().Bytes(1) {
			return false
		}
	}
	hasC := s.ReadsC || p.PointerMode.BetaOnHost() || p.PointerMode == abi.PointerVectorBetaZero
	return hasC && !s.ZeroAlpha
}
