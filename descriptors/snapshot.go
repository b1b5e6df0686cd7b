package descriptors

import (
	"cmp"
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A Call is a snapshot of one call. Its methods fill in what the descriptors say. What the operation does not use
// becomes zero, so that equal calls have equal Problems.
type Call struct {
	Problem backend.Problem
	Args    backend.Args

	// Problem and described are what the descriptors with this stamp say.
	stamp     stamp
	described backend.Args
}

// ReadMatmul takes the descriptors of a matmul, and leaves the function's own arguments zero. A NULL layout for C
// means D's. It reads nothing if they are those of its last call, as after a heuristic or in a loop.
func (c *Call) ReadMatmul(desc, layoutA, layoutB, layoutC, layoutD backend.Addr) error {
	if layoutC == 0 {
		layoutC = layoutD
	}
	handles := [...]backend.Addr{layoutA, layoutB, layoutC, layoutD, desc}
	if c.stamp.matches(&handles) {
		c.Args = c.described
		return nil
	}
	c.stamp, c.Args = stamp{}, backend.Args{}
	err := c.readMatmul(desc, [4]backend.Addr(handles[:]))
	if err == nil && c.Problem.Hints.Emulated == 0 { // the stamp leaves out that descriptor
		c.stamp.set(&handles)
		c.described = c.Args
	}
	return err
}

func (c *Call) readMatmul(desc backend.Addr, layouts [4]backend.Addr) error {
	d, err := Matmuls.view(desc, new(Matmul))
	if err != nil {
		return err
	}
	p := &c.Problem
	*p = backend.Problem{} // a literal with fields would be built aside and copied
	p.Compute, p.ScaleType, p.PointerMode, p.Fill, p.Epilogue = d.Compute, d.ScaleType, d.PointerMode, d.Fill, d.Epilogue
	p.Hints.SMCount, p.Hints.FastAccum = d.SMCount, int32(d.FastAccum)
	if err := c.readLayouts(layouts); err != nil {
		return err
	}
	p.A.Op, p.B.Op, p.C.Op = d.OpA, d.OpB, d.OpC
	if d.SyncChunkRows != 0 || d.SyncChunkCols != 0 {
		return abi.NotSupported.Errorf("atomic synchronisation needs kernels that run at the same time")
	}
	if err := c.readBatchStrides(d); err != nil {
		return err
	}
	c.readEpilogue(d)
	if err := c.readScales(d); err != nil {
		return err
	}
	return c.readEmulation(d.Emulation)
}

// ReadTransform takes the descriptors of a transform, whose own arguments are in Args already. The C API's B and C
// are the Problem's C and D.
func (c *Call) ReadTransform(desc, layoutA, layoutB, layoutC backend.Addr) error {
	d, err := Transforms.view(desc, new(Transform))
	if err != nil {
		return err
	}
	opA, opB := d.OpA, d.OpB
	c.stamp = stamp{}
	p := &c.Problem
	*p = backend.Problem{
		Kind: backend.Transform, ScaleType: d.ScaleType, PointerMode: d.PointerMode, Fill: abi.FillFull, Epilogue: abi.EpilogueNone,
	}
	if c.Args.C.Data == 0 {
		layoutB, opB = layoutC, abi.OpN
	}
	if c.Args.A.Data == 0 && c.alphaMayBeZero() { // any matrix of A's shape can stand in
		layoutA, opA, c.Args.A.Data = layoutB, opB, cmp.Or(c.Args.C.Data, c.Args.D.Data)
	}
	if err := c.readLayouts([4]backend.Addr{layoutA, 0, layoutB, layoutC}); err != nil {
		return err
	}
	p.A.Op, p.C.Op = opA, opB
	for _, m := range p.Matrices() {
		if m.Plane != 0 { // a transform's stride counts whole elements; the clamp keeps an absurd one absurd
			m.Stride = 2 * max(min(m.Stride, 1<<61), -1<<61)
		}
	}
	return nil
}

func (c *Call) alphaMayBeZero() bool {
	p, alpha := &c.Problem, c.Args.Alpha
	return p.PointerMode != abi.PointerHost || alpha != 0 && backend.LoadComplex(p.ScaleType, alpha, 0) == 0
}

// readLayouts starts with D, whose batch count the others must have.
func (c *Call) readLayouts(handles [4]backend.Addr) error {
	p := &c.Problem
	for role := backend.RoleD; role >= backend.RoleA; role-- {
		if !p.Uses(role) {
			continue
		}
		l, err := Layouts.view(handles[role], new(Layout))
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name(role), err)
		}
		if role == backend.RoleD {
			p.Batch = int64(l.BatchCount)
		} else if int64(l.BatchCount) != p.Batch {
			return invalid("%s: its batch count is %d, but %s's is %d", p.Name(role), l.BatchCount, p.Name(backend.RoleD), p.Batch)
		}
		m, operand := p.Matrix(role), c.Args.Operand(role)
		m.Type, m.Order, m.Batch, m.Plane = l.Type, l.Order, l.BatchMode, l.Plane
		if l.BatchMode == abi.BatchGrouped {
			m.SizeWidth, m.LDWidth = l.SizeWidth, l.LDWidth
			operand.Rows, operand.Cols, operand.LD = l.RowsArray, l.ColsArray, l.LDArray
		} else {
			m.Rows, m.Cols, m.LD = l.Rows, l.Cols, l.LD
		}
		if l.BatchMode == abi.BatchStrided {
			m.Stride = c.stride(l.Stride)
		}
	}
	return nil
}

