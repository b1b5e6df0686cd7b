package cuda

import (
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A boundCall is a copy of the descriptors with one call's pointers in it.
type boundCall struct {
	descriptors
	setter
	algo abi.Algo
}

var boundCalls = sync.Pool{New: func() any { return new(boundCall) }}

func (b *boundCall) bind(v *Vendor, d *descriptors, p *backend.Problem, args *backend.Args) error {
	b.descriptors = *d
	s := &b.setter
	s.err = nil
	for role := backend.RoleA; role <= backend.RoleD && p.Grouped(); role++ {
		s.function, s.descriptor = v.function("MatrixLayoutSetAttribute"), &b.layouts[role][0]
		set(s, abi.LayoutRowsArray, args.Operand(role).Rows, 0)
		set(s, abi.LayoutColsArray, args.Operand(role).Cols, 0)
		set(s, abi.LayoutLDArray, args.Operand(role).LD, 0)
	}
	var emulation uintptr
	if p.Hints.Emulated != 0 {
		s.function, s.descriptor, emulation = v.function("EmulationDescSetAttribute"), &b.emulation[0], address(&b.emulation)
		set(s, abi.EmulationMantissaBitsOut, args.MantissaBits, 0)
	}
	s.function, s.descriptor = v.setMatmul, &b.operation[0]
	set(s, abi.MatmulEmulation, emulation, 0)
	set(s, abi.MatmulBias, args.Bias.Data, 0)
	set(s, abi.MatmulAux, args.Aux.Data, 0)
	set(s, abi.MatmulScaleA, args.A.Scale, 0)
	set(s, abi.MatmulScaleB, args.B.Scale, 0)
	set(s, abi.MatmulScaleC, args.C.Scale, 0)
	set(s, abi.MatmulScaleD, args.D.Scale, 0)
	set(s, abi.MatmulScaleAux, args.Aux.Scale, 0)
	set(s, abi.MatmulScaleOut, args.OutScale, 0)
	set(s, abi.MatmulAmaxD, args.AmaxD, 0)
	set(s, abi.MatmulAmaxAux, args.AmaxAux, 0)
	return s.err
}

// address leads to a field. A boundCall is on the heap, and its user keeps it alive.
func address[T any](field *T) uintptr { return uintptr(unsafe.Pointer(field)) }
