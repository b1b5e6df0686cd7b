package cuda

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// descriptors are NVIDIA's own for one problem. They are made by its Init functions, in our bytes,
// so they need no destroying, and each call sets its pointers in a copy.
type descriptors struct {
	operation [40]uint64
	layouts   [4][16]uint64
	emulation [16]uint64
}

func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// A description is a problem's descriptors, and what they were made from.
type description struct {
	descriptors
	sizes    [4]sizes
	settings *backend.Problem // all but the sizes
}

type sizes struct{ rows, cols, ld, stride int64 }

// describe edits a copy of the last description if only the sizes are new, since that takes a tenth of the calls.
func (v *Vendor) describe(p *backend.Problem) (*descriptors, error) {
	d, settings, s := new(description), *p, v.newBatch()
	defer s.close()
	for role := range d.sizes {
		m := settings.Matrix(backend.Role(role))
		d.sizes[role], m.Rows, m.Cols, m.LD, m.Stride = sizes{m.Rows, m.Cols, m.LD, m.Stride}, 0, 0, 0, 0
	}
	settings.Bias.Rows, settings.Bias.LD, settings.Aux.Rows, settings.Aux.Cols = 0, 0, 0, 0 // these follow from D
	if last := v.lastDescribed.Load(); last != nil && *last.settings == settings {
		d.descriptors, d.settings = last.descriptors, last.settings
		for role := range d.layouts {
			s.resize(d.layouts[role][:], last.sizes[role], d.sizes[role])
		}
	} else {
		d.settings = new(settings)
		s.describe(&d.descriptors, p)
	}
	err := s.run()
	if err == nil {
		v.lastDescribed.Store(d)
	}
	return &d.descriptors, err
}

func (s *batch) resize(words []uint64, from, to sizes) {
	s.edit(layoutKind, words)
	change := func(attribute uintptr, before, value int64) {
		if value != before {
			set(s, attribute, value, before)
		}
	}
	change(abi.LayoutRows, from.rows, to.rows)
	change(abi.LayoutCols, from.cols, to.cols)
	change(abi.LayoutLD, from.ld, to.ld)
	change(abi.LayoutStride, from.stride, to.stride)
}

// describe sets every attribute, so that nothing rests on what NVIDIA's library takes by default.
func (s *batch) describe(d *descriptors, p *backend.Problem) {
	for role, m := range p.Matrices() {
		if role <= backend.RoleD {
			s.describeLayout(d.layouts[role][:], m, p.Batch)
		}
	}
	if p.Kind == backend.Transform {
		s.start(transformKind, d.operation[:], uintptr(p.ScaleType))
		set(s, abi.TransformPointerMode, p.PointerMode, abi.PointerHost)
		set(s, abi.TransformOpA, p.A.Op, abi.OpN)
		set(s, abi.TransformOpB, p.C.Op, abi.OpN)
	} else {
		s.describeMatmul(d.operation[:], p)
	}
	if h := &p.Hints; h.Emulated != 0 {
		const allSpecialValues = 0xffff
		s.start(emulationKind, d.emulation[:])
		set(s, abi.EmulationStrategy, h.Strategy, 0)
		set(s, abi.EmulationSpecialValues, h.SpecialValues, allSpecialValues)
		set(s, abi.EmulationMantissaControl, h.MantissaControl, 0)
		set(s, abi.EmulationMaxMantissaBits, h.MaxMantissaBits, 0)
		set(s, abi.EmulationMantissaOffset, h.MantissaOffset, 0)
	}
}

func (s *batch) describeLayout(words []uint64, m *backend.Matrix, batch int64) {
	s.start(layoutKind, words, uintptr(m.Type), uintptr(m.Rows), uintptr(m.Cols), uintptr(m.LD))
	set(s, abi.LayoutOrder, m.Order, abi.OrderCol)
	set(s, abi.LayoutBatchCount, int32(batch), 1)
	set(s, abi.LayoutStride, m.Stride, 0)
	set(s, abi.LayoutPlane, m.Plane, 0)
	setSince(s, withBatchModes, abi.LayoutBatchMode, m.Batch)
	if m.Batch == abi.BatchGrouped {
		setSince(s, withGroups, abi.LayoutSizeWidth, m.SizeWidth)
		setSince(s, withGroups, abi.LayoutLDWidth, m.LDWidth)
	}
}

