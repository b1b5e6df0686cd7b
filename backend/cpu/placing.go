package cpu

import "github.com/blaslt/blaslt/backend"

// placing says which operands a kernel reads where they lie, and what a worker keeps of those that it packs.
type placing struct {
	leftInPlace  bool
	rightInPlace bool // see worker.readsRightInPlace
	// raggedApart says that a task's last, partial panel is multiplied by itself, so that the kernel can
	// write the rest to D. The shelf has no place for such a piece.
	raggedApart bool
	// resident says that a worker keeps the whole depth of its packed columns for its next task.
	resident bool
}

// choosePlaces leaves an operand where it lies if a packed copy would not be used enough.
func (p *plan) choosePlaces() {
	k := p.kernel
	single := k.packed.group() == 1
	compact := p.stretch == 0 && k.packed.bytes(p.left.across) <= 1<<10 && k.packed.bytes(p.left.across*p.depth) <= 8*level1
	p.leftInPlace = k.strided && p.isAsPacked(&p.left) && single && p.left.down == 1 && (p.cols <= k.cols || compact)

	tiles := int(p.Batch) * p.rowTasks * backend.CeilDiv(p.cols, p.blockCols) * p.depthTasks
	uses := min(backend.CeilDiv(tiles, p.threads), p.rowTasks) // of the same columns, by one worker's tasks
	p.rightInPlace = p.isAsPacked(&p.right) && !p.rightAsPanel() && p.leavesRight(uses*p.blockRows)
	p.raggedApart = !p.shelved && p.rows%k.rows != 0 && p.depth <= p.blockDepth && !p.skinny && p.rightBlockBytes() <= level2/2
	p.resident = !(p.rightInPlace && k.strided) && (uses > 1 || p.raggedApart) && p.rightBlockBytes()*p.depthBlocks() <= residentBytes
}

func (p *plan) isAsPacked(f *factor) bool {
	return f.format == p.kernel.packed && f.isPlain() && p.depth%p.kernel.depthUnit == 0
}

// leavesRight reports whether the right operand had better not be packed, for a worker that takes it through so many rows.
func (p *plan) leavesRight(rows int) bool {
	k := p.kernel
	small := k.packed.bytes(p.cols*p.right.down+p.depth*p.right.across) <= level1
	ld, mostRows := k.packed.bytes(p.right.down), 1024
	switch {
	case p.right.across != 1:
		return k.strided && k.packed.group() == 1 && !p.skinny && small
	case !k.strided:
		return k.takesLines && ld%cacheLine == 0 && rows <= mostRows && !p.skinny
	case ld%4096 == 0: // all the columns of a tile fall in one set of the cache
		mostRows = 256
	}
	return p.skinny || small || p.rows <= p.blockRows*p.threads && rows <= mostRows
}

// readsRightInPlace takes the located operand. The tile unit is half as fast on columns that straddle cache lines.
func (w *worker) readsRightInPlace() bool {
	p := w.plan
	return p.rightInPlace && (p.kernel.strided || w.right.address(0, 0)%cacheLine == 0)
}
