package cpu

// streamBlock multiplies one block of depth of a plan with a stream. The product is aimed at B and the sums.
// What the stream cannot take is packed: the last rows if they are ragged, or all of the last few terms.
func (w *worker) streamBlock(rows, cols, depth span) {
	p, job := w.plan, &w.product
	streamed := rows
	if depth.size%p.streamUnit() != 0 {
		streamed.size = 0
	} else if rows.size%p.stream.rows != 0 {
		streamed.size -= rows.size % p.kernel.rows
	}
	b, from, to := job.b, job.from, job.to
	if streamed.size > 0 {
		w.aimStream(streamed, cols, depth)
		switch {
		case p.streamWay == alongOuter:
			w.sweep(cols.size)
		case p.stream.turnsSums:
			turnedSums := newBlock(w.at(p.streamSumsAt), f32, cols.size, streamed.size)
			job.to = turnedSums.at
			p.stream.multiply(job)
			w.convert(turned, turnedSums, block{to, streamed.size, cols.size, job.toLD, f32})
		default:
			job.across(p.stream.multiply, p.stream.cols, cols.size)
		}
	}
	if streamed.size == rows.size {
		return
	}
	w.aimLeft(span{streamed.end(), rows.size - streamed.size}, cols, depth)
	done := p.kernel.sum.bytes(streamed.size)
	if job.b, job.from, job.to = b, 0, plus(to, done); from != 0 {
		job.from = job.to
	}
	if p.stretch == 0 {
		job.across(p.kernel.multiply, p.kernel.cols, cols.size)
	} else {
		job.inStretches(p.kernel, p.stretch, cols.size)
	}
}

// aimStream points the product at the left operand where it lies.
func (w *worker) aimStream(rows, cols, depth span) {
	p, s, job, left := w.plan, w.plan.stream, &w.product, &w.left
	job.rows, job.depth, job.stranded = rows.size, depth.size/p.kernel.packed.group(), p.stretch
	job.a, job.aStep = left.address(rows.start, depth.start), left.format.bytes(left.down*left.across)
	job.aPanel, job.later, job.laterStep, job.laterCall = left.format.bytes(s.rows), job.a, 0, 0
	switch {
	case p.streamWay == alongOuter:
	case depth.end() < p.depth:
		job.later = left.address(rows.start, depth.end())
	default:
		job.later = left.address(rows.end(), 0)
	}
	if s.narrow != nil {
		m := &w.move
		m.from, m.fromRun, m.to, m.toRun = job.a, job.aStep, w.at(p.leftAt), f16.bytes(s.rows)
		m.length, m.count, m.layers, m.ahead = depth.size, s.rows, 1, 2*cacheLine
		job.a, job.aStep, w.heldLeft = m.to, m.toRun, held{batch: -1}
		s.narrow(m)
		w.fetchLater(rows, cols, depth)
	}
	if p.streamWay == alongScaledDepth {
		factors := newBlock(w.at(p.unpackedAt), f32, rows.size, depth.size/rowUnit)
		w.gatherScales(&left.scales, left.tensor, rows.start, depth.start, factors)
		job.factors, job.factorsLD = factors.at, factors.ld
	}
}
