package cpu

// sweepDepth is how many columns of the left operand a sweep reads at once. With more of them than a
// set of the cache has ways, they could evict each other.
const sweepDepth = 8

// sweepRows is the most rows that a sweep takes.
const sweepRows = 8192

// sweep runs a stream along the rows over a block of depth, which is one stretch if the plan has them.
func (w *worker) sweep(cols int) {
	p, job, f := w.plan, &w.product, &w.finisher
	if job.stranded = 0; p.stretch == 0 {
		job.inSweeps(p.stream, p.kernel.packed.group(), cols)
		return
	}
	whole, sums := *job, block{job.to, job.rows, cols, job.toLD, f32}
	if whole.from == 0 {
		sums.clear()
	}
	strand := sums
	strand.at = w.at(p.streamSumsAt)
	f.vectorBlock(factorVector, sums.rows).fill(1)
	for i := range strands {
		job.a, job.b, job.from, job.to = plus(whole.a, i*whole.aStep), plus(whole.b, i*whole.bStep), 0, strand.at
		job.aStep, job.bStep, job.depth = strands*whole.aStep, strands*whole.bStep, whole.depth/strands
		job.inSweeps(p.stream, 1, cols)
		w.runStage(f.stages.accumulate, sums, strand, f.vector(factorVector), 0)
	}
	job.bStep = whole.bStep
}

// inSweeps takes the product's depth sweepDepth columns of A at a time. A word of B has group of them.
func (job *product) inSweeps(s *stream, group, cols int) {
	a, b, from, to, depth := job.a, job.b, job.from, job.to, job.depth
	for done := 0; done < depth; done += sweepDepth / group {
		job.a, job.b, job.from, job.to = plus(a, done*group*job.aStep), plus(b, done*job.bStep), from, to
		job.depth = min(sweepDepth/group, depth-done)
		job.across(s.multiply, s.cols, cols)
		from = to
	}
}
