package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// The ways in which the small-batch driver multiplies.

func (w *worker) multiplyUnpacked(sums *stack, cols span, count int) {
	p, job, format := w.plan, &w.smallArgs, sums.format
	var stored, copied stack
	s := &stored
	w.locateOperand(s, &p.a, 0)
	multiply, rows, columns := p.kernel.SmallGEMV, p.k, p.m
	if p.n > 1 || p.a.down == 1 || p.b.across != 1 || p.m < ukernel.SmallGEMVM {
		multiply, rows, columns = p.kernel.Small, p.m, p.k
		s.transpose()
	}
	if s.format != format || s.down != 1 && rows > 1 {
		s = &copied
		s.setDense(w.smallBuffer(smallA), format, rows, columns)
		if wanted := (held{batch: w.batch}); w.heldA != wanted { // the tasks of a thin product share it
			w.copyStack(&stored, s, rows, columns, count)
			w.heldA = wanted
		}
	}
	s.copyTo(&job.A)
	job.ALD, s = format.Bytes(s.across), &stored
	if w.locateOperand(s, &p.b, cols.start); s.format != format {
		s = &copied
		if s.setDense(w.smallBuffer(smallB), format, p.k, cols.size); stored.down != 1 {
			s.down, s.across = cols.size, 1
		}
		w.copyStack(&stored, s, p.k, cols.size, count)
	}
	s.copyTo(&job.B)
	sums.copyTo(&job.D)
	job.BStep, job.BCol, job.DLD = format.Bytes(s.down), format.Bytes(s.across), format.Bytes(sums.across)
	job.Count, job.M, job.N, job.K = count, p.m, cols.size, p.k
	multiply(job)
}

// multiplyDots takes each element of D through the whole batch.
func (w *worker) multiplyDots(sums *stack, count int) {
	p, job := w.plan, &w.kernelArgs
	byElement := newBlock(sums.At, sums.format, count, p.m*p.n)
	if byElement.cols > 1 {
		byElement.at = w.at(p.unpackedAt)
	}
	job.NextA, job.NextB = w.nextStack(&p.a, count).at, w.nextStack(&p.b, count).at
	kc, run := p.kc, p.kernel.Dots
	if p.takesBF16Dots() {
		run = p.kernel.DotsBF16
	}
	if p.liesAsVectors(&p.a, count) && p.liesAsVectors(&p.b, count) {
		kc = p.k
	}
	for d := 0; d < p.k; d += kc {
		depth := span{d, min(kc, p.k-d)}
		job.M, job.K, job.PartialK = count, depth.size, p.partialKC
		for j := range p.n {
			job.B, job.BCol = w.vectors(&p.b, j, depth, count, smallB)
			for i := range p.m {
				job.A, job.AStep = w.vectors(&p.a, i, depth, count, smallA)
				if job.From, job.To = 0, byElement.address(0, j*p.m+i); d > 0 {
					job.From = job.To
				}
				run(job)
			}
		}
	}
	if byElement.cols > 1 {
		w.transposeWords(byElement, block{at: sums.At, ld: sums.Next})
	}
}

// isVectors reports whether each row of the operand is a run in this format, at equal distances through the batch.
func (f *operand) isVectors(format ukernel.Format) bool {
	return f.format == format && f.across == 1 && f.matrix.Batch == abi.BatchStrided
}

func (p *plan) takesBF16Dots() bool {
	return p.kernel.DotsBF16 != nil && p.a.isVectors(ukernel.BF16) && p.b.isVectors(ukernel.BF16)
}

func (p *plan) liesAsVectors(f *operand, count int) bool {
	return f.isVectors(p.kernel.Sum) && count%ukernel.DotsM == 0 || p.takesBF16Dots()
}

// vectors finds a piece of one row or column of each matrix, or copies it to a buffer, and returns the distance between them.
func (w *worker) vectors(f *operand, outer int, depth span, count, buffer int) (at backend.Addr, next int) {
	var s, copied stack
	w.locateOperand(&s, f, outer)
	s.Offset += s.format.Bytes(depth.start * s.down)
	if !w.plan.liesAsVectors(f, count) {
		copied.setDense(w.smallBuffer(buffer), w.plan.kernel.Sum, depth.size, 1)
		w.copyStack(&s, &copied, depth.size, 1, count)
		return copied.At, copied.Next
	}
	return s.Matrix(0), s.Next
}

