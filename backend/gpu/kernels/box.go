package kernels

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A SkinnyLoop is a main loop of the shallow or the deep GEMM.
type SkinnyLoop struct {
	// Core is the factors' type.
	Core abi.DataType
	// A task is a warp's on tensor cores, and otherwise a thread's.
	TaskRows, TaskCols int64
	TensorCores        bool
	// PerSM is how many of its blocks an SM holds.
	PerSM int64
	driver.Kernel
}

func skinnyLoops(source string, threads int) map[abi.DataType][]*SkinnyLoop {
	cores := map[string]abi.DataType{"BF16": abi.BF16, "F16": abi.F16, "I8": abi.I8, "F32": abi.F32, "F64": abi.F64}
	loops := map[abi.DataType][]*SkinnyLoop{}
	for _, v := range variantsOf(source) {
		loop := &SkinnyLoop{cores[v.macro("CORE")], v.number("ROWS"), v.number("COLS"), v.macro("LOOP") != "ThreadLoop", v.number("PER_SM"), v.kernel(v.name, threads)}
		loop.Overlaps = true
		loops[loop.Core] = append(loops[loop.Core], loop)
	}
	return loops
}

// StepDepth is how much depth one step of the loop takes.
func (l *SkinnyLoop) StepDepth() int64 {
	switch {
	case !l.TensorCores:
		return 1
	case l.Core.Bits() == 16:
		return 16
	default:
		return 8
	}
}

// A Product is a problem as the skinny GEMMs see it: two factors in rows of depth, and D or its transpose.
type Product struct {
	// Swapped computes Dᵀ = BᵀAᵀ.
	Swapped                  bool
	Rows, Cols, Depth, Batch int64
	a, b, d                  layout
}

// A layout is a term with no address, the size of its elements, the alignment of its first, and its span.
type layout struct {
	term
	size, alignment, span int64
}

// ProductOf describes a problem.
func ProductOf(p *backend.Problem, key *gpu.Key, swapped bool) Product {
	layoutOf := func(role backend.Role, transposed bool) layout {
		m := p.Matrix(role)
		_, span := m.Span(p.Batch)
		l := layout{termOf(m, 0), m.Type.Bytes(1), int64(key.Align[role]), span}
		if transposed {
			l.down, l.across = l.across, l.down
		}
		if l.indirect != 0 {
			l.alignment = l.size
		}
		return l
	}
	x := Product{swapped, p.M(), p.N(), p.K(), p.Batch, layoutOf(backend.RoleA, false), layoutOf(backend.RoleB, true), layoutOf(backend.RoleD, swapped)}
	if swapped {
		x.Rows, x.Cols, x.a, x.b = x.Cols, x.Rows, x.b, x.a
	}
	return x
}

func (x *Product) unswapped(rows, cols int64) (m, n int64) {
	if x.Swapped {
		return cols, rows
	}
	return rows, cols
}

// Gathers reports whether tensor cores must read each factor an element at a time.
func (x *Product) Gathers() (a, b bool) {
	gathers := func(l *layout) bool { return l.size != 2 || (l.alignment|max(l.down, l.across))%pieceBytes != 0 }
	return gathers(&x.a), gathers(&x.b)
}

func (x *Product) linear(o *output) int64 {
	switch epilogue := abi.Epilogue(o.epilogue); {
	case o.alpha.data != 0 || o.c.data != 0 || o.beta != coefficient{} || o.bias.indirect != 0 || epilogue != abi.EpilogueNone && epilogue != abi.EpilogueBias:
		return notLinear
	case epilogue == abi.EpilogueBias:
		return biasOfRows + flag(x.Swapped)
	default:
		return unscaled + flag(o.alpha.re != 1)
	}
}

// factors are the addresses of the first factor and the second.
func (x *Product) factors(args *backend.Args) (a, b backend.Addr) {
	if x.Swapped {
		return args.B.Data, args.A.Data
	}
	return args.A.Data, args.B.Data
}

func divisorOf(n int64) divisor { return divisor{n, ^uint64(0) / uint64(max(n, 1))} }

// A part of a dimension is so much of the whole. The parts lie end to end.
type part struct{ count, whole int64 }

// step is that from one part to the next, or 0 if there is only one.
func (p part) step(each int64) int64 { return flag(p.count < p.whole) * p.count * each }

