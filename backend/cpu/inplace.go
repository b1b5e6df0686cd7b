package cpu

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// packing says which operands a kernel reads where they lie, and what a worker keeps of those that it packs.
type packing struct {
	aInPlace bool
	bInPlace bool // see worker.readsBInPlace
	// edgeApart says that a task's last, partial panel is multiplied by itself, so that the kernel can
	// write the rest to D. The shared packed A has no place for such a piece.
	edgeApart bool
	// resident says that a worker keeps the whole depth of its packed columns for its next task.
	resident bool
}

// choosePacking leaves an operand where it lies if a packed copy would not be used enough.
func (p *plan) choosePacking() {
	k := p.kernel
	single := k.Packed.Group() == 1
	small := p.partialKC == 0 && k.Packed.Bytes(p.a.across*p.k) <= 8*ukernel.L1
	spread := k.Packed.Bytes(ukernel.Partials*p.a.across)%4096 != 0 // over the sets of the cache
	compact := p.hasNarrowA() && (small || spread && p.n <= 8*k.NR)
	p.aInPlace = k.Strided && p.isAsPacked(&p.a) && single && p.a.down == 1 && (p.n <= k.NR || compact)

	tiles := int(p.Batch) * p.rowTasks * backend.CeilDiv(p.n, p.nc) * p.kTasks
	uses := min(backend.CeilDiv(tiles, p.Threads), p.rowTasks) // of the same columns, by one worker's tasks
	p.bInPlace = p.isAsPacked(&p.b) && !p.bAsPanel() && p.leavesB(uses*p.mc)
	p.edgeApart = (!k.Masks || p.aInPlace) && !p.sharesA && p.m%k.MR != 0 && p.k <= p.kc && !p.skinny && p.bBlockBytes() <= ukernel.L2/2
	p.resident = !(p.bInPlace && k.Strided) && (uses > 1 || p.edgeApart) && p.bBlockBytes()*p.kBlocks() <= residentBytes
}

// hasNarrowA reports whether an M-major A has several columns in a page.
func (p *plan) hasNarrowA() bool { return p.a.format.Bytes(p.a.across) <= 1<<10 }

// readsAInPlace lets a partial panel run on into the columns that follow, whose sums nobody reads.
func (p *plan) readsAInPlace(rows, depth span) bool {
	mr := p.kernel.MR
	return p.aInPlace && (rows.size%mr == 0 || p.hasNarrowA() && (p.k-depth.end())*p.a.across >= mr)
}

func (p *plan) isAsPacked(f *operand) bool {
	return f.format == p.kernel.Packed && f.isPlain() && p.k%p.kernel.KR == 0
}

// leavesB reports whether B had better not be packed, for a worker that takes it through so many rows.
func (p *plan) leavesB(rows int) bool {
	k := p.kernel
	small := k.Packed.Bytes(p.n*p.b.down+p.k*p.b.across) <= ukernel.L1
	ld, mostRows := k.Packed.Bytes(p.b.down), 1024
	switch {
	case p.b.across != 1 && p.isShortGEMV():
		return k.Packed.Bytes(p.b.across) <= 1<<10
	case p.b.across != 1:
		return k.Strided && k.Packed.Group() == 1 && !p.skinny && (small || rows <= 2*k.MR && k.Packed.Bytes(p.b.across) <= 1<<10)
	case !k.Strided:
		return k.AlignedB && ld%ukernel.CacheLine == 0 && rows <= mostRows && !p.skinny
	case ld%4096 == 0: // all the columns of a tile fall in one set of the cache
		mostRows = 256
	}
	return p.skinny || small || p.m <= p.mc*p.Threads && rows <= mostRows
}

// readsBInPlace takes the located operand. The tile unit is half as fast on columns that straddle cache lines.
func (w *worker) readsBInPlace() bool {
	p := w.plan
	return p.bInPlace && (p.kernel.Strided || w.b.address(0, 0)%ukernel.CacheLine == 0)
}