func (c *Call) stride(given int64) int64 {
	if c.Problem.Batch <= 1 {
		return 0
	}
	return given
}

func (c *Call) readBatchStrides(d *Matmul) error {
	p := &c.Problem
	switch {
	case uint64(d.AlphaBatchStride|d.BetaBatchStride) > 1:
		return invalid("the batch strides of alpha and beta are %d and %d, but each must be 0 or 1", d.AlphaBatchStride, d.BetaBatchStride)
	case p.Grouped() && p.Epilogue.HasBias() && uint64(d.BiasStride) > 1:
		return invalid("bias: the batch stride of a grouped batch must be 0 or 1, not %d", d.BiasStride)
	}
	p.AlphaStride, p.AlphaPerBatch, p.BetaPerBatch = c.stride(d.AlphaVectorStride), d.AlphaBatchStride == 1, d.BetaBatchStride == 1
	return nil
}

func (c *Call) readEpilogue(d *Matmul) {
	p, args := &c.Problem, &c.Args
	if p.Epilogue.HasBias() {
		p.Bias.Type, args.Bias.Data = d.BiasType, d.Bias
		if d.BiasType == abi.Unset {
			p.Bias.Type = p.DefaultBiasType()
		}
		if p.Grouped() && d.BiasStride == 1 {
			p.Bias.Batch = abi.BatchPointers
		} else {
			p.Bias.Stride = c.stride(d.BiasStride)
		}
	}
	if p.Epilogue.HasAux() {
		p.Aux.Type, p.Aux.LD, p.Aux.Stride, args.Aux.Data = d.AuxType, d.AuxLD, c.stride(d.AuxStride), d.Aux
		if d.AuxType == abi.Unset || p.Epilogue.AuxIsMask() {
			p.Aux.Type = p.DefaultAuxType()
		}
	}
	p.ShapeEpilogue()
}

func (c *Call) readScales(d *Matmul) error {
	p, args := &c.Problem, &c.Args
	if lowest := min(d.ScaleModeA, d.ScaleModeB, d.ScaleModeC, d.ScaleModeD, d.ScaleModeAux, d.ScaleModeOut); lowest < 0 {
		return invalid("scale mode %d is unknown", lowest)
	}
	// A block mode on a factor counts even without its pointer, which the heuristic does not need.
	p.A.Scale, args.A.Scale = scaleOf(d.ScaleModeA, d.ScaleA, true)
	p.B.Scale, args.B.Scale = scaleOf(d.ScaleModeB, d.ScaleB, true)
	p.C.Scale, args.C.Scale = scaleOf(d.ScaleModeC, d.ScaleC, false)
	p.D.Scale, args.D.Scale = scaleOf(d.ScaleModeD, d.ScaleD, false)
	p.OutScale, args.OutScale = scaleOf(d.ScaleModeOut, d.ScaleOut, p.D.Type.IsNarrow())
	p.AmaxD, args.AmaxD = d.AmaxD != 0, d.AmaxD
	if p.Epilogue.HasAux() && !p.Epilogue.AuxIsMask() {
		p.Aux.Scale, args.Aux.Scale = scaleOf(d.ScaleModeAux, d.ScaleAux, false)
		if p.Epilogue.WritesAux() {
			p.AmaxAux, args.AmaxAux = d.AmaxAux != 0, d.AmaxAux
		}
	}
	return nil
}

func scaleOf(mode int32, pointer backend.Addr, required bool) (backend.Scale, backend.Addr) {
	if scale := backend.Scale(mode + 1); pointer != 0 || required && !scale.IsUniform() {
		return scale, pointer
	}
	return backend.ScaleNone, 0
}

func (c *Call) readEmulation(handle backend.Addr) error {
	if handle == 0 {
		return nil
	}
	e, err := Emulations.view(handle, new(Emulation))
	if err != nil {
		return err
	}
	h := &c.Problem.Hints
	h.Emulated, h.Strategy, h.SpecialValues = 1, e.Strategy, e.SpecialValues
	h.MantissaControl, h.MaxMantissaBits, h.MantissaOffset = e.MantissaControl, e.MaxMantissaBits, e.MantissaOffset
	c.Args.MantissaBits = e.MantissaBitsOut
	return nil
}

// ReadPreference takes a preference descriptor.
func ReadPreference(handle backend.Addr) (backend.Preference, error) {
	p, err := Preferences.view(handle, new(Preference))
	if err != nil {
		return backend.Preference{}, err
	}
	if !p.Search.Known() {
		err = invalid("search mode %v is unknown", p.Search)
	}
	return backend.Preference{
		Workspace: p.Workspace, ImplMask: p.ImplMask, Search: p.Search, ReductionMask: abi.Reductions(p.ReductionMask), MaxWavesBits: p.MaxWavesBits,
		SMCount: p.SMCount, Align: [4]uint32{p.AlignA, p.AlignB, p.AlignC, p.AlignD}, Average: [3]uint64{p.AverageK, p.AverageM, p.AverageN},
	}, err
}
