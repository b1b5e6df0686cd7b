package cpu

import (
	"sync/atomic"

	"github.com/blaslt/blaslt/backend"
)

// The shelf is where a team keeps packed blocks of the left operand, so that each is packed once and not once for
// each column of tasks. A block lies in the spare scratch memory of the worker that packed it, and the leader's has
// the index. Nobody waits: a worker that finds a block half packed packs later ones, and at last a copy of its own.
// It pays only for a kernel with a gait, which can prefetch the next block at full pace.

// An entry of the index is one of these, or else a block's address above what kernel.inspect found in it.
const (
	blockAbsent = iota
	blockBeingPacked
)

func shelfEntry(at backend.Addr, least uint8) uint64 { return uint64(at)<<8 | uint64(least) }

// shelvedAt is 0 for a block that is not ready.
func shelvedAt(entry uint64) backend.Addr { return backend.Addr(entry >> 8) }

// stockedAhead is how many blocks before its use a worker may pack one.
const stockedAhead = 4

// planShelf decides on the shelf, and returns the most columns that a task may have. With the shelf, narrower
// tasks need no more packing, so each thread gets columns of its own.
func (p *plan) planShelf(rows, cols int) int {
	k := p.kernel
	p.shelved = k.hasGait() && p.cols > 2*cols && p.Batch == 1 && !p.skinny && p.depth > 0 && !p.sharesDepth() && !p.Epilogue.SumsD()
	if !p.shelved || p.threads == 1 {
		return cols
	}
	const bytesPerNanosecond = 4 // that a core can fetch from the shelf while it multiplies
	narrower := min(max(p.cols/p.threads, cols/4, k.packed.bytes(k.speed)/bytesPerNanosecond), cols/2)
	// A shelf with few blocks, or few uses of each, costs more in passing between cores than it saves.
	blocks := backend.CeilDiv(p.rows, rows) * p.depthBlocks()
	if p.shelved = blocks >= min(2*p.threads, 32) && p.cols/narrower >= min(p.threads, 12); p.shelved {
		return narrower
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

// fromShelf returns a packed block and what kernel.inspect found in it, or 0. Workers go through the blocks in step,
// and whichever is ahead packs for the rest. It has the kernel prefetch the next block, if that is ready.
func (w *worker) fromShelf(rows, cols, depth span) (at backend.Addr, least uint8) {
	p, index := w.plan, w.shared.shelfIndex()
	block := w.rowTask*p.depthBlocks() + p.blocksBefore(depth.start)
	if block >= len(index) {
		return 0, 0
	}
	for next := block; next <= block+p.threads && shelvedAt(index[block].Load()) == 0; next++ {
		w.stock(next) // rather than wait for whoever is packing this one
	}
	for next := block + 1; next <= block+min(stockedAhead, p.threads-1); next++ {
		if w.stock(next) {
			break
		}
	}
	if block+1 < len(index) {
		if next := shelvedAt(index[block+1].Load()); next != 0 {
			w.pace(&w.product.later, runAt(next, p.leftBytes), rows.size, cols.size)
		}
	}
	entry := index[block].Load()
	return shelvedAt(entry), uint8(entry)
}

// stock packs a block for the shelf, unless another worker has begun to or this one has no room.
func (w *worker) stock(block int) bool {
	p, index := w.plan, w.shared.shelfIndex()
	if block >= len(index) || w.blocksShelved == p.shelfRoom ||
		index[block].Load() != blockAbsent || !index[block].CompareAndSwap(blockAbsent, blockBeingPacked) {
		return false
	}
	at := w.at(p.shelfAt + w.blocksShelved*p.leftBytes)
	w.blocksShelved++
	index[block].Store(shelfEntry(at, w.packLeft(p.rowsOf(block/p.depthBlocks()), p.nthDepthBlock(block%p.depthBlocks()), at)))
	return true
}
