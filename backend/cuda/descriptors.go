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

func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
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
	set(s, abi.LayoutSizeWidth, m.SizeWidth, abi.Width32)
	set(s, abi.LayoutLDWidth, m.LDWidth, abi.Width32)
	return s.err
}

func (v *Vendor) describeMatmul(bytes []uint64, p *backend.Problem) error {
	s := v.start("MatmulDesc", bytes, uintptr(p.Compute), uintptr(p.ScaleType))
	set(s, abi.MatmulPointerMode, p.PointerMode, abi.PointerHost)
	set(s, abi.MatmulOpA, p.A.Op, abi.OpN)
	set(s, abi.MatmulOpB, p.B.Op, abi.OpN)
	set(s, abi.MatmulEpilogue, p.Epilogue, abi.EpilogueNone)
	set(s, abi.MatmulAlphaVectorStride, p.AlphaStride, 0)
	set(s, abi.MatmulAlphaBatchStride, oneIf(p.AlphaPerBatch), 0)
	set(s, abi.MatmulBetaBatchStride, oneIf(p.BetaPerBatch), 0)
	set(s, abi.MatmulSMCount, p.Hints.SMCount, 0)
	set(s, abi.MatmulFastAccum, int8(p.Hints.FastAccum), 0)
	if p.Epilogue.HasBias() {
		set(s, abi.MatmulBiasType, p.Bias.Type, p.DefaultBiasType())
		set(s, abi.MatmulBiasStride, p.Bias.Stride, 0)
		set(s, abi.MatmulBiasStride, oneIf(p.Bias.Batch == abi.BatchPointers), 0)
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
		abi.MatmulScaleModeA: p.A.Scale, abi.MatmulScaleModeB: p.B.Scale, abi.MatmulScaleModeC: p.C.Scale,
		abi.MatmulScaleModeD: p.D.Scale, abi.MatmulScaleModeAux: p.Aux.Scale, abi.MatmulScaleModeOut: p.OutScale,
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
	for i, average := range p.Average {
		set(s, abi.PreferenceAverageK+uintptr(i), average, 0)
	}
	if v.release == 11 { // its masks admit only the plainest kernels by default
		set(s, abi.PreferenceSMCount, p.SMCount, 0)
		set(s, abi.PreferenceEpilogueMask, ^uint32(0), 0)
		set(s, abi.PreferencePointerModeMask, ^uint32(0), 0)
	}
	return s.err
}
