package cpu

import "github.com/blaslt/blaslt/backend"

const skinnyCols = 16

// isSkinny reports whether the product is bound by reading its left operand, as in decoding.
func (p *plan) isSkinny() bool {
	return p.cols <= skinnyCols && p.parts == 1 && p.left.tiles == nil && p.left.format.bytes(p.rows)*min(p.depth, level1) > level1
}

// skinnyBlock follows the left operand through memory, a few long runs at a time, because each of
// its elements is used too little to pay for any other order.
func (p *plan) skinnyBlock() (depth, rows int) {
	k, left := p.kernel, &p.left
	if left.down == 1 {
		if left.isPlain() {
			p.stream = k.streams[alongOuter][left.format]
		}
		if p.stream != nil {
			return 8, min(level2/2/k.sum.bytes(max(p.cols, 1)), 8192) // more runs than ways in the cache could evict each other
		}
		return max(16, k.depthUnit), 2048
	}
	way := alongDepth
	if left.scales.Mode.Depth() != 0 {
		way = alongScaledDepth
	}
	s := k.streams[way][left.format]
	depth = floatChainDepth
	if s != nil && p.cols > s.cols {
		s, depth = s.wider, level1/f16.bytes(k.rows)
	}
	if s != nil && p.depth >= s.depthUnit && (!s.narrowRight || p.right.isNarrow()) {
		p.stream, p.streamWay = s, way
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
	if s == nil || rows.size%s.rows != 0 || p.streamWay != alongOuter && rows.size > s.rows || depth.size%s.depthUnit != 0 || left.format == e2m1 && (left.first|left.down)&1 != 0 {
		return false
	}
	job.a, job.aStep = left.address(rows.start, depth.start), left.format.bytes(left.down*left.across)
	job.aPanel, job.later, job.laterStep, job.laterCall = left.format.bytes(s.rows), job.a, 0, 0
	if p.streamWay != alongOuter && depth.end() == p.depth {
		job.laterStep = s.rows*job.aStep - left.format.bytes(p.depth)
	}
	if s.narrow != nil {
		m := &w.move
		m.from, m.fromRun, m.to, m.toRun = job.a, job.aStep, w.at(p.leftAt), f16.bytes(s.rows)
		m.length, m.count, m.layers, m.ahead = depth.size, s.rows, 1, 2*cacheLine
		job.a, job.aStep = m.to, m.toRun
		s.narrow(m)
		w.fetchLater(rows, cols, depth)
	}
	if p.streamWay == alongScaledDepth {
		factors := newBlock(w.at(p.unpackedAt), f32, rows.size, depth.size/rowUnit)
		w.gatherScales(&left.scales, left.tensor, rows.start, depth.start, factors)
		job.factors = factors.at
	}
	return true
}
