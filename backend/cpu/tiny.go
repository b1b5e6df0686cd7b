package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A tiny product takes less time to multiply than to set up. So a strided batch of them goes through
// each of pack, multiply and finish a bunch at a time, with one move for the whole bunch.

// bunchBytes is the most that a bunch keeps of one operand. Three times this fits in the first-level cache.
const bunchBytes = 8 << 10

// A bunched is an operand of every product of a bunch, in the kernel's format.
type bunched struct {
	first block
	next  int // bytes to the same operand of the next product
}

// bunchSize is how many products go in a bunch, or 0 if the plan's are not tiny and simple.
func (p *plan) bunchSize() int {
	k := p.kernel
	if k == nil || !k.strided || k.packed.group() != 1 || p.tasks != 1 || p.depth == 0 || p.swapped || p.Epilogue.SumsD() {
		return 0
	}
	for _, f := range [...]*factor{&p.left, &p.right} {
		if !f.isPlain() || f.format == e2m1 || f.matrix.Batch != abi.BatchStrided {
			return 0
		}
	}
	rows := padRows(p.panelRows)
	return bunchBytes / k.packed.bytes(max(rows*p.depth, p.depth*p.cols, rows*p.cols))
}

// runTiny computes the products from first to end.
func (w *worker) runTiny(first, end int) {
	p, f := w.plan, &w.finisher
	for ; first < end; first += p.bunch {
		count := min(p.bunch, end-first)
		w.batch = first
		if f.begin(); f.ignoresProduct() && !p.coefficientsVary {
			w.finishBunch(count, bunched{})
			continue
		}
		w.locate(&w.left)
		w.locate(&w.right)
		together := f.storesSums() && !p.coefficientsVary && p.D.Batch == abi.BatchStrided && f.d.down == 1 && f.d.format != e2m1
		whole, sums := p.rows == p.panelRows, w.bunchAt(2, p.panelRows, p.cols)
		if !together {
			sums = w.bunchAt(2, padRows(p.panelRows), p.cols)
		}
		d := bunched{f.d.runs(0, 0, p.rows, p.cols), f.d.format.bytes(int(p.D.Stride))}
		direct := together && whole && f.d.format == p.kernel.sum
		if direct {
			sums = d
		}
		w.multiplyBunch(count, whole, sums)
		switch sums.first.rows = p.rows; {
		case !together:
			w.finishBunch(count, sums)
		case !direct:
			w.convertBunch(straight, sums, d, count)
		}
	}
}

// bunchAt lays out the left operands (0), the right ones (1) or the sums (2) of a bunch.
func (w *worker) bunchAt(which, rows, cols int) bunched {
	f := w.plan.kernel.packed
	return bunched{block{w.at(w.plan.bunchAt + which*bunchBytes), rows, cols, f.bytes(rows), f}, f.bytes(rows * cols)}
}

func (w *worker) multiplyBunch(count int, whole bool, sums bunched) {
	p, k, job := w.plan, w.plan.kernel, &w.product
	a := w.packBunch(&w.left, whole, count)
	b := w.packBunch(&w.right, true, count)
	size := k.packed.bytes(1)
	job.rows, job.depth, job.from, job.toLD = p.rows, p.depth, 0, sums.first.ld
	job.aStep, job.aPanel, job.bStep, job.bCol = a.first.ld, k.rows*size, b.first.ld, size
	if w.right.down != 1 {
		job.bStep, job.bCol = size, b.first.ld
	}
	job.later, job.laterStep, job.laterCall, job.final = a.first.at, 0, 0, 0
	for i := range count {
		job.a, job.b, job.to = plus(a.first.at, i*a.next), plus(b.first.at, i*b.next), plus(sums.first.at, i*sums.next)
		job.across(k.multiply, k.cols, p.cols)
	}
}

// packBunch converts an operand unless it can be used where it lies. The left one comes out along
// its rows, in whole panels, and the right one as it lay.
func (w *worker) packBunch(f *factor, whole bool, count int) bunched {
	p, isLeft := w.plan, f == &w.left
	outer, how := p.cols, straight
	if isLeft {
		outer = p.rows
	}
	from := bunched{f.runs(0, 0, outer, p.depth), f.format.bytes(int(f.matrix.Stride))}
	if f.down != 1 {
		from.first.rows, from.first.cols, from.first.ld = p.depth, outer, f.format.bytes(f.down)
		if isLeft {
			how = turned
		}
	}
	if f.format == p.kernel.packed && whole && how == straight {
		return from
	}
	to := w.bunchAt(1, from.first.rows, from.first.cols)
	if isLeft {
		if to = w.bunchAt(0, p.panelRows, p.depth); !whole {
			clear(backend.Slice[byte](to.first.at, count*to.next))
		}
	}
	if !w.convertBunch(how, from, to, count) {
		v := f.view
		for i := range count {
			w.load(&v, 0, 0, block{plus(to.first.at, i*to.next), p.rows, p.depth, to.first.ld, to.first.format})
			v.first += int(f.matrix.Stride)
		}
	}
	return to
}

func (w *worker) convertBunch(how shape, from, to bunched, count int) bool {
	job, source, target := &w.move, from.first, to.first
	*job = move{
		from: source.at, to: target.at, length: source.rows, count: source.cols, layers: count,
		fromRun: source.ld, toRun: target.ld, fromLayer: from.next, toLayer: to.next, ahead: 16 * cacheLine,
	}
	if how == straight && source.ld == source.format.bytes(source.rows) && target.ld == target.format.bytes(source.rows) {
		job.length, job.count = source.rows*source.cols, 1
	}
	m := w.isa.mover(how, source.format, target.format, job.length, job.count)
	if m != nil {
		m.run(job)
	}
	return m != nil
}

// finishBunch finishes one product at a time, from w.batch on.
func (w *worker) finishBunch(count int, sums bunched) {
	p, f := w.plan, &w.finisher
	for i := range count {
		f.begin()
		for j := 0; j < p.cols; j += p.stripCols {
			rows, strip := span{0, p.rows}, span{j, min(p.stripCols, p.cols-j)}
			if f.ignoresProduct() {
				f.finishGiven(rows, strip)
				continue
			}
			x := sums.first.slice(0, j, p.rows, strip.size)
			x.at = plus(x.at, i*sums.next)
			f.finishSums(rows, strip, [2]block{x})
		}
		w.batch++
	}
}
