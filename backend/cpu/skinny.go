package cpu

import (
	"cmp"

	"github.com/blaslt/blaslt/backend"
)

const (
	skinnyCols = 16
	// longestRun is in bytes. A stream's block, and the next, must stay in the second-level cache.
	longestRun = 16 << 10
)

// orient finds out whether the product is bound by reading one operand, as in decoding. That operand goes on the left.
func (p *plan) orient() {
	if p.parts == 1 && !p.Epilogue.SumsD() && p.rows < rowUnit && p.cols >= 4*rowUnit {
		p.swap()
	}
	left := &p.left
	p.skinny = p.cols <= skinnyCols && p.parts == 1 && left.tiles == nil && left.format.bytes(p.rows)*min(p.depth, level1) > level1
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

// skinnyBlock follows the left operand through memory, a few long runs at a time, because each of
// its elements is used too little to pay for any other order.
func (p *plan) skinnyBlock() (depth, rows int) {
	k, left := p.kernel, &p.left
	p.chooseStream()
	switch s := p.stream; {
	case s == nil && p.stretch != 0 && left.down == 1:
		return p.cacheBlock()
	case s == nil && p.stretch != 0:
		return p.stretch, k.rows
	case s == nil && left.down == 1:
		return max(16, k.depthUnit), 2048
	case s == nil:
		return backend.RoundUp(min(level1/2/k.packed.bytes(k.rows), 1024), 64), k.rows
	case p.streamWay == alongOuter:
		rows = min(level2/2/k.sum.bytes(max(p.cols, 1)), 8192)
		return cmp.Or(p.stretch, longestStretch), rows
	case s.narrow != nil:
		return min(p.depth, level1/f16.bytes(k.rows)) &^ (s.depthUnit - 1), s.rows
	default:
		depth = min(floatChainDepth, 8*longestRun/formatBits[left.format])
		if rows = max(s.rows, s.tallest); p.streamWay == alongScaledDepth {
			rows = stagingBytes / f32.bytes(floatChainDepth/rowUnit)
		}
		return min(p.depth, depth) &^ (s.depthUnit - 1), rows
	}
}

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
