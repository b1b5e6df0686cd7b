package cuda

import (
	"cmp"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
)

// descriptors are NVIDIA's own for one problem. They are made by its Init functions, in our bytes,
// so they need no destroying, and each call sets its pointers in a copy.
type descriptors struct {
	operation [40]uint64
	layouts   [4][16]uint64
	emulation [16]uint64
}

// A setter fills in one descriptor, and keeps the first error.
type setter struct {
	function   dl.Function
	descriptor *uint64
	value      uint64
	err        error
}

// set skips a default, which a release that lacks the attribute would refuse.
func set[T ~int8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~uintptr](s *setter, attribute uintptr, value, byDefault T) {
	if value != byDefault && s.err == nil {
		s.value = uint64(value)
		s.err = check("SetAttribute", s.function.Call4(uintptr(unsafe.Pointer(s.descriptor)), attribute, uintptr(unsafe.Pointer(&s.value)), unsafe.Sizeof(value)))
	}
}

// start initialises a descriptor of a kind such as "MatmulDesc".
func (v *Vendor) start(kind string, bytes []uint64, args ...uintptr) *setter {
	var rest [4]uintptr
	copy(rest[:], args)
	err := v.call(kind+"Init_internal", uintptr(unsafe.Pointer(&bytes[0])), uintptr(8*len(bytes)), rest[0], rest[1], rest[2], rest[3])
	return &setter{function: v.function(kind + "SetAttribute"), descriptor: &bytes[0], err: err}
}

func (v *Vendor) describe(p *backend.Problem) (*descriptors, error) {
	d := new(descriptors)
	var err error
	for role, m := range p.Matrices() {
		if role <= backend.RoleD {
			err = cmp.Or(err, v.describeLayout(d.layouts[role][:], m, p.Batch))
		}
	}
	if p.Kind == backend.Transform {
		s := v.start("MatrixTransformDesc", d.operation[:], uintptr(p.ScaleType))
		set(s, abi.TransformPointerMode, p.PointerMode, abi.PointerHost)
		set(s, abi.TransformOpA, p.A.Op, abi.OpN)
		set(s, abi.TransformOpB, p.C.Op, abi.OpN)
		return d, cmp.Or(err, s.err)
	}
	return d, cmp.Or(err, v.describeMatmul(d.operation[:], p), v.describeEmulation(d.emulation[:], &p.Hints))
}

func (v *Vendor) describeLayout(bytes []uint64, m *backend.Matrix, batch int64) error {
	s := v.start("MatrixLayout", bytes, uintptr(m.Type), uintptr(m.Rows), uintptr(m.Cols), uintptr(m.LD))
	set(s, abi.LayoutOrder, m.Order, abi.OrderCol)
	set(s, abi.LayoutBatchCount, int32(batch), 1)
	set(s, abi.LayoutStride, m.Stride, 0)
	set(s, abi.LayoutPlane, m.Plane, 0)
	set(s, abi.LayoutBatchMode, m.Batch, abi.BatchStrided)
	return s.err
}

func (v *Vendor) describeMatmul(bytes []uint64, p *backend.Problem) error {
	s := v.start("MatmulDesc", bytes, uintptr(p.Compute), uintptr(p.ScaleType))
	set(s, abi.MatmulPointerMode, p.PointerMode, abi.PointerHost)
	set(s, abi.MatmulOpA, p.A.Op, abi.OpN)
	set(s, abi.MatmulOpB, p.B.Op, abi.OpN)
	set(s, abi.MatmulEpilogue, p.Epilogue, abi.EpilogueNone)
	set(s, abi.MatmulAlphaVectorStride, p.AlphaStride, 0)
	set(s, abi.MatmulSMCount, p.Hints.SMCount, 0)
	set(s, abi.MatmulFastAccum, int8(p.Hints.FastAccum), 0)
	if p.Epilogue.HasBias() {
		set(s, abi.MatmulBiasType, p.Bias.Type, p.DefaultBiasType())
		set(s, abi.MatmulBiasStride, p.Bias.Stride, 0)
	}
	if p.Epilogue.HasAux() {
		byDefault := p.D.Type
		if p.Epilogue.AuxIsMask() {
			byDefault = abi.Bit
		}
		set(s, abi.MatmulAuxType, p.Aux.Type, byDefault)
		set(s, abi.MatmulAuxLD, p.Aux.LD, 0)
		set(s, abi.MatmulAuxStride, p.Aux.Stride, 0)
	}
	for attribute, scale := range map[uintptr]backend.Scale{
		abi.MatmulScaleModeA: p.A.Scale, abi.MatmulScaleModeB: p.B.Scale, abi.MatmulScaleModeC: p.C.Scale, abi.MatmulScaleModeOut: p.OutScale,
	} {
		set(s, attribute, max(scale-1, 0), 0)
	}
	return s.err
}

func (v *Vendor) describeEmulation(bytes []uint64, h *backend.Hints) error {
	if h.Emulated == 0 {
		return nil
	}
	const allSpecialValues = 0xffff
	s := v.start("EmulationDesc", bytes)
	set(s, abi.EmulationStrategy, h.Strategy, 0)
	set(s, abi.EmulationSpecialValues, h.SpecialValues, allSpecialValues)
	set(s, abi.EmulationMantissaControl, h.MantissaControl, 0)
	set(s, abi.EmulationMaxMantissaBits, h.MaxMantissaBits, 0)
	set(s, abi.EmulationMantissaOffset, h.MantissaOffset, 0)
	return s.err
}

// A boundCall is a copy of the descriptors with one call's pointers in it.
type boundCall struct {
	descriptors
	setter
	algo abi.Algo
}

func (b *boundCall) bind(v *Vendor, d *descriptors, p *backend.Problem, args *backend.Args) error {
	b.descriptors = *d
	s := &b.setter
	if p.Hints.Emulated != 0 {
		*s = setter{function: v.function("EmulationDescSetAttribute"), descriptor: &b.emulation[0]}
		set(s, abi.EmulationMantissaBitsOut, args.MantissaBits, 0)
	}
	*s = setter{function: v.setMatmul, descriptor: &b.operation[0]}
	if p.Hints.Emulated != 0 {
		set(s, abi.MatmulEmulation, uintptr(unsafe.Pointer(&b.emulation)), 0)
	}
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

func (v *Vendor) describePreference(bytes []uint64, p *backend.Preference) error {
	const defaultAlignment, allReductions = 256, 7
	s := v.start("MatmulPreference", bytes)
	set(s, abi.PreferenceSearch, p.Search, abi.SearchBestFit)
	set(s, abi.PreferenceWorkspace, p.Workspace, 0)
	set(s, abi.PreferenceReductionMask, p.ReductionMask, allReductions)
	set(s, abi.PreferenceMaxWavesBits, p.MaxWavesBits, 0)
	set(s, abi.PreferenceImplMask, p.ImplMask, ^uint64(0))
	for i, alignment := range p.Align {
		set(s, abi.PreferenceAlignA+uintptr(i), alignment, defaultAlignment)
	}
	if v.release == 11 { // its masks admit only the plainest kernels by default
		set(s, abi.PreferenceSMCount, p.SMCount, 0)
		set(s, abi.PreferenceEpilogueMask, ^uint32(0), 0)
		set(s, abi.PreferencePointerModeMask, ^uint32(0), 0)
	}
	return s.err
}
