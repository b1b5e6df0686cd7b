package cpu

import "github.com/blaslt/blaslt/backend"

// A deep product with few rows and columns is shared out by chains, each of which is summed from zero anyway.
// Tasks leave their sums in the leader's scratch memory, and a second job adds them in order and finishes them.

// keptChainsBytes is the most that all the chains' sums may take.
const keptChainsBytes = 16 << 20

func (p *plan) mayShareChains() bool {
	return p.depth > floatChainDepth && p.parts == 1 && !p.Epilogue.SumsD() &&
		float64(p.Batch)*float64(backend.CeilDiv(p.depth, floatChainDepth))*float64(p.cols)*float64(p.keptChainLD()) <= keptChainsBytes
}

func (p *plan) sharesChains() bool { return p.depthTasks > 1 }

func (p *plan) keptChainLD() int { return p.kernel.sum.bytes(padRows(p.rows)) }

// keptChain is the place for the sums of the chain that starts at this depth.
func (w *worker) keptChain(rows, cols span, start int) block {
	p := w.plan
	all := block{at: plus(w.shared.scratch, p.keptChainsAt), ld: p.keptChainLD(), format: p.kernel.sum}
	return all.slice(rows.start, (w.batch*p.depthTasks+start/p.taskDepth)*p.cols+cols.start, rows.size, cols.size)
}

// endChains takes the sums of the chains that end with this block of depth. Unless they are shared out, it adds
// them to those before them, and after the last, sums has the total.
func (w *worker) endChains(rows, cols, depth span, at backend.Addr) {
	p := w.plan
	sums := block{at, rows.size, cols.size, p.sumsLD, p.kernel.sum}
	totals := sums
	totals.at = plus(at, p.totalsGap)
	switch {
	case p.sharesChains():
		w.convert(straight, sums, w.keptChain(rows, cols, depth.start))
	case depth.end() == p.chainDepth:
		w.convert(straight, sums, totals)
	case depth.end() == p.depth:
		w.addSums(sums, totals)
	default:
		w.addSums(totals, sums)
	}
}

func (w *worker) addSums(into, from block) {
	if f := &w.finisher; into.format != i32 {
		w.runStage(f.stages.accumulate, into, from, f.ones(into.rows), 0)
		return
	}
	for j := range into.cols {
		totals := backend.Slice[int32](into.address(0, j), into.rows)
		for i, sum := range backend.Slice[int32](from.address(0, j), len(totals)) {
			totals[i] += sum
		}
	}
}

// A totalling is the second job of a call whose chains are shared out. Its tasks are narrow strips.
type totalling call

func (w *worker) totalChains(c *call) error {
	p := c.plan
	terms := int(p.Batch) * p.depthTasks * p.rows * p.cols
	tasks := int(p.Batch) * p.rowTasks * backend.CeilDiv(p.cols, p.totalledCols())
	return w.lead((*totalling)(c), tasks, effortOf(float64(terms)/2, p.threads))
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
		w.convert(straight, w.keptChain(rows, cols, 0), sums)
		for start := p.taskDepth; start < p.depth; start += p.taskDepth {
			w.addSums(sums, w.keptChain(rows, cols, start))
		}
		f.finishSums(rows, cols, sums.at, 0, sums.ld)
	}
	return nil
}
