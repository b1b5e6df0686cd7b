package backend

import (
	"cmp"
	"fmt"

	"github.com/blaslt/blaslt/abi"
)

// Validate returns InvalidValue for a problem that contradicts itself and NotSupported for one that
// has no defined answer. Every backend runs every problem that passes.
func (p *Problem) Validate() error {
	if err := cmp.Or(checkSettings(p), checkMatrices(p)); err != nil {
		return err
	}
	return cmp.Or(checkShapes(p), checkTypes(p), checkScales(p), checkEpilogue(p))
}

var (
	invalid     = abi.InvalidValue.Errorf
	unsupported = abi.NotSupported.Errorf
)

func checkSettings(p *Problem) error {
	switch {
	case p.Kind == Matmul && !p.Compute.Known():
		return invalid("compute type %v is unknown", p.Compute)
	case !p.PointerMode.Known():
		return invalid("pointer mode %v is unknown", p.PointerMode)
	case !p.Fill.Known():
		return invalid("fill mode %v is unknown", p.Fill)
	case !p.Epilogue.Known():
		return invalid("epilogue %v is unknown", p.Epilogue)
	case p.Batch < 0 || p.Batch > maxSize:
		return invalid("batch count %d is out of range", p.Batch)
	case p.Kind == Transform && (p.Epilogue != abi.EpilogueNone || p.Fill != abi.FillFull):
		return invalid("a transform has no epilogue and no fill mode")
	case p.AlphaStride != 0 && !p.PointerMode.AlphaIsVector():
		return invalid("alpha has a vector batch stride, but pointer mode %v has no vector", p.PointerMode)
	case productExceeds(maxUnits, p.Batch, p.AlphaStride):
		return invalid("alpha: batch stride %d overflows the address space", p.AlphaStride)
	case (p.AlphaPerBatch || p.BetaPerBatch) && p.PointerMode != abi.PointerDevice:
		return invalid("a per-batch alpha or beta needs the device pointer mode, not %v", p.PointerMode)
	}
	return nil
}

func checkMatrices(p *Problem) error {
	for role, m := range p.Matrices() {
		if err := p.checkMatrix(role, m); err != nil {
			return fmt.Errorf("%s: %w", p.Name(role), err)
		}
	}
	return nil
}

func (p *Problem) checkMatrix(role Role, m *Matrix) error {
	isMask := role == RoleAux && p.Epilogue.AuxIsMask()
	switch {
	case isMask != (m.Type == abi.Bit), !isMask && (!m.Type.Known() || m.Type == abi.UE8M0):
		return unsupported("data type %v is not one that a matrix can have", m.Type)
	case !m.Order.Known():
		return invalid("order %v is unknown", m.Order)
	case !m.Op.Known():
		return invalid("operation %v is unknown", m.Op)
	case m.Op != abi.OpN && (role >= RoleD || role == RoleC && p.Kind == Matmul):
		return unsupported("operation %v is not defined for this matrix", m.Op)
	case !m.Batch.Known():
		return invalid("batch mode %v is unknown", m.Batch)
	case role <= RoleD && (m.Batch == abi.BatchGrouped) != p.Grouped():
		return invalid("batch mode %v does not go with the output's %v", m.Batch, p.D.Batch)
	case !m.SizeWidth.Known() || !m.LDWidth.Known():
		return invalid("integer widths %v and %v are not both known", m.SizeWidth, m.LDWidth)
	case m.Plane != 0 && !m.Type.IsComplex():
		return invalid("a plane offset needs a complex type, not %v", m.Type)
	case p.Grouped():
		return nil
	}
	return m.checkStorage(p.Batch, p.IsOutput(role))
}

func checkShapes(p *Problem) error {
	aRows, aCols := p.A.Shape()
	bRows, bCols := p.B.Shape()
	cRows, cCols := p.C.Shape()
	switch m, n := p.M(), p.N(); {
	case p.Kind == Transform && (aRows != m || aCols != n):
		return invalid("A: op(A) is %d×%d, but C is %d×%d", aRows, aCols, m, n)
	case aRows != m:
		return invalid("A: op(A) has %d rows, but D has %d", aRows, m)
	case p.Kind == Matmul && bCols != n:
		return invalid("B: op(B) has %d columns, but D has %d", bCols, n)
	case p.Kind == Matmul && aCols != bRows:
		return invalid("B: op(B) has %d rows, but op(A) has %d columns", bRows, aCols)
	case cRows != m || cCols != n:
		return invalid("%s: it is %d×%d, but %s is %d×%d", p.Name(RoleC), cRows, cCols, p.Name(RoleD), m, n)
	}
	return nil
}

