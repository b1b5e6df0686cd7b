package blaslt

import (
	"os"
	"runtime"
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Default is the library that Matmul uses, with its settings from the environment.
var Default = sync.OnceValues(func() (*Library, error) {
	settings, err := SettingsFrom(os.Getenv)
	if err != nil {
		return nil, err
	}
	return New(settings)
})

// An Option adds a step to Matmul.
type Option func(*product)

type product struct {
	problem     backend.Problem
	args        backend.Args
	alpha, beta float64
	lengths     [backend.RoleBias + 1]int
	pinner      runtime.Pinner
}

// Alpha scales the product.
func Alpha(alpha float64) Option { return func(m *product) { m.alpha = alpha } }

// Plus adds beta·c. The matrix c may be the output itself.
func Plus[T Element](beta float64, c Matrix[T]) Option {
	return func(m *product) {
		m.beta = beta
		bind(m, backend.RoleC, c)
	}
}

// Bias adds bias[i] to row i.
func Bias[T Element](bias []T) Option {
	return func(m *product) {
		m.problem.Epilogue |= abi.EpilogueBias
		bind(m, backend.RoleBias, Matrix[T]{Data: bias, ColumnMajor: true})
	}
}

// ReLU applies max(x, 0) last.
func ReLU() Option { return func(m *product) { m.problem.Epilogue |= abi.EpilogueReLU } }

// GELU applies the tanh form of GELU last.
func GELU() Option { return func(m *product) { m.problem.Epilogue |= abi.EpilogueGELU } }

// Matmul computes d = a·b, with the steps that the options add, and rounds once. The memory of d
// must not overlap that of a or b.
func Matmul[In, Out Element](d Matrix[Out], a, b Matrix[In], options ...Option) error {
	library, err := Default()
	if err != nil {
		return err
	}
	m := &product{alpha: 1, problem: backend.Problem{Batch: 1, Fill: abi.FillFull}}
	defer m.pinner.Unpin()
	bind(m, backend.RoleA, a)
	bind(m, backend.RoleB, b)
	bind(m, backend.RoleC, d)
	bind(m, backend.RoleD, d)
	for _, option := range options {
		option(m)
	}
	if err := m.complete(); err != nil {
		return err
	}
	return library.Run(&m.problem, &m.args)
}

func bind[T Element](m *product, role backend.Role, matrix Matrix[T]) {
	*m.problem.Matrix(role), m.lengths[role] = matrix.layout(), len(matrix.Data)
	m.args.Operand(role).Data = pin(m, unsafe.SliceData(matrix.Data))
}

func pin[T any](m *product, pointer *T) backend.Addr {
	m.pinner.Pin(pointer)
	return backend.Addr(unsafe.Pointer(pointer))
}

// complete chooses the arithmetic, and refuses slices that are shorter than their matrices.
func (m *product) complete() error {
	p := &m.problem
	if p.Epilogue == 0 {
		p.Epilogue = abi.EpilogueNone
	}
	p.ShapeEpilogue()
	p.ChooseArithmetic()
	if p.ScaleType == abi.I32 && (m.alpha != float64(int32(m.alpha)) || m.beta != float64(int32(m.beta))) {
		p.ScaleType = abi.F32
	}
	if err := p.Validate(); err != nil {
		return err
	}
	for role, matrix := range p.Matrices() {
		if int64(m.lengths[role]) < matrix.Extent() {
			return abi.InvalidValue.Errorf("%s: the slice has %d elements, but needs %d", p.Name(role), m.lengths[role], matrix.Extent())
		}
	}
	m.args.Alpha, m.args.Beta = pin(m, new(complex128)), pin(m, new(complex128))
	backend.Store(p.ScaleType.Real(), m.args.Alpha, 0, m.alpha)
	backend.Store(p.ScaleType.Real(), m.args.Beta, 0, m.beta)
	return nil
}
