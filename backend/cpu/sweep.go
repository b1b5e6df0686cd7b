package cpu

// sweepDepth is how many columns of the left operand a sweep reads at once. With more of them than a
// set of the cache has ways, they could evict each other.
const sweepDepth = 8

// sweepRows is the most rows that a sweep takes.
const sweepRows = 8192

func (p *plan) sweeps() bool { return p.stream != nil && p.streamWay == alongOuter }

// sweep runs a stream along the rows over a block of depth, which is one stretch if the plan has them.
func (w *worker) sweep(rows, cols, depth span) {
	p, s, job := w.plan, w.plan.stream, &w.product
	if p.stretch == 0 {
		group := p.kernel.packed.group()
		job.inPieces(s.multiply, s.cols, cols.size, sweepDepth/group, group*job.aStep)
		return
	}
	whole, sums := *job, block{job.to, rows.size, cols.size, job.toLD, f32}
	if whole.from == 0 {
		sums.clear()
	}
	strand := sums
	strand.at = w.at(p.streamSumsAt)
	ones := w.finisher.ones(sums.rows)
	for i := range strands {
		job.a, job.b, job.from, job.to = plus(whole.a, i*whole.aStep), plus(whole.b, i*whole.bStep), 0, strand.at
		job.aStep, job.bStep, job.depth = strands*whole.aStep, strands*whole.bStep, whole.depth/strands
		job.inPieces(s.multiply, s.cols, cols.size, sweepDepth, job.aStep)
		if p.sharesStrands() {
			w.convert(straight, strand, w.keptPart(rows, cols, depth.start/p.stretch*strands+i))
		} else {
			w.addSums(sums, strand, ones)
		}
	}
	job.bStep = whole.bStep
}
