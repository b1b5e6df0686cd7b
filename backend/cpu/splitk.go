package cpu

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/pool"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// Threads may split k, in parts that are each summed from zero anyway (see ukernel/order.go): the k chunks of a deep
// product with few rows and columns, or smaller ones (see splitpartials.go). Tasks leave the
// parts' sums in the leader's scratch memory, and a second job adds them in order and applies the epilogue.

// splitKBytes is the most that all the parts' sums may take.
const splitKBytes = 8 << 20

// maySplitK reports whether a task may take so much of the depth, which is a k chunk, or a KC block if it has them.
func (p *plan) maySplitK(taskK int) bool {
	return taskK > 0 && taskK < p.k && !p.Epilogue.SumsD() &&
		float64(p.Batch)*float64(p.splitParts(taskK))*float64(p.n)*float64(p.splitSumsLD()) <= splitKBytes
}

func (p *plan) splitsK() bool { return p.kTasks > 1 }

// kTasksOf counts the tasks along k, if each takes taskK terms.
func (p *plan) kTasksOf(taskK int) int { return backend.CeilDiv(taskedTerms(p.k, taskK), taskK) }

// partsIn counts the parts in the first terms of a sum, if a task takes taskK of them.
func (p *plan) partsIn(terms, taskK int) int {
	switch {
	case taskK == ukernel.KChunk:
		return backend.CeilDiv(terms, taskK)
	case p.partialKC != 0:
		return backend.CeilDiv(terms, taskK) * ukernel.Partials
	default:
		return terms / p.gemv.Terms
	}
}

func (p *plan) splitParts(taskK int) int { return p.partsIn(taskedTerms(p.k, taskK), taskK) }

func (p *plan) splitSumsLD() int { return p.kernel.Sum.Bytes(padRows(p.m)) }

// splitSums is the place for the sums of one of this batch's parts.
func (w *worker) splitSums(rows, cols span, part int) block {
	p := w.plan
	all := block{at: plus(w.shared.scratch, p.splitSumsAt), ld: p.splitSumsLD(), format: p.kernel.Sum}
	return all.slice(rows.start, (w.batch*p.splitParts(p.taskK)+part)*p.n+cols.start, rows.size, cols.size)
}

// endChunk takes the sums of the k chunks that end with this KC block.
func (w *worker) endChunk(rows, cols, depth span, at backend.Addr) {
	p := w.plan
	switch sums := (block{at, rows.size, cols.size, p.sumsLD, p.kernel.Sum}); {
	case p.splitsPartials():
	case p.splitsK():
		w.convert(ukernel.Straight, sums, w.splitSums(rows, cols, depth.start/ukernel.KChunk))
	default:
		w.addChunk(sums, depth.end())
	}
}

// addChunk adds the k chunks that end at this depth to those before them. After the last, sums has the total.
func (w *worker) addChunk(sums block, end int) {
	p, totals := w.plan, sums
	totals.at = plus(sums.at, p.totalsGap)
	switch end {
	case p.kChunk:
		w.convert(ukernel.Straight, sums, totals)
	case p.k:
		w.addSums(sums, totals, w.epilogue.ones(sums.rows))
	default:
		w.addSums(totals, sums, w.epilogue.ones(sums.rows))
	}
}

// addSums takes what epilogue.ones gives.
func (w *worker) addSums(into, from block, ones backend.Addr) {
	if into.format != ukernel.I32 {
		w.runStage(w.epilogue.stages.Accumulate, into, from, ones, 0)
		return
	}
	for j := range into.cols {
		totals := backend.Slice[int32](into.address(0, j), into.rows)
		for i, sum := range backend.Slice[int32](from.address(0, j), len(totals)) {
			totals[i] += sum
		}
	}
}

// A reduction is the second job of a split-K call. Its tasks are narrow strips.
type reduction call

func (w *worker) reduceSplitK(c *call) error {
	p := c.plan
	terms := int(p.Batch) * p.splitParts(p.taskK) * p.m * p.n
	tasks := int(p.Batch) * backend.CeilDiv(p.m, p.reducedRows()) * backend.CeilDiv(p.n, p.reducedCols())
	return w.lead((*reduction)(c), tasks, pool.EffortOf(float64(terms)/4, p.Threads))
}

// reducedRows gives every thread a task when there are too few columns for that.
func (p *plan) reducedRows() int {
	const least = 128
	return min(backend.RoundUp(max(p.m/backend.CeilDiv(p.Threads, p.n), least), p.rowStep), p.mc)
}

func (p *plan) reducedCols() int {
	if p.swapped { // these are rows of D, which may share the bytes of a mask or a block of scales
		return p.n
	}
	return min(backend.RoundUp(backend.CeilDiv(p.n, p.Threads), p.parts), p.stripCols, p.nc)
}

func (t *reduction) Join(w *worker) { w.attach((*call)(t)) }

func (t *reduction) Do(w *worker, first, end, _ int) error {
	p, f := t.plan, &w.epilogue
	height, width := p.reducedRows(), p.reducedCols()
	down, across := backend.CeilDiv(p.m, height), backend.CeilDiv(p.n, width)
	for task := first; task < end; task++ {
		i, j := task%down*height, task/down%across*width
		rows, cols := span{i, min(height, p.m-i)}, span{j, min(width, p.n-j)}
		w.batch = task / down / across
		if f.begin(); f.ignoresProduct() {
			f.applyWithoutKernel(rows, cols)
			continue
		}
		sums := block{w.sums(0), rows.size, cols.size, p.sumsLD, p.kernel.Sum}
		if p.splitsPartials() {
			w.addPartials(rows, cols, sums)
		} else {
			w.convert(ukernel.Straight, w.splitSums(rows, cols, 0), sums)
			w.addParts(rows, cols, sums, 1, p.kTasks)
		}
		f.applyToSums(rows, cols, sums.at, sums.ld)
	}
	return nil
}

// addParts adds a range of the kept parts to the sums. One call takes a column through all of them, so that their cache misses overlap.
func (w *worker) addParts(rows, cols span, sums block, first, end int) {
	ones := w.epilogue.ones(rows.size)
	for j := 0; j < cols.size && first < end; j++ {
		parts := w.splitSums(rows, span{cols.start + j, end - first}, first)
		parts.ld *= w.plan.n
		w.addSums(block{sums.address(0, j), rows.size, parts.cols, 0, sums.format}, parts, ones)
	}
}
