package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A walk is runs of memory that a kernel prefetches, some lines in each of its turns. The kernel leaves
// it where the next call should go on. Distances are in bytes.
type walk struct {
	at, end     backend.Addr // end is that of the current run
	run, ld     int
	step, lines int // after each line, and in each turn
}

// A gait is how a kernel walks. One that has none follows only product.later, and only straight on.
type gait struct {
	words     int // of depth in a turn
	mostLines int
	// mostLeft is the bytes of the largest unpacked block of A that is worth prefetching. A larger one crowds the cache,
	// and the tile unit has no bandwidth to spare for any.
	mostLeft int
}

// A region is count runs of memory.
type region struct {
	at             backend.Addr
	run, ld, count int
}

func runAt(at backend.Addr, bytes int) region { return region{at, bytes, bytes, 1} }

// region is where a block of the factor lies, so many batches on. It is empty if that is not simple.
func (f *factor) region(batches int, outer, depth span) region {
	if batches != 0 && f.matrix.Batch != abi.BatchStrided || outer.size <= 0 || f.down != 1 && f.across != 1 {
		return region{}
	}
	at := plus(f.address(outer.start, depth.start), f.format.bytes(batches*int(f.matrix.Stride)))
	if f.down == 1 {
		return region{at, f.format.bytes(outer.size), f.format.bytes(f.across), depth.size}
	}
	return region{at, f.format.bytes(depth.size), f.format.bytes(f.down), outer.size}
}

// pace spreads a region over the turns that the kernel takes for these rows and columns of the product's depth.
func (w *worker) pace(to *walk, r region, rows, cols int) {
	if r.run*r.count == 0 {
		*to = w.standstill()
		return
	}
	k := w.plan.kernel
	g := k.gait
	if !k.hasGait() {
		g = gait{words: 2, mostLines: 1}
	}
	*to = walk{at: r.at, end: math.MaxInt}
	if r.ld > r.run+cacheLine {
		if (int(r.at)|r.ld|r.run)&(cacheLine-1) != 0 {
			r.run += cacheLine
		}
		to.end, to.run, to.ld = plus(r.at, r.run), r.run, r.ld
	}
	turns := backend.CeilDiv(rows, k.rows) * backend.CeilDiv(cols, k.cols) * max(w.product.depth/g.words, 1)
	bytes := backend.CeilDiv(r.run*r.count, turns)
	to.lines = min(backend.CeilDiv(bytes, cacheLine), g.mostLines)
	to.step = min(backend.CeilDiv(bytes, to.lines), cacheLine)
}

func (w *worker) standstill() walk { return walk{at: w.scratch, end: math.MaxInt, lines: 1} }

func (w *worker) stopWalks() { w.product.later, w.product.sooner = w.standstill(), w.standstill() }