func checkTypes(p *Problem) error {
	if p.Kind == Transform {
		return checkTransformTypes(p)
	}
	sum, scale := p.Compute.Accumulator(), p.ScaleType
	if scale.Real() != sum && (sum != abi.I32 || scale != abi.F32) {
		return invalid("scale type %v does not go with compute type %v", scale, p.Compute)
	}
	for role, m := range p.Matrices() {
		factor := role == RoleA || role == RoleB
		switch t := m.Type; {
		case t == abi.Bit:
		case t.IsComplex() != scale.IsComplex():
			return unsupported("%s: type %v and scale type %v are not both real or both complex", p.Name(role), t, scale)
		case factor && (t == abi.I32 || sum == abi.I32 && t != abi.I8), t.Real() == abi.F64 && sum != abi.F64:
			return unsupported("%s: type %v does not go with compute type %v", p.Name(role), t, p.Compute)
		case role >= RoleBias && t == abi.E2M1:
			return unsupported("%s: type %v is only for A, B, C and D", p.Name(role), t)
		}
	}
	return nil
}

func checkTransformTypes(p *Problem) error {
	scale := p.ScaleType
	switch {
	case !scale.Known() || scale.IsNarrow() || scale == abi.UE8M0:
		return invalid("scale type %v is not one that alpha can have", scale)
	case !p.D.Type.IsComplex() && (scale.IsComplex() || p.A.Type.IsComplex() || p.C.Type.IsComplex()):
		return unsupported("C: type %v cannot hold a complex result", p.D.Type)
	}
	return nil
}

func checkScales(p *Problem) error {
	scaled := p.AmaxD || p.AmaxAux || p.OutScale != ScaleNone
	for role, m := range p.Matrices() {
		scaled = scaled || m.Scale != ScaleNone
		switch tiled := m.Scale == ScaleVec16 || m.Scale == ScaleVec32; {
		case ScaleNames[m.Scale] == "":
			return invalid("%s: scale mode %v is unknown", p.Name(role), m.Scale)
		case m.Scale == ScaleNone:
		case role == RoleBias, m.Type == abi.Bit, role == RoleC && !m.Scale.IsUniform() && !tiled, role > RoleC && !m.Scale.IsUniform():
			return unsupported("%s: scale mode %v is not defined for this matrix", p.Name(role), m.Scale)
		case m.Scale.Depth() != 0 && role != RoleC && p.Compute.Accumulator() == abi.I32:
			return unsupported("%s: scale mode %v cannot be applied inside an integer sum", p.Name(role), m.Scale)
		}
	}
	switch {
	case scaled && (p.Kind == Transform || p.ScaleType.IsComplex() || p.FinishType() == abi.F64):
		return unsupported("scale pointers and amax are f32, and do not go with scale type %v", p.ScaleType)
	case p.OutScale == ScaleNone:
	case p.OutScale != ScaleVec16 && p.OutScale != ScaleVec32:
		return invalid("D: output scale mode %v is neither vec16 nor vec32", p.OutScale)
	case !p.D.Type.IsNarrow():
		return invalid("D: output scales need FP8 or FP4, not %v", p.D.Type)
	}
	return nil
}

func checkEpilogue(p *Problem) error {
	e := p.Epilogue
	switch {
	case p.ScaleType.IsComplex() && e != abi.EpilogueNone && e != abi.EpilogueBias:
		return unsupported("epilogue %v is not defined for complex values", e)
	case p.AmaxAux && (!e.WritesAux() || e.AuxIsMask()):
		return invalid("aux: an amax needs a GELU epilogue that writes aux, not %v", e)
	case p.Grouped() && (e.HasAux() || e.WritesBias()):
		return unsupported("epilogue %v has buffers of one size, but each group has its own", e)
	case e.AuxIsMask() && (p.Aux.LD%128 != 0 || p.Aux.Stride%128 != 0):
		return invalid("aux: a mask's ld %d and batch stride %d must be multiples of 128 bits", p.Aux.LD, p.Aux.Stride)
	}
	return nil
}