func (s *batch) describeMatmul(words []uint64, p *backend.Problem) {
	s.start(matmulKind, words, uintptr(p.Compute), uintptr(p.ScaleType))
	set(s, abi.MatmulPointerMode, p.PointerMode, abi.PointerHost)
	set(s, abi.MatmulOpA, p.A.Op, abi.OpN)
	set(s, abi.MatmulOpB, p.B.Op, abi.OpN)
	set(s, abi.MatmulOpC, p.C.Op, abi.OpN)
	set(s, abi.MatmulFill, p.Fill, abi.FillFull)
	set(s, abi.MatmulEpilogue, p.Epilogue, abi.EpilogueNone)
	set(s, abi.MatmulAlphaVectorStride, p.AlphaStride, 0)
	setSince(s, withPerBatch, abi.MatmulAlphaBatchStride, oneIf(p.AlphaPerBatch))
	setSince(s, withPerBatch, abi.MatmulBetaBatchStride, oneIf(p.BetaPerBatch))
	set(s, abi.MatmulSMCount, p.Hints.SMCount, 0)
	set(s, abi.MatmulFastAccum, int8(p.Hints.FastAccum), 0)
	if p.Epilogue.HasBias() {
		set(s, abi.MatmulBiasType, p.Bias.Type, abi.Unset)
		set(s, abi.MatmulBiasStride, p.Bias.Stride+oneIf(p.Bias.Batch == abi.BatchPointers), 0)
	}
	if p.Epilogue.HasAux() {
		auxType := p.Aux.Type
		if p.Epilogue.AuxIsMask() { // a bit has no number
			auxType = abi.Unset
		}
		set(s, abi.MatmulAuxType, auxType, abi.Unset)
		set(s, abi.MatmulAuxLD, p.Aux.LD, 0)
		set(s, abi.MatmulAuxStride, p.Aux.Stride, 0)
	}
	for _, mode := range [...]struct {
		attribute uintptr
		scale     backend.Scale
	}{
		{abi.MatmulScaleModeA, p.A.Scale}, {abi.MatmulScaleModeB, p.B.Scale}, {abi.MatmulScaleModeC, p.C.Scale},
		{abi.MatmulScaleModeD, p.D.Scale}, {abi.MatmulScaleModeAux, p.Aux.Scale}, {abi.MatmulScaleModeOut, p.OutScale},
	} {
		setSince(s, withScaleModes, mode.attribute, max(mode.scale-1, 0))
	}
	for _, pointer := range pointersOf(new(backend.Args)) {
		setSince(s, pointer.since, pointer.attribute, pointer.address)
	}
	setSince(s, withEmulation, abi.MatmulEmulation, uintptr(0))
}

type pointer struct {
	attribute uintptr
	address   backend.Addr
	since     uint64
}

// pointersOf lists the addresses that a matmul's descriptor holds.
func pointersOf(args *backend.Args) [10]pointer {
	return [...]pointer{
		{abi.MatmulBias, args.Bias.Data, 0}, {abi.MatmulAux, args.Aux.Data, 0}, {abi.MatmulAmaxD, args.AmaxD, 0}, {abi.MatmulAmaxAux, args.AmaxAux, 0},
		{abi.MatmulScaleA, args.A.Scale, 0}, {abi.MatmulScaleB, args.B.Scale, 0}, {abi.MatmulScaleC, args.C.Scale, 0}, {abi.MatmulScaleD, args.D.Scale, 0},
		{abi.MatmulScaleAux, args.Aux.Scale, 0}, {abi.MatmulScaleOut, args.OutScale, withScaleModes},
	}
}

// A describedPreference is a preference with NVIDIA's descriptor for it.
type describedPreference struct {
	backend.Preference
	words [16]uint64
}

// describePreference keeps the last, since a program has few. The heuristic only reads it.
func (v *Vendor) describePreference(p *backend.Preference) (*describedPreference, error) {
	if last := v.lastPreference.Load(); last != nil && last.Preference == *p {
		return last, nil
	}
	d, s := &describedPreference{Preference: *p}, v.newBatch()
	defer s.close()
	s.start(preferenceKind, d.words[:])
	set(s, abi.PreferenceSearch, p.Search, abi.SearchBestFit)
	set(s, abi.PreferenceWorkspace, p.Workspace, 0)
	set(s, abi.PreferenceReductionMask, p.ReductionMask, abi.ReduceAnyhow)
	set(s, abi.PreferenceMaxWavesBits, p.MaxWavesBits, 0)
	set(s, abi.PreferenceImplMask, p.ImplMask, ^uint64(0))
	for i, alignment := range p.Align {
		set(s, abi.PreferenceAlignA+uintptr(i), alignment, fullAlignment)
	}
	for i, average := range p.Average {
		setSince(s, withGroups, abi.PreferenceAverageK+uintptr(i), average)
	}
	if v.release == 11 { // its masks admit only the plainest kernels by default
		set(s, abi.PreferenceSMCount, p.SMCount, 0)
		set(s, abi.PreferenceEpilogueMask, ^uint32(0), 0)
		set(s, abi.PreferencePointerModeMask, ^uint32(0), 0)
	}
	err := s.run()
	if err == nil {
		v.lastPreference.Store(d)
	}
	return d, err
}

// A boundCall is a copy of the descriptors with one call's pointers in it. It lies on the heap.
type boundCall struct {
	descriptors
	algo abi.Algo
}

func (b *boundCall) layout(role backend.Role) uintptr { return driver.Address(&b.layouts[role]) }

func (d *direct) bind(b *boundCall, args *backend.Args) error {
	described, err := d.descriptors()
	p := d.problem
	if b.descriptors = *described; err != nil || p.Kind == backend.Transform {
		return err
	}
	s := d.vendor.newBatch()
	defer s.close()
	for role := backend.RoleA; role <= backend.RoleD && p.Grouped(); role++ {
		s.edit(layoutKind, b.layouts[role][:])
		set(s, abi.LayoutRowsArray, args.Operand(role).Rows, 0)
		set(s, abi.LayoutColsArray, args.Operand(role).Cols, 0)
		set(s, abi.LayoutLDArray, args.Operand(role).LD, 0)
	}
	if p.Hints.Emulated != 0 {
		s.edit(emulationKind, b.emulation[:])
		set(s, abi.EmulationMantissaBitsOut, args.MantissaBits, 0)
		s.edit(matmulKind, b.operation[:])
		set(s, abi.MatmulEmulation, driver.Address(&b.emulation), 0)
	}
	s.edit(matmulKind, b.operation[:])
	for _, pointer := range pointersOf(args) {
		if pointer.address != 0 { // describe has cleared them all
			set(s, pointer.attribute, pointer.address, 0)
		}
	}
	return s.run()
}