func (w *worker) multiplyPacked(sums *stack, count int) {
	p, k, job := w.plan, w.plan.kernel, &w.kernelArgs
	var b stack
	panels := w.packStackOfA(count)
	w.packStackOfB(&b, count)
	word := k.Packed.Word()
	job.M, job.K, job.PartialK, job.From, job.FetchD, job.Rounded = p.m, k.PadK(p.k)/k.Packed.Group(), 0, 0, 0, 0
	job.AStep, job.APanel, job.BStep, job.BCol = word.Bytes(k.MR), panels.ld, word.Bytes(1), b.format.Bytes(b.across)
	w.pace(&job.FetchA, w.nextStack(&p.a, count), count*p.panelRows(), p.n)
	w.pace(&job.FetchB, w.nextStack(&p.b, count), count*p.panelRows(), p.n)
	for i := range count {
		job.A, job.B = panels.address(0, i*panels.cols/count), b.Matrix(i)
		job.To, job.ToLD = w.smallBuffer(smallSums), k.Sum.Bytes(p.smallLD)
		job.SetResult(k, sums.format, sums.Matrix(i), sums.format.Bytes(sums.across))
		job.Across(k.Run, k.NR, p.n)
	}
}

// packStackOfA returns a block with a column for each panel.
func (w *worker) packStackOfA(count int) block {
	p, k := w.plan, w.plan.kernel
	each, size := p.panelRows()/k.MR, k.MR*k.PadK(p.k)
	panels := block{w.smallBuffer(smallA), size, count * each, k.Packed.Bytes(size), k.Packed}
	if padded := (held{}); each*size != p.m*p.k && w.heldA != padded { // the padding stays zero from task to task
		panels.slice(0, 0, size, p.smallBatch*each).clear()
		w.heldA = padded
	}
	w.found = packedExponents{min: math.MaxUint8}
	var from, to stack
	for panel := range each {
		op, length, runs := p.packingOfA(min(k.MR, p.m-panel*k.MR))
		if w.locateOperand(&from, &p.a, panel*k.MR); op != ukernel.Transposed {
			from.transpose()
		}
		to.setDense(panels.address(0, panel), k.Packed, k.MR*k.Packed.Group(), each*k.PadK(p.k)/k.Packed.Group())
		w.packStack(op, &from, &to, length, runs, count)
	}
	w.kernelArgs.MinExpA = w.finishA(panels, span{0, p.k})
	return panels
}

// packStackOfB leaves B where it lies if the kernel can read it there.
func (w *worker) packStackOfB(b *stack, count int) {
	p, k := w.plan, w.plan.kernel
	var stored stack
	w.locateOperand(&stored, &p.b, 0)
	b.setDense(w.smallBuffer(smallB), k.Packed, k.PadK(p.k), p.n)
	columns := block{b.At, b.across, count * p.n, k.Packed.Bytes(b.across), k.Packed}
	from := block{stored.Matrix(0), p.k, columns.cols, k.Packed.Bytes(stored.across), k.Packed}
	isOneMatrix := count == 1 || !stored.Indirect && stored.Next == p.n*from.ld
	asPacked := p.isAsPacked(&p.b) && !k.ScratchOnly && k.PermuteA == nil && (!k.AlignedB || (int(from.at)|from.ld)%ukernel.CacheLine == 0)
	switch {
	case p.b.across == 1 && asPacked && (isOneMatrix || k.MinExponent == nil):
		*b, columns = stored, from
	case !p.suitsPackB() || !isOneMatrix:
		if from = columns; columns.rows != p.k {
			columns.clear()
		}
		if p.b.across == 1 {
			w.packStack(ukernel.Straight, &stored, b, p.k, p.n, count)
		} else {
			w.transposeStackOfB(&stored, b, count)
		}
	}
	w.kernelArgs.MinExpB = math.MaxUint8
	w.finishB(from, columns, span{0, p.k})
}

// transposeStackOfB packs an N-major B by way of its words.
func (w *worker) transposeStackOfB(stored, b *stack, count int) {
	p, group := w.plan, b.format.Group()
	var words stack
	words.setDense(w.staging, b.format, p.n*group, backend.CeilDiv(p.k, group))
	stored.transpose()
	w.packStack(ukernel.Interleaved, stored, &words, p.n, p.k, count)
	w.packStack(ukernel.Transposed, &words, b, p.n*group, backend.CeilDiv(p.k, group), count)
}

// nextStack is where the next task's matrices lie, if the batch is strided.
func (w *worker) nextStack(f *operand, count int) region {
	if f.matrix.Batch != abi.BatchStrided {
		return runAt(w.scratch, 0)
	}
	bytes := f.format.Bytes(int(f.matrix.Stride))
	return runAt(plus(w.args.Operand(f.role).Data, (w.batch+count)*bytes), count*max(bytes, 0))
}
