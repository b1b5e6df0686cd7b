package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A stack is the same block of several matrices of a batch. The small-batch driver moves one with a single call of a pack kernel.
type stack struct {
	ukernel.Batch
	down, across int // in elements
	format       ukernel.Format
}

// locateStack finds the matrices in a role from the worker's batch on. The block starts at column j of the given steps.
func (w *worker) locateStack(s *stack, role backend.Role, format ukernel.Format, down, across, j int) {
	m := w.plan.Matrix(role)
	s.down, s.across, s.format = down, across, format
	if s.Indirect, s.Next = m.Batch != abi.BatchStrided, format.Bytes(int(m.Stride)); s.Indirect {
		s.Next = 8
	}
	s.At, s.Offset = plus(w.args.Operand(role).Data, w.batch*s.Next), format.Bytes(j*across)
}

// setDense lays column-major blocks one after another, in scratch memory.
func (s *stack) setDense(at backend.Addr, f ukernel.Format, ld, cols int) {
	s.At, s.Next, s.Indirect, s.Offset, s.down, s.across, s.format = at, f.Bytes(ld*cols), false, 0, 1, ld, f
}

func (s *stack) transpose() { s.down, s.across = s.across, s.down }

// isStackable reports whether a stack can describe the view.
func (v *view) isStackable() bool { return v.tiles == nil && v.spread == 1 && v.format != ukernel.E2M1 }

// copyStack converts count blocks. One of the stacks has f32 or f64, unless their formats are the same.
func (w *worker) copyStack(from, to *stack, rows, cols, count int) {
	if from.down != 1 && rows > 1 || cols == 1 && to.down != 1 {
		from.transpose()
		to.transpose()
		defer from.transpose()
		defer to.transpose()
		rows, cols = cols, rows
	}
	if to.down == 1 || rows == 1 {
		w.packStack(ukernel.Straight, from, to, rows, cols, count)
	} else {
		w.transposeStack(from, to, rows, cols, count)
	}
}

// transposeStack copies from column-major blocks to row-major ones.
func (w *worker) transposeStack(from, to *stack, rows, cols, count int) {
	format := from.format
	asWords := format == ukernel.I32 && to.format == format
	if to.transpose(); asWords {
		from.format, to.format = format.Word(), format.Word()
	}
	var staged stack
	switch {
	case to.format <= ukernel.F64 && w.packStack(ukernel.Transposed, from, to, rows, cols, count):
	case to.format <= ukernel.F64 && from.format.Bits() <= to.format.Bits():
		staged.setDense(w.staging, to.format, rows, cols)
		w.packStack(ukernel.Straight, from, &staged, rows, cols, count)
		w.packStack(ukernel.Transposed, &staged, to, rows, cols, count)
	default:
		staged.setDense(w.staging, from.format, cols, rows)
		w.packStack(ukernel.Transposed, from, &staged, rows, cols, count)
		w.packStack(ukernel.Straight, &staged, to, cols, rows, count)
	}
	if to.transpose(); asWords {
		from.format, to.format = format, format
	}
}

// packStack runs a pack kernel, if there is one, on the columns of from. It joins what is adjacent into longer runs.
func (w *worker) packStack(op ukernel.PackOp, from, to *stack, length, runs, count int) bool {
	job, indirect, layers := &w.packArgs, from.Indirect || to.Indirect, count
	fromRun, toRun := from.format.Bytes(from.across), to.format.Bytes(to.across)
	joinRuns := func() {
		if fromRun == from.format.Bytes(length) && toRun == to.format.Bytes(length) {
			length, runs = length*runs, 1
		}
	}
	if op == ukernel.Straight {
		if joinRuns(); runs == 1 && !indirect {
			fromRun, toRun = from.Next, to.Next
		}
		if !indirect && from.Next == runs*fromRun && to.Next == runs*toRun {
			runs, layers = runs*count, 1
			joinRuns()
		}
	}
	pack := w.isa.FindPack(op, from.format, to.format, length, runs)
	if pack == nil {
		return false
	}
	job.Count, job.FromRun, job.ToRun, job.FromLayer, job.ToLayer, job.Ahead = runs, fromRun, toRun, from.Next, to.Next, 16*ukernel.CacheLine
	calls := 1
	if indirect {
		calls, layers = count, 1
	}
	for i := range calls {
		job.From, job.To, job.Length, job.Layers = from.Matrix(i), to.Matrix(i), length, layers
		pack.Run(job)
		w.found.note(pack, job)
	}
	return true
}

// copyTo goes field by field, because a wider copy would wait for the narrow stores that came just before.
func (s *stack) copyTo(b *ukernel.Batch) {
	b.At, b.Next, b.Indirect, b.Offset = s.At, s.Next, s.Indirect, s.Offset
}
