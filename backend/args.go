package backend

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
)

// Addr is an address in host or device memory. It is not a Go pointer, because callers pass device
// addresses and dummy values. Whoever makes one from Go memory keeps that memory alive and on the heap.
type Addr uintptr

// Plus is the address that many bytes on.
func (a Addr) Plus(bytes int64) Addr { return a + Addr(bytes) }

// Pointer converts a host address. It avoids pointer arithmetic, whose result the compiler takes never to be nil.
func (a Addr) Pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// At views host memory as a T.
func At[T any](a Addr) *T { return (*T)(a.Pointer()) }

// Slice views host memory as count values of T.
func Slice[T any](a Addr, count int) []T { return unsafe.Slice(At[T](a), count) }

// Args is everything about a call that is not in its Problem.
type Args struct {
	A, B, C, D  Operand
	Bias, Aux   Operand
	Alpha, Beta Addr // of Problem.ScaleType; Problem.PointerMode says where they live

	OutScale       Addr // receives the block scales of D
	AmaxD, AmaxAux Addr // each receives one f32

	// The CPU backend ignores the rest.
	Stream        Addr
	Workspace     Addr
	WorkspaceSize uint64
	Algo          abi.Algo // NVIDIA's, which the caller asks for; with any other bytes, the backend chooses
	MantissaBits  Addr     // receives the precision that f64 emulation chose, as an int32

	// Forbidden has the schemes of split-K that the caller rules out.
	Forbidden abi.Reductions
	// DefaultWorkspace says that the caller has none, and counts on the library's own, as cuBLAS's callers may.
	DefaultWorkspace bool
	// Report is where a GPU plan notes what it ran.
	Report Report
}

// Operand is where a Matrix lives.
type Operand struct {
	Data  Addr // the first element or, unless the batch is strided, an array of such addresses
	Scale Addr

	Rows, Cols, LD Addr // arrays with one integer for each group of a grouped batch
}

// CheckArgs refuses arguments that are missing or that contradict each other. It reads only a beta
// that is in host memory.
func (p *Problem) CheckArgs(args *Args) error {
	if args.Alpha == 0 {
		return abi.InvalidValue.Errorf("alpha is NULL")
	}
	if args.Beta == 0 && p.PointerMode != abi.PointerVectorBetaZero && !(p.Kind == Transform && args.C.Data == 0) {
		return abi.InvalidValue.Errorf("beta is NULL")
	}
	if args.C.Data == 0 && p.Kind == Matmul && p.PointerMode.BetaOnHost() && !p.betaIsZero(args) && !p.isEmpty(&p.C) {
		return abi.InvalidValue.Errorf("C is NULL, but beta is not 0")
	}
	for role, m := range p.Matrices() {
		operand := args.Operand(role)
		if operand.Data != 0 && m.Scale == ScaleNone && !p.Grouped() { // as nearly always, which spares a small product the call
			continue
		}
		if err := p.checkOperand(role, m, operand); err != nil {
			return err
		}
	}
	switch {
	case p.OutScale != ScaleNone && args.OutScale == 0:
		return abi.InvalidValue.Errorf("D: the output scale mode is %v, but its pointer is NULL", p.OutScale)
	case p.AmaxD && args.AmaxD == 0, p.AmaxAux && args.AmaxAux == 0:
		return abi.InvalidValue.Errorf("an amax is asked for, but its pointer is NULL")
	case p.isEmpty(&p.D):
		return nil
	case args.C.Data == args.D.Data && p.C != p.D && !p.C.coincidesWith(&p.D, p.Batch) && p.ReadsC(args):
		return p.aliasError(RoleC)
	case p.Kind == Transform && args.A.Data == args.D.Data && !p.A.coincidesWith(&p.D, p.Batch):
		return p.aliasError(RoleA)
	}
	return nil
}

func (p *Problem) checkOperand(role Role, m *Matrix, operand *Operand) error {
	switch {
	case p.isEmpty(m), role == RoleC && operand.Data == 0:
	case operand.Data == 0:
		return abi.InvalidValue.Errorf("%s is NULL", p.Name(role))
	case m.Scale != ScaleNone && operand.Scale == 0:
		return abi.InvalidValue.Errorf("%s: the scale mode is %v, but the scale pointer is NULL", p.Name(role), m.Scale)
	case role <= RoleD && m.Batch == abi.BatchGrouped && (operand.Rows == 0 || operand.Cols == 0 || operand.LD == 0):
		return abi.InvalidValue.Errorf("%s: a grouped layout needs its rows, cols and ld arrays", p.Name(role))
	}
	return nil
}

func (p *Problem) aliasError(role Role) error {
	return abi.InvalidValue.Errorf("%s and %s are the same memory, but their layouts differ", p.Name(role), p.Name(RoleD))
}

// ReadsC reports whether the term beta·C may count. A beta in device memory can still turn out to
// be 0, and then C must not be read. A NULL C counts as zeros.
func (p *Problem) ReadsC(args *Args) bool {
	if args.C.Data == 0 || p.PointerMode == abi.PointerVectorBetaZero {
		return false
	}
	return !p.PointerMode.BetaOnHost() || !p.betaIsZero(args)
}

func (p *Problem) betaIsZero(args *Args) bool { return LoadComplex(p.ScaleType, args.Beta, 0) == 0 }

// Operand returns the operand that has this role.
func (a *Args) Operand(role Role) *Operand { return &(*[roles]Operand)(unsafe.Pointer(a))[role] }
