package cpu

import (
	"cmp"

	"github.com/blaslt/blaslt/backend"
)

const skinnyCols = 16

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
		return max(16, 4*k.depthUnit), 2048
	case s == nil:
		return backend.RoundUp(min(level1/2/k.packed.bytes(k.rows), 1024), 64), k.rows
	case p.sweeps():
		return cmp.Or(p.stretch, longestStretch), min(level2/2/k.sum.bytes(max(p.cols, 1)), s.mostRows())
	default:
		return min(p.depth, floatChainDepth) &^ (s.depthUnit - 1), s.mostRows()
	}
}
