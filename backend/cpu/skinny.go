package cpu

import "github.com/blaslt/blaslt/backend"

const (
	skinnyCols = 16
	// outerStreamDepth is how many columns of the left operand are read at once. With more of them than a
	// set of the cache has ways, they could evict each other.
	outerStreamDepth = 8
	// longestRun is in bytes. A stream's block, and the next, must stay in the second-level cache.
	longestRun = 16 << 10
)

// orient finds out whether the product is bound by reading one operand, as in decoding. That operand
// goes on the left, unless the other fills most of a panel and a stream can read it on the right.
func (p *plan) orient() {
	maySwap := p.parts == 1 && !p.Epilogue.SumsD()
	if maySwap && p.rows < rowUnit && p.cols >= 4*rowUnit {
		p.swap()
	}
	left := &p.left
	p.skinny = p.cols <= skinnyCols && p.parts == 1 && left.tiles == nil && left.format.bytes(p.rows)*min(p.depth, level1) > level1
	if !p.skinny || !maySwap || left.across != 1 {
		return
	}
	way := left.depthWay()
	if s := p.kernel.rightStreams[way][left.format]; p.suitsStream(s) && p.cols >= s.leastRows && p.rows >= 4*rowUnit && p.depth >= 4*s.depthUnit {
		p.stream, p.streamWay, p.streamsRight = s, way, true
		p.swap()
	}
}

func (p *plan) swap() {
	p.left, p.right, p.rows, p.cols, p.swapped = p.right, p.left, p.cols, p.rows, !p.swapped
}

func (f *factor) depthWay() int {
	if f.scales.Mode.Depth() != 0 {
		return alongScaledDepth
	}
	return alongDepth
}

// suitsStream reports whether a stream, which may be nil, can read the left operand along its depth.
func (p *plan) suitsStream(s *stream) bool {
	return s != nil && p.depth >= s.depthUnit && (!s.narrowOther || p.right.isNarrow())
}

// skinnyBlock follows the left operand through memory, a few long runs at a time, because each of
// its elements is used too little to pay for any other order.
func (p *plan) skinnyBlock() (depth, rows int) {
	k, left := p.kernel, &p.left
	if p.streamsRight {
		return min(p.depth, level2/2/k.packed.bytes(k.rows), floatChainDepth) &^ (p.stream.depthUnit - 1), k.rows
	}
	if left.down == 1 {
		if left.isPlain() {
			p.stream = k.streams[alongOuter][left.format]
		}
		if p.stream != nil {
			return outerStreamDepth, min(level2/2/k.sum.bytes(max(p.cols, 1)), 8192)
		}
		return max(16, k.depthUnit), 2048
	}
	s := k.streams[left.depthWay()][left.format]
	if s != nil && p.cols > s.cols {
		s = s.wider
	}
	if p.suitsStream(s) {
		if p.stream, p.streamWay, depth = s, left.depthWay(), min(floatChainDepth, 8*longestRun/formatBits[left.format]); s.narrow != nil {
			depth = level1 / f16.bytes(k.rows)
		}
		return min(p.depth, depth) &^ (s.depthUnit - 1), s.rows
	}
	return backend.RoundUp(min(level1/2/k.packed.bytes(k.rows), 1024), 64), k.rows
}

// isNarrow reports whether all that the factor packs is within the range of f16.
func (f *factor) isNarrow() bool {
	return f.isPlain() && (f.format == f16 || f.matrix.Type.IsNarrow())
}

// aimStream points the product at the left operand where it lies, if the plan's stream can take this block.
func (w *worker) aimStream(rows, cols, depth span) bool {
	p, s, job, left := w.plan, w.plan.stream, &w.product, &w.left
	if s == nil || p.streamsRight || rows.size%s.rows != 0 || p.streamWay != alongOuter && rows.size > s.rows || !s.takes(left, depth) {
		return false
	}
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
	w.aimFactors(left, rows, depth)
	return true
}

// takes reports whether this block of depth is whole steps of the stream, from the start of a byte.
func (s *stream) takes(f *factor, depth span) bool {
	return depth.size%s.depthUnit == 0 && (f.format != e2m1 || (f.first|f.down)&1 == 0)
}

// aimFactors gathers the block scales that the stream applies.
func (w *worker) aimFactors(f *factor, outer, depth span) {
	if w.plan.streamWay == alongScaledDepth {
		factors := newBlock(w.at(w.plan.unpackedAt), f32, outer.size, depth.size/rowUnit)
		w.gatherScales(&f.scales, f.tensor, outer.start, depth.start, factors)
		w.product.factors, w.product.factorsLD = factors.at, factors.ld
	}
}

// streamsStrip reports whether the plan's stream reads this strip of the right operand.
func (w *worker) streamsStrip(strip, depth span) bool {
	p := w.plan
	return p.streamsRight && strip.size%p.stream.cols == 0 && p.stream.takes(&w.right, depth)
}

// streamRight is product.across for such a strip.
func (w *worker) streamRight(strip, depth span) {
	const pieceCols = 24 // whose factors fit in a staging area
	s, job, right := w.plan.stream, &w.product, &w.right
	job.b, job.bCol = right.address(strip.start, depth.start), right.format.bytes(right.down)
	for j := 0; j < strip.size; j += s.cols {
		if j%pieceCols == 0 {
			w.aimFactors(right, span{strip.start + j, min(pieceCols, strip.size-j)}, depth)
		}
		job.across(s.multiply, s.cols, s.cols)
		job.factors = plus(job.factors, f32.bytes(s.cols))
	}
}
