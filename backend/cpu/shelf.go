package cpu

import (
	"sync/atomic"

	"github.com/blaslt/blaslt/backend"
)

// The shelf is where a team keeps packed blocks of the left operand, so that each is packed once and not once for
// each column of tasks. A block lies in the spare scratch memory of the worker that packed it, and the leader's has
// the index. Nobody waits: a worker that finds a block half packed, or has no room for it, packs a copy of its own.
// It pays only for a kernel with a gait, which can prefetch the next block at full pace.

// An entry of the index is one of these, or else a block's address above what kernel.inspect found in it.
const (
	blockAbsent = iota
	blockBeingPacked
)

func shelfEntry(at backend.Addr, least uint8) uint64 { return uint64(at)<<8 | uint64(least) }

// shelvedAt is 0 for a block that is not ready.
func shelvedAt(entry uint64) backend.Addr { return backend.Addr(entry >> 8) }

// planShelf decides on the shelf, and returns the most columns that a task may have. A team with few
// tasks each would wait long for the last, and with the shelf narrower ones need no more packing.
func (p *plan) planShelf(rows, cols int) int {
	leastUses := 2
	if p.threads > 1 { // who want a block at much the same time unless they have many to go through
		leastUses = 6
	}
	p.shelved = p.kernel.gait.words != 0 && p.cols > leastUses*cols && p.Batch == 1 && !p.skinny && p.depth > 0 && !p.sharesChains() && !p.Epilogue.SumsD()
	if p.shelved && p.threads > 1 && backend.CeilDiv(p.rows, rows)*backend.CeilDiv(p.cols, cols) < 16*p.threads {
		return cols / 2
	}
	return cols
}

// layOutShelf gives the shelf the scratch memory that is left.
func (p *plan) layOutShelf() {
	if !p.shelved {
		return
	}
	blocks := p.rowTasks * p.depthBlocks()
	p.shelfRoom = min(blocks, (scratchBytes-p.scratchUsed-2*cacheLine)/(p.leftBytes+8*p.threads))
	p.shelfBlocks = min(blocks, p.shelfRoom*p.threads)
	p.shelfIndexAt, p.shelfAt = p.take(8*p.shelfBlocks), p.scratchUsed
	p.scratchUsed += p.shelfRoom * p.leftBytes
}

// shelfIndex has an entry for each block, by rows and then by depth.
func (c *call) shelfIndex() []atomic.Uint64 {
	return backend.Slice[atomic.Uint64](plus(c.scratch, c.plan.shelfIndexAt), c.plan.shelfBlocks)
}

// staggered starts each column of tasks at rows of its own, so that workers seldom need a block at the same time.
func (p *plan) staggered(row, col int) int {
	if p.shelfBlocks == 0 {
		return row
	}
	return (row + col*p.rowTasks/p.threads) % p.rowTasks
}

// fromShelf returns a packed block and what kernel.inspect found in it, or 0. It has the kernel
// prefetch the next block, if that is ready.
func (w *worker) fromShelf(rows, cols, depth span) (at backend.Addr, least uint8) {
	p, index := w.plan, w.shared.shelfIndex()
	block := w.rowTask*p.depthBlocks() + p.blocksBefore(depth.start)
	if block >= len(index) {
		return 0, 0
	}
	if w.blocksShelved < p.shelfRoom && index[block].CompareAndSwap(blockAbsent, blockBeingPacked) {
		at = w.at(p.shelfAt + w.blocksShelved*p.leftBytes)
		w.blocksShelved++
		index[block].Store(shelfEntry(at, w.packLeft(rows, depth, at)))
	}
	if block+1 < len(index) {
		if next := shelvedAt(index[block+1].Load()); next != 0 {
			w.pace(&w.product.later, runAt(next, p.leftBytes), rows.size, cols.size)
		}
	}
	entry := index[block].Load()
	return shelvedAt(entry), uint8(entry)
}
