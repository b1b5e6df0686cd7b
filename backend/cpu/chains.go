package cpu

import "github.com/blaslt/blaslt/backend"

// Threads may share out the depth, in parts that are each summed from zero anyway (see order.go): the chains of a deep
// product with few rows and columns, or the strands of a sweep, which is faster the more rows it has. Tasks leave the
// parts' sums in the leader's scratch memory, and a second job adds them in order and finishes them.

// keptPartsBytes is the most that all the parts' sums may take.
const keptPartsBytes = 8 << 20

// mayShareDepth reports whether a task may take so much of the depth, which is a chain, or a stretch if it has them.
func (p *plan) mayShareDepth(taskDepth int) bool {
	if taskDepth < floatChainDepth && (!p.sweeps() || p.depth%strandUnit != 0 || p.rows%p.kernel.rows != 0) {
		return false
	}
	return taskDepth > 0 && taskDepth < p.depth && p.parts == 1 && !p.Epilogue.SumsD() &&
		float64(p.Batch)*float64(p.keptParts(taskDepth))*float64(p.cols)*float64(p.keptPartLD()) <= keptPartsBytes
}

func (p *plan) sharesDepth() bool   { return p.depthTasks > 1 }
func (p *plan) sharesStrands() bool { return p.sharesDepth() && p.taskDepth < floatChainDepth }

// partsPerTask is one chain, or the strands of a stretch.
func partsPerTask(taskDepth int) int {
	if taskDepth < floatChainDepth {
		return strands
	}
	return 1
}

func (p *plan) keptParts(taskDepth int) int {
	return backend.CeilDiv(p.depth, taskDepth) * partsPerTask(taskDepth)
}

func (p *plan) keptPartLD() int { return p.kernel.sum.bytes(padRows(p.rows)) }

// keptPart is the place for the sums of one of this batch's parts.
func (w *worker) keptPart(rows, cols span, part int) block {
	p := w.plan
	all := block{at: plus(w.shared.scratch, p.keptPartsAt), ld: p.keptPartLD(), format: p.kernel.sum}
	return all.slice(rows.start, (w.batch*p.keptParts(p.taskDepth)+part)*p.cols+cols.start, rows.size, cols.size)
}

// endChains takes the sums of the chains that end with this block of depth.
func (w *worker) endChains(rows, cols, depth span, at backend.Addr) {
	p := w.plan
	switch sums := (block{at, rows.size, cols.size, p.sumsLD, p.kernel.sum}); {
	case p.sharesStrands():
	case p.sharesDepth():
		w.convert(straight, sums, w.keptPart(rows, cols, depth.start/floatChainDepth))
	default:
		w.joinChains(sums, depth.end())
	}
}

// joinChains adds the chains that end at this depth to those before them. After the last, sums has the total.
func (w *worker) joinChains(sums block, end int) {
	p, totals := w.plan, sums
	totals.at = plus(sums.at, p.totalsGap)
	switch end {
	case p.chainDepth:
		w.convert(straight, sums, totals)
	case p.depth:
		w.addSums(sums, totals, w.finisher.ones(sums.rows))
	default:
		w.addSums(totals, sums, w.finisher.ones(sums.rows))
	}
}

// addSums takes what finisher.ones gives.
func (w *worker) addSums(into, from block, ones backend.Addr) {
	if into.format != i32 {
		w.runStage(w.finisher.stages.accumulate, into, from, ones, 0)
		return
	}
	for j := range into.cols {
		totals := backend.Slice[int32](into.address(0, j), into.rows)
		for i, sum := range backend.Slice[int32](from.address(0, j), len(totals)) {
			totals[i] += sum
		}
	}
}

// A totalling is the second job of a call whose depth is shared out. Its tasks are narrow strips.
type totalling call

func (w *worker) totalParts(c *call) error {
	p := c.plan
	terms := int(p.Batch) * p.keptParts(p.taskDepth) * p.rows * p.cols
	tasks := int(p.Batch) * p.rowTasks * backend.CeilDiv(p.cols, p.totalledCols())
	return w.lead((*totalling)(c), tasks, effortOf(float64(terms)/4, p.threads))
}

func (p *plan) totalledCols() int {
	if p.swapped { // these are rows of D, which may share the bytes of a mask or a block of scales
		return p.cols
	}
	return min(backend.CeilDiv(p.cols, p.threads), p.stripCols, p.blockCols)
}

func (t *totalling) join(w *worker) { w.attach((*call)(t)) }

func (t *totalling) do(w *worker, first, end int) error {
	p, f := t.plan, &w.finisher
	width := p.totalledCols()
	strips := backend.CeilDiv(p.cols, width)
	for task := first; task < end; task++ {
		j := task / p.rowTasks % strips * width
		rows, cols := p.rowsOf(task%p.rowTasks), span{j, min(width, p.cols-j)}
		w.batch = task / p.rowTasks / strips
		if f.begin(); f.ignoresProduct() {
			f.finishGiven(rows, cols)
			continue
		}
		sums := block{w.sums(0, 0), rows.size, cols.size, p.sumsLD, p.kernel.sum}
		for start := 0; start < p.depth; start += floatChainDepth {
			chain := span{start, min(floatChainDepth, p.depth-start)}
			if w.fetchChains(rows, cols, chain, sums); p.depth > floatChainDepth {
				w.joinChains(sums, chain.end())
			}
		}
		f.finishSums(rows, cols, sums.at, 0, sums.ld)
	}
	return nil
}

// fetchChains makes the sums of one chain from its kept parts.
func (w *worker) fetchChains(rows, cols, chain span, sums block) {
	p := w.plan
	if !p.sharesStrands() {
		w.convert(straight, w.keptPart(rows, cols, chain.start/floatChainDepth), sums)
		return
	}
	sums.clear()
	ones := w.finisher.ones(rows.size)
	for part := chain.start / p.stretch * strands; part < backend.CeilDiv(chain.end(), p.stretch)*strands; part++ {
		w.addSums(sums, w.keptPart(rows, cols, part), ones)
	}
}
