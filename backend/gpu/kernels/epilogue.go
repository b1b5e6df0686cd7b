package kernels

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// passes are the kernels of one precision.
type passes struct {
	epilogue, generic, transform, complexTransform, sumRows, pack *driver.Kernel
	tileCols                                                      int64
}

func passesOf(t abi.DataType, target string) *passes {
	kernel := func(source, name string) *driver.Kernel {
		built := variantFor(source+"_"+t.String(), target)
		return &driver.Kernel{Module: built.Module, Name: name + "_" + t.String(), Threads: threads}
	}
	return &passes{
		kernel("epilogue", "epilogue"), kernel("epilogue", "generic"), kernel("transform", "transform"), kernel("transform", "complex_transform"),
		kernel("epilogue", "sum_rows"), kernel("epilogue", "pack"), passTileBytes / t.Bytes(1),
	}
}

var passesF32, passesF64, passesOnHopper = passesOf(abi.F32, "70"), passesOf(abi.F64, "70"), passesOf(abi.F32, "90")

// passesIn gives Hopper its own, since rounding to bf16 or FP8 in plain arithmetic takes longer than the memory does.
func passesIn(t abi.DataType, c *driver.Context) *passes {
	switch {
	case t == abi.F64:
		return passesF64
	case c.Capability >= 90:
		return passesOnHopper
	default:
		return passesF32
	}
}

// A tile of theirs has this many rows, and one of the generic kernel as many columns.
const passTileRows = 32

// An Epilogue is a whole call, as the epilogue kernel takes it.
type Epilogue struct {
	argument call
	queue    *driver.Queue
	problem  *backend.Problem
}

// SumType is the type in which the kernels sum a matmul's products.
func SumType(p *backend.Problem) abi.DataType {
	if sum := p.Compute.Accumulator(); sum != abi.F16 {
		return sum
	}
	return abi.F32
}

// NewEpilogue reads the call's host values, and queues what does not wait for the product: zeroing
// the amaxes, and the sums of a factor.
func NewEpilogue(q *driver.Queue, p *backend.Problem, args *backend.Args) *Epilogue {
	f := &Epilogue{queue: q, problem: p}
	f.describe(args)
	for _, amax := range [...]backend.Addr{args.AmaxD, args.AmaxAux} {
		if amax != 0 {
			q.Clear(amax, 4)
		}
	}
	if p.Epilogue.WritesBias() && !p.Epilogue.SumsD() {
		sums := f.argument
		if sums.window = (Window{Batches: Range{0, p.Batch}, Rows: Range{0, p.Bias.Rows}}); p.Epilogue == abi.EpilogueBGradB {
			sums.a = transposed(sums.b)
		}
		f.sumRows(&sums)
	}
	return f
}

func transposed(v view) view {
	v.transposed ^= 1
	return v
}

func (f *Epilogue) sumRows(a *call) {
	*driver.Begin[call](f.queue) = *a
	f.queue.Launch(passesIn(f.problem.FinishType(), f.queue.Context).sumRows, driver.Grid{X: backend.CeilDiv(a.window.Rows.Count, passTileRows), Y: a.window.Batches.Count})
}

func (f *Epilogue) describe(args *backend.Args) {
	p, a := f.problem, &f.argument
	views := [...]*view{&a.a, &a.b, &a.c, &a.d, &a.bias, &a.aux}
	for role := range p.Matrices() {
		if role != backend.RoleC || p.ReadsC(args) {
			*views[role] = viewOf(p, args, role)
		}
	}
	a.alpha, a.beta = coefficientsOf(p, args)
	a.outScales, a.amaxD, a.amaxAux = viewScales(p.OutScales(), args.OutScale), args.AmaxD, args.AmaxAux
	a.isTransform, a.epilogue, a.fill = flag(p.Kind == backend.Transform), int64(p.Epilogue), int64(p.Fill)
	a.scaleType, a.complexScale, a.sumType = int64(p.ScaleType.Real()), flag(p.ScaleType.IsComplex()), int64(SumType(p))
}

// Launch queues the epilogue of a window, whose rows and columns start at multiples of 32. With
// no sums, the kernel multiplies too. A window has all the columns if the epilogue sums D.
func (f *Epilogue) Launch(window Window, sums Buffer) {
	const mostTilesPerJob, colsPerTotal = 8, 256
	p, a, kernels := f.problem, &f.argument, passesIn(f.problem.FinishType(), f.queue.Context)
	a.window, a.sums, a.sumsLD, a.sumsStride = window, sums.Data, sums.LD, sums.Stride
	kernel, tileCols := kernels.epilogue, kernels.tileCols
	switch isComplex := a.complexScale|a.a.isComplex|a.c.isComplex|a.d.isComplex != 0; {
	case p.Kind == backend.Transform && isComplex:
		kernel, tileCols = kernels.complexTransform, tileCols/2
	case p.Kind == backend.Transform:
		kernel = kernels.transform
	case isComplex, sums.Data == 0 && a.alpha != (coefficient{}):
		kernel, tileCols = kernels.generic, passTileRows
	}
	// There are enough jobs to fill the card. Where they sum D's rows, their width must not depend on the window.
	blocks, down := int64(12*f.queue.SMs), backend.CeilDiv(window.Rows.Count, passTileRows)
	a.colsPerJob = tileCols * min(1+down*backend.CeilDiv(window.Cols.Count, tileCols)*window.Batches.Count/blocks/2, mostTilesPerJob)
	if p.Epilogue.SumsD() {
		if a.colsPerJob = colsPerTotal; sums.Data == 0 || sums.Type.Bits() != p.FinishType().Bits() {
			a.colsPerJob = math.MaxInt32
		}
	}
	if !p.Grouped() {
		blocks = min(blocks, down*max(backend.CeilDiv(window.Cols.Count, a.colsPerJob), 1))
	}
	*driver.Begin[call](f.queue) = *a
	f.queue.Launch(kernel, driver.Grid{X: blocks, Y: window.Batches.Count})
	if p.Epilogue.SumsD() && a.colsPerJob < window.Cols.Count {
		f.sumRows(a)
	}
}

// Generic is the kernel that runs any call with no scratch memory. It is quick only for transforms and small products.
type Generic struct{}

func (Generic) String() string { return "generic" }

// Launch queues the call.
func (Generic) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	f, window := NewEpilogue(q, p, args), Window{Range{0, p.Batch}, Range{0, p.M()}, Range{0, p.N()}}
	if a := &f.argument; p.Kind == backend.Transform && p.D.Order != abi.OrderCol && !p.PointerMode.AlphaIsVector() { // D's runs go down the tiles
		a.a, a.c, a.d, window.Rows, window.Cols = transposed(a.a), transposed(a.c), transposed(a.d), window.Cols, window.Rows
	}
	f.Launch(window, Buffer{})
}
