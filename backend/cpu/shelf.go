package cpu

import (
	"sync/atomic"

	"github.com/blaslt/blaslt/backend"
)

// The shelf is the part of the leader's scratch memory where the whole team keeps packed blocks of the
// left operand, so that each is packed once and not once for each column of tasks. Nobody waits for
// it: a worker that finds a block half packed, or no room for it, packs a copy of its own. It pays only
// for a kernel that can prefetch the next block at full pace, which is one with a gait.

// The states of a block on the shelf. What kernel.inspect found in it is added to blockReady.
const (
	blockAbsent = iota
	blockBeingPacked
	blockReady
)

// planShelf decides on the shelf, and returns the most columns that a task may have. Writing a block that other cores
// have read costs several times as much as packing one's own. A team with few tasks each would wait long for the last,
// and with the shelf narrower ones need no more packing.
func (p *plan) planShelf(rows, cols int) int {
	leastUses := 2
	if p.threads > 1 {
		leastUses = 6
	}
	p.shelved = p.kernel.gait.words != 0 && p.cols > leastUses*cols && p.Batch == 1 && !p.skinny && p.depth > 0 && !p.sharesChains() && !p.Epilogue.SumsD()
	halfFits := p.kernel.packed.bytes(p.rows) <= 2*scratchBytes/max(p.depth, 1)
	if p.shelved && halfFits && p.threads > 1 && backend.CeilDiv(p.rows, rows)*backend.CeilDiv(p.cols, cols) < 16*p.threads {
		return cols / 2
	}
	return cols
}

// layOutShelf gives the shelf the scratch memory that is left.
func (p *plan) layOutShelf() {
	if !p.shelved {
		return
	}
	p.shelfBlocks = min(p.rowTasks*p.depthBlocks(), (scratchBytes-p.scratchUsed-2*cacheLine)/(p.leftBytes+4))
	p.statesAt, p.shelfAt = p.take(4*p.shelfBlocks), p.scratchUsed
	p.scratchUsed += p.shelfBlocks * p.leftBytes
}

// shelfStates is the state of each block, by rows and then by depth.
func (c *call) shelfStates() []atomic.Uint32 {
	return backend.Slice[atomic.Uint32](plus(c.scratch, c.plan.statesAt), c.plan.shelfBlocks)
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
	p, states := w.plan, w.shared.shelfStates()
	index := w.rowTask*p.depthBlocks() + p.blocksBefore(depth.start)
	if index >= len(states) {
		return 0, 0
	}
	at = plus(w.shared.scratch, p.shelfAt+index*p.leftBytes)
	if states[index].CompareAndSwap(blockAbsent, blockBeingPacked) {
		states[index].Store(blockReady + uint32(w.packLeft(rows, depth, at)))
	}
	state := states[index].Load()
	if state < blockReady {
		return 0, 0
	}
	if index+1 < len(states) && states[index+1].Load() >= blockReady {
		w.pace(&w.product.later, runAt(plus(at, p.leftBytes), p.leftBytes), rows.size, cols.size)
	}
	return at, uint8(state - blockReady)
}