// box lays out some matrices, rows and columns of a term, from an offset in shared memory, and returns where they end.
// Runs that follow each other closely are copied as one, though only a box that is read may have gaps between them.
func (l *layout) box(threads int, offset int64, matrices, rows, cols part, read bool) (b box, end int64) {
	b = box{span: l.span, global: l.term, offset: offset, down: l.size, across: l.size}
	length, runs, pitch, sharedPitch := rows.count*l.size, cols.count, l.across, &b.across
	perElement, perRun, linesPerRun := &b.length.perRow, &b.length.perCol, &b.lines.perCol
	if l.across == l.size && (l.down != l.size || rows.count == 1) {
		length, runs, pitch, sharedPitch, b.byRows = cols.count*l.size, rows.count, l.down, &b.down, 1
		perElement, perRun, linesPerRun = perRun, perElement, &b.lines.perRow
	}
	stride := l.stride * flag(matrices.count > 1 && l.indirect == 0)
	pitch *= flag(runs > 1)
	starts := l.alignment | stride | matrices.step(l.stride) | rows.step(l.down) | cols.step(l.across)
	*perElement, b.aligned = l.size, flag((starts|pitch)%pieceBytes == 0)

	joins := func(step, conflicting int64) bool { // a multiple of that would keep to a few banks
		return (step == length || read && step >= 0 && step <= length+pieceBytes) && (step%conflicting != 0 || step == 0)
	}
	bytes, lines := length, matrices.count // of a matrix in shared memory
	if runs == 1 || joins(pitch, 32) {
		length += (runs - 1) * pitch
		bytes, *sharedPitch, *perRun, b.length.base, runs = length, pitch, pitch, -pitch, 1
	} else {
		starts |= pitch
		*sharedPitch = spaced(length, pitch, starts, pieceBytes<<flag(l.size == 8 || l.size == 4 && read && b.byRows == 0))
		bytes += (runs - 1) * *sharedPitch
	}
	switch strided := l.indirect == 0; {
	case runs == 1 && (matrices.count == 1 || strided && joins(stride, 64)):
		b.stride, b.length.perMatrix, b.length.base, b.piecesPerPass = stride, stride, b.length.base-stride, divisorOf(int64(threads))
		return b, offset + backend.RoundUp((matrices.count-1)*stride+bytes+pieceBytes, pieceBytes)
	case matrices.count == 1:
		*linesPerRun, b.line, lines, runs = 1, steps{pitch, *sharedPitch}, runs, 1
	case runs > 1 && strided && stride == runs*pitch:
		b.stride, b.lines.perMatrix, b.line, lines, runs = runs**sharedPitch, runs, steps{pitch, *sharedPitch}, lines*runs, 1
	default:
		b.stride = spaced(bytes, stride, starts, pieceBytes)
		b.lines.perMatrix, b.line, b.run = 1, steps{stride, b.stride}, steps{pitch, *sharedPitch}
	}
	pieces := backend.CeilDiv(length+pieceBytes-int64(gpu.AlignmentOf(starts)), pieceBytes)
	period := pieceBytes / int64(gpu.AlignmentOf(b.line.global)) // after so many lines, the last bits recur
	b.piecesPerRun, b.piecesPerLine = divisorOf(pieces), runs*pieces
	if b.linesPerPass = max(int64(threads)/b.piecesPerLine&^(period-1), period); b.linesPerPass > lines {
		b.linesPerPass = lines
	}
	b.pass = steps{b.linesPerPass * b.line.global, b.linesPerPass * b.line.shared}
	b.piecesPerPass = divisorOf(min(b.piecesPerLine, int64(threads)/b.linesPerPass))
	return b, offset + backend.RoundUp((matrices.count-1)*b.stride+bytes+pieceBytes, pieceBytes)
}

func (b *box) runs(matrices, rows, cols int64) int64 {
	return (matrices*b.lines.perMatrix + rows*b.lines.perRow + cols*b.lines.perCol) * b.piecesPerLine / max(b.piecesPerRun.value, 1)
}

// spaced is the least step in shared memory between runs of some length that keeps the last bits of their global step. It is
// near an odd multiple of a unit, which spreads the runs over the banks.
func spaced(length, step, starts, unit int64) int64 {
	least := length + pieceBytes - int64(gpu.AlignmentOf(starts))
	shared := least + (step-least)&(pieceBytes-1)
	return shared + (unit-(shared+pieceBytes/2)&^(pieceBytes-1))&(2*unit-1)
}
