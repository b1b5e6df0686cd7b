package cpu

// chooseStream sets p.stream, if one can read the left operand.
func (p *plan) chooseStream() {
	k, left := p.kernel, &p.left
	if left.down == 1 {
		if left.isPlain() {
			p.stream = k.streams[alongOuter][left.format]
		}
		return
	}
	way := left.depthWay()
	s := k.streams[way][left.format]
	if p.stretch != 0 {
		s = k.strandStreams[way][left.format]
	}
	if s == nil {
		return
	}
	if w := s.wider; w != nil && p.cols >= w.leastCols && (p.stretch == 0 || gcd(p.stretch, p.depth)%w.depthUnit == 0) {
		s = w
	}
	tooWide := p.cols > s.cols && s.narrow == nil
	splitsBytes := left.format == e2m1 && (left.down|int(left.matrix.Stride))&1 != 0
	if !tooWide && left.across == 1 && p.depth >= s.depthUnit && !splitsBytes && (!s.narrowOther || p.right.isNarrow()) {
		p.stream, p.streamWay = s, way
	}
}

// isNarrow reports whether all that the factor packs is within the range of f16.
func (f *factor) isNarrow() bool {
	return f.isPlain() && (f.format == f16 || f.matrix.Type.IsNarrow())
}

// streamUnit is what the depth of a stream's block is a multiple of.
func (p *plan) streamUnit() int {
	if p.stretch != 0 {
		return strandUnit
	}
	return p.stream.depthUnit
}

// rightAsPanel reports whether the right operand is packed as the left one would be.
func (p *plan) rightAsPanel() bool { return p.stream != nil && p.stream.turnsSums }

func (f *factor) depthWay() int {
	if f.scales.Mode.Depth() != 0 {
		return alongScaledDepth
	}
	return alongDepth
}

// streamBlock multiplies one block of depth of a plan with a stream. The product is aimed at B and the sums.
// What the stream cannot take is packed: the last rows if they are ragged, or all of the last few terms.
func (w *worker) streamBlock(rows, cols, depth span) {
	p, k, job := w.plan, w.plan.kernel, &w.product
	streamed := rows.size
	if depth.size%p.streamUnit() != 0 {
		streamed = 0
	} else if rows.size%p.stream.rows != 0 {
		streamed -= rows.size % k.rows
	}
	b, resumes, sums := job.b, job.from != 0, job.to
	startAt := func(row int) {
		if job.b, job.from, job.to = b, 0, plus(sums, k.sum.bytes(row)); resumes {
			job.from = job.to
		}
	}
	for i, most := 0, p.stream.mostRows(); i < streamed; i += most {
		startAt(i)
		these := span{rows.start + i, min(most, streamed-i)}
		if w.runStream(these, cols, depth); p.stream.holds != nil && !p.stream.holds(job) {
			startAt(i)
			w.packInstead(these, cols, depth)
		}
	}
	if streamed < rows.size {
		startAt(streamed)
		w.packInstead(span{rows.start + streamed, rows.size - streamed}, cols, depth)
	}
}

// packInstead gives the kernel what the stream did not take.
func (w *worker) packInstead(rows, cols, depth span) {
	p, k, job := w.plan, w.plan.kernel, &w.product
	w.aimLeft(rows, cols, depth)
	if p.stretch == 0 {
		job.across(k.multiply, k.cols, cols.size)
	} else {
		job.inPieces(k.multiply, k.cols, cols.size, p.stretch, job.aStep)
	}
}

func (w *worker) runStream(rows, cols, depth span) {
	p, job := w.plan, &w.product
	w.aimStream(rows, cols, depth)
	switch {
	case p.sweeps():
		w.sweep(rows, cols, depth)
	case p.stream.turnsSums:
		sums := block{job.to, rows.size, cols.size, job.toLD, f32}
		turnedSums := newBlock(w.at(p.streamSumsAt), f32, cols.size, rows.size)
		job.to = turnedSums.at
		p.stream.multiply(job)
		w.convert(turned, turnedSums, sums)
	default:
		job.across(p.stream.multiply, p.stream.cols, cols.size)
	}
}

// aimStream points the product at the left operand where it lies.
func (w *worker) aimStream(rows, cols, depth span) {
	p, s, job, left := w.plan, w.plan.stream, &w.product, &w.left
	job.rows, job.depth, job.stranded = rows.size, depth.size/p.kernel.packed.group(), p.stretch
	job.a, job.aStep = left.address(rows.start, depth.start), left.format.bytes(left.down*left.across)
	job.aPanel, job.nextBlock = left.format.bytes(s.rows), job.a
	w.stopWalks()
	switch {
	case p.sweeps():
	case depth.end() < p.depth:
		job.nextBlock = left.address(rows.start, depth.end())
	default:
		job.nextBlock = left.address(rows.end(), 0)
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
