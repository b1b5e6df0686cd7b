package cpu

// sweepDepth is how many columns of the left operand a sweep reads at once. With more of them than a
// set of the cache has ways, they could evict each other.
const sweepDepth = 8

// sweepRows is the most rows that a sweep takes.
const sweepRows = 8192

// sweep runs a stream along the rows over a block of depth, which is one stretch if the plan has them.
func (w *worker) sweep(cols int) {
	p, s, job, f := w.plan, w.plan.stream, &w.product, &w.finisher
	if p.stretch == 0 {
		group := p.kernel.packed.group()
		job.inPieces(s.multiply, s.cols, cols, sweepDepth/group, group*job.aStep)
		return
	}
	whole, sums := *job, block{job.to, job.rows, cols, job.toLD, f32}
	if whole.from == 0 {
		sums.clear()
	}
	strand := sums
	strand.at = w.at(p.streamSumsAt)
	ones := f.ones(sums.rows)
	for i := range strands {
		job.a, job.b, job.from, job.to = plus(whole.a, i*whole.aStep), plus(whole.b, i*whole.bStep), 0, strand.at
		job.aStep, job.bStep, job.depth = strands*whole.aStep, strands*whole.bStep, whole.depth/strands
		job.inPieces(s.multiply, s.cols, cols, sweepDepth, job.aStep)
		w.runStage(f.stages.accumulate, sums, strand, ones, 0)
	}
	job.bStep = whole.bStep
}
