package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A tiny product takes less time to multiply than to set up. So all that can be is settled in the
// plan, and a batch goes through each of pack, multiply and finish a bunch at a time, with one move
// for the whole bunch.

// bunchBytes is the most that one product keeps of an operand. A bunch of several keeps half of that,
// so that all three operands fit in the first-level cache.
const bunchBytes = 16 << 10

// bunching is how a plan runs tiny products.
type bunching struct {
	bunch      int // how many at once; 0 if the plan's products are not tiny
	operands   [2]bunched
	bareSums   bunched // where the sums go if they are D; its ld is 0 if a bunch cannot go there at once
	keptSumsLD int
}

// A bunched is an operand of all the products of a bunch, as the kernel sees it.
type bunched struct {
	ld, next int // in bytes; next is the distance to that of the next product
	// run converts the operand as move says, or is nil if the operand is used where it lies.
	run  func(*move)
	move move
}

// planBunches leaves bunch at 0 unless the products are tiny, real and simply laid out.
func (p *plan) planBunches() {
	k := p.kernel
	if k == nil || !k.strided || k.packed.group() != 1 || p.tasks != 1 || p.depth == 0 || p.stretch != 0 || p.swapped || p.Epilogue.SumsD() {
		return
	}
	rows := backend.RoundUp(p.rows, k.rows)
	size := k.packed.bytes(max(rows*p.depth, p.depth*p.cols, padRows(rows)*p.cols))
	if size > bunchBytes || !p.bunchFactor(&p.left, p.rows, rows, &p.operands[0]) || !p.bunchFactor(&p.right, p.cols, p.cols, &p.operands[1]) {
		return
	}
	p.bunch, p.keptSumsLD = max(bunchBytes/2/size, 1), k.sum.bytes(padRows(rows))
	if d := &p.d; d.down == 1 && d.format != e2m1 && p.D.Batch == abi.BatchStrided && !p.coefficientsVary {
		p.bareSums = bunched{ld: d.format.bytes(d.across), next: d.format.bytes(int(p.D.Stride))}
		if d.format != k.sum || rows != p.rows {
			m := move{length: p.rows, count: p.cols, fromRun: k.sum.bytes(rows), toRun: p.bareSums.ld, toLayer: p.bareSums.next}
			m.fromLayer = m.fromRun * p.cols
			p.bareSums = bunched{ld: m.fromRun, next: m.fromLayer}
			p.bareSums.convertBy(p.isa, straight, k.sum, d.format, m)
		}
	}
}

// bunchFactor plans an operand. The left one must lie along its rows. The kernel reads whole panels
// of it, so a ragged one is copied to where the excess is other scratch memory, whose sums are dropped.
func (p *plan) bunchFactor(f *factor, outer, padded int, b *bunched) bool {
	if !f.isPlain() || f.format == e2m1 || f.matrix.Batch != abi.BatchStrided {
		return false
	}
	packed, how := p.kernel.packed, straight
	m := move{length: outer, count: p.depth, fromRun: f.format.bytes(f.across), toRun: packed.bytes(outer)}
	if f.down != 1 {
		m.length, m.count, m.fromRun = p.depth, outer, f.format.bytes(f.down)
		if f == &p.left {
			how = turned
		} else {
			m.toRun = packed.bytes(p.depth)
		}
	}
	m.fromLayer, m.toLayer = f.format.bytes(int(f.matrix.Stride)), packed.bytes(outer*p.depth)
	if f.format == packed && padded == outer && how == straight {
		*b = bunched{ld: m.fromRun, next: m.fromLayer}
		return true
	}
	*b = bunched{ld: m.toRun, next: m.toLayer}
	return b.convertBy(p.isa, how, f.format, packed, m)
}

func (b *bunched) convertBy(isa *instructionSet, how shape, from, to format, m move) bool {
	if m.ahead = 16 * cacheLine; how == straight && m.fromRun == from.bytes(m.length) && m.toRun == to.bytes(m.length) {
		m.length, m.count = m.length*m.count, 1
	}
	mover := isa.mover(how, from, to, m.length, m.count)
	if mover != nil {
		b.run, b.move = mover.run, m
	}
	return mover != nil
}

func (w *worker) convertBunch(b *bunched, from, to backend.Addr, count int) {
	w.move = b.move
	w.move.from, w.move.to, w.move.layers = from, to, count
	b.run(&w.move)
}

// runTiny computes the products from first to end.
func (w *worker) runTiny(first, end int) {
	p, f := w.plan, &w.finisher
	kept := w.at(p.bunchAt + 2*bunchBytes)
	for ; first < end; first += p.bunch {
		count := min(p.bunch, end-first)
		w.batch = first
		switch f.begin(); {
		case !f.storesSums() || p.bareSums.ld == 0:
			if !f.ignoresProduct() || p.coefficientsVary {
				w.multiplyBunch(count, kept, p.keptSumsLD, p.keptSumsLD*p.cols)
			}
			w.finishBunch(count, kept)
		case p.bareSums.run == nil:
			w.multiplyBunch(count, f.d.address(0, 0), p.bareSums.ld, p.bareSums.next)
		default:
			w.multiplyBunch(count, kept, p.bareSums.ld, p.bareSums.next)
			w.convertBunch(&p.bareSums, kept, f.d.address(0, 0), count)
		}
	}
}

func (w *worker) multiplyBunch(count int, sums backend.Addr, ld, next int) {
	p, k, job := w.plan, w.plan.kernel, &w.product
	var at [2]backend.Addr
	for i, f := range [...]*factor{&p.left, &p.right} {
		at[i] = plus(w.args.Operand(f.role).Data, f.format.bytes(w.batch*int(f.matrix.Stride)))
		if b := &p.operands[i]; b.run != nil {
			from := at[i]
			at[i] = w.at(p.bunchAt + i*bunchBytes)
			w.convertBunch(b, from, at[i], count)
		}
	}
	a, b, size := &p.operands[0], &p.operands[1], k.packed.bytes(1)
	job.rows, job.depth, job.stranded, job.from, job.toLD = p.rows, p.depth, 0, 0, ld
	job.aStep, job.aPanel, job.bStep, job.bCol = a.ld, k.rows*size, b.ld, size
	if p.right.down != 1 {
		job.bStep, job.bCol = size, b.ld
	}
	job.final = 0
	w.stopWalks()
	for i := range count {
		job.a, job.b, job.to = plus(at[0], i*a.next), plus(at[1], i*b.next), plus(sums, i*next)
		job.across(k.multiply, k.cols, p.cols)
	}
}

// finishBunch finishes one product at a time, from w.batch on.
func (w *worker) finishBunch(count int, sums backend.Addr) {
	p, f := w.plan, &w.finisher
	for i := range count {
		f.begin()
		for j := 0; j < p.cols; j += p.stripCols {
			rows, strip := span{0, p.rows}, span{j, min(p.stripCols, p.cols-j)}
			if f.ignoresProduct() {
				f.finishGiven(rows, strip)
			} else {
				f.finishSums(rows, strip, plus(sums, (i*p.cols+j)*p.keptSumsLD), 0, p.keptSumsLD)
			}
		}
		w.batch++
	}
}
