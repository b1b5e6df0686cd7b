package backend

import (
	"iter"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
)

// Kind tells the two operations apart.
type Kind int32

const (
	// Matmul is D = epilogue(alpha·op(A)·op(B) + beta·C).
	Matmul Kind = iota
	// Transform is D = alpha·op(A) + beta·op(C): a matmul whose product is given. The C API calls
	// these three matrices A, B and C.
	Transform
)

// Problem is a snapshot of a call's descriptors, with no addresses in it. It is comparable, and its
// text form round-trips through Parse. What an operation does not use is zero. The fields are ordered
// to leave no padding, which lets Go hash and compare the whole as one run of bytes.
type Problem struct {
	A, B, C, D Matrix
	Bias       Matrix // one column: m long, or n under BGRADB
	Aux        Matrix // m×n in column order; of abi.Bit for a ReLU mask

	Batch       int64
	AlphaStride int64 // elements between the alpha vectors of a batch

	Kind        Kind
	Compute     abi.ComputeType
	ScaleType   abi.DataType // of alpha and beta
	PointerMode abi.PointerMode
	Fill        abi.FillMode
	Epilogue    abi.Epilogue
	OutScale    Scale // ScaleVec16 or ScaleVec32 when D is quantised in blocks

	AmaxD, AmaxAux              bool
	AlphaPerBatch, BetaPerBatch bool // the argument is an array of pointers, one for each batch

	Hints Hints
}

// Hints are settings that only NVIDIA's kernels act on.
type Hints struct {
	SMCount   int32
	FastAccum int32

	// Emulated is 1 when the call has an emulation descriptor, whose values follow.
	Emulated, Strategy, SpecialValues, MantissaControl, MaxMantissaBits, MantissaOffset int32
}

// M is the number of rows of D.
func (p *Problem) M() int64 { return p.D.Rows }

// N is the number of columns of D.
func (p *Problem) N() int64 { return p.D.Cols }

// K is the length of the sums in a matmul, and 0 in a transform.
func (p *Problem) K() int64 {
	rows, _ := p.B.Shape()
	return rows
}

// DepthMajor reports whether the steps of the sums are neighbours in the memory of A, or of B.
func (p *Problem) DepthMajor(role Role) bool {
	m := p.Matrix(role)
	return (m.Order == abi.OrderRow) != m.Op.Transposes() == (role == RoleA)
}

// Grouped reports whether each batch has its own sizes. They are then in Args, and 0 in the Problem.
func (p *Problem) Grouped() bool { return p.D.Batch == abi.BatchGrouped }

// FinishType is the type of the arithmetic after the product: F32, or F64 where that would lose
// bits of an operand.
func (p *Problem) FinishType() abi.DataType {
	wide := func(t abi.DataType) bool { return t.Real() == abi.F64 || t == abi.I32 }
	if wide(p.ScaleType) || p.Kind == Transform && (wide(p.A.Type) || wide(p.C.Type) || wide(p.D.Type)) {
		return abi.F64
	}
	return abi.F32
}

// Writes reports whether the fill mode lets element (i, j) of D be written.
func (p *Problem) Writes(i, j int64) bool {
	return p.Fill == abi.FillFull || p.Fill == abi.FillLower && i >= j || p.Fill == abi.FillUpper && i <= j
}

func (p *Problem) isEmpty(m *Matrix) bool {
	return p.Batch == 0 || !p.Grouped() && (m.Rows == 0 || m.Cols == 0)
}

// Role is the part that a matrix plays in a Problem.
type Role int

// The roles, in the order of the fields with which Problem and Args start.
const (
	RoleA Role = iota
	RoleB
	RoleC
	RoleD
	RoleBias
	RoleAux

	roles = iota
)

// Matrix returns the matrix that has this role.
func (p *Problem) Matrix(role Role) *Matrix { return &(*[roles]Matrix)(unsafe.Pointer(p))[role] }

// Uses reports whether the operation has a matrix in this role.
func (p *Problem) Uses(role Role) bool {
	switch role {
	case RoleB:
		return p.Kind == Matmul
	case RoleBias:
		return p.Epilogue.HasBias()
	case RoleAux:
		return p.Epilogue.HasAux()
	default:
		return true
	}
}

// IsOutput reports whether the operation writes the matrix in this role.
func (p *Problem) IsOutput(role Role) bool {
	return role == RoleD || role == RoleBias && p.Epilogue.WritesBias() || role == RoleAux && p.Epilogue.WritesAux()
}

// Matrices yields the matrices that the operation uses.
func (p *Problem) Matrices() iter.Seq2[Role, *Matrix] {
	return func(yield func(Role, *Matrix) bool) {
		for role := RoleA; role <= RoleAux; role++ {
			if p.Uses(role) && !yield(role, p.Matrix(role)) {
				return
			}
		}
	}
}

// Name is what the C API calls the matrix in this role.
func (p *Problem) Name(role Role) string {
	if p.Kind == Transform {
		return [...]string{"A", "", "B", "C", "", ""}[role]
	}
	return [...]string{"A", "B", "C", "D", "bias", "aux"}[role]
}

// DefaultBiasType is the type of the bias when the caller names none.
func (p *Problem) DefaultBiasType() abi.DataType {
	switch narrow := p.A.Type.IsNarrow() || p.D.Type.IsNarrow(); {
	case p.D.Type == abi.I8:
		return abi.F32
	case narrow && p.C.Type == abi.F16:
		return abi.F16
	case narrow:
		return abi.BF16
	default:
		return p.D.Type
	}
}

// DefaultAuxType is the type of the aux matrix when the caller names none.
func (p *Problem) DefaultAuxType() abi.DataType {
	switch {
	case p.Epilogue.AuxIsMask():
		return abi.Bit
	case !p.D.Type.IsNarrow():
		return p.D.Type
	case !p.C.Type.IsNarrow():
		return p.C.Type
	default:
		return abi.BF16
	}
}

// ShapeEpilogue gives the bias and the aux matrix the sizes that follow from D's.
func (p *Problem) ShapeEpilogue() {
	if p.Epilogue.HasBias() {
		length := p.M()
		if p.Epilogue == abi.EpilogueBGradB {
			length = p.N()
		}
		p.Bias.Rows, p.Bias.Cols, p.Bias.LD = length, 1, length
	}
	if p.Epilogue.HasAux() {
		p.Aux.Rows, p.Aux.Cols = p.M(), p.N()
	}
}
