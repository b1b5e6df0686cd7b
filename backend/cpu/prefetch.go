package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// Packing and the epilogue would wait on memory that is idle while a kernel multiplies. So the kernel is
// told what they will touch next, and prefetches it at an even pace.

// nextBlock is the block that the worker will multiply after this one. It is empty if that is not known.
func (w *worker) nextBlock(rows, cols, depth span) tile {
	p, next := w.plan, w.nextTile
	if depth.end() < p.k && !(p.splitsK() && depth.end()%p.taskK == 0) {
		next = tile{w.batch, w.rowTask, rows, cols, span{start: depth.end()}}
	}
	next.depth = p.kBlock(next.depth.start)
	return next
}

// prefetchA picks what the kernel prefetches while it multiplies this block.
func (w *worker) prefetchA(rows, cols, depth span) {
	var later region
	switch k := w.plan.kernel; {
	case !k.Prefetches():
		later = w.runToPrefetch(rows, cols, depth)
	case w.a.format.Bytes(rows.size*depth.size) <= k.Prefetch.MaxA:
		if next := w.nextBlock(rows, cols, depth); next.rows != rows || next.depth != depth || next.batch != w.batch {
			later = w.a.region(next.batch-w.batch, next.rows, next.depth)
		}
	}
	w.pace(&w.kernelArgs.FetchA, later, rows.size, cols.size)
}

// runToPrefetch is the one run, of either operand, that is most worth prefetching.
func (w *worker) runToPrefetch(rows, cols, depth span) region {
	p, a, b := w.plan, &w.a, &w.b
	switch next := depth.end(); {
	case p.skinny:
		// The next rows, each from end to end, in as many pieces as there are KC blocks.
		if a.across == 1 && rows.start+2*rows.size <= p.m && a.format.Bytes(p.k) <= ukernel.L2/4 {
			done := depth.start * rows.size
			return runAt(a.address(rows.end()+done/p.k, done%p.k), a.format.Bytes(rows.size*depth.size))
		}
	case next < p.k && !p.resident && b.isDense(cols):
		return runAt(b.address(cols.start, next), b.format.Bytes(depth.size*b.across))
	case next < p.k && a.isDense(rows):
		return runAt(a.address(rows.start, next), a.format.Bytes(depth.size*a.across))
	case depth.size == p.k && !p.resident && !p.bInPlace && cols.size > 4*p.stripCols && b.across == 1 && b.down <= 2*p.k:
		return runAt(b.address(cols.start+2*p.stripCols, 0), b.format.Bytes(cols.size*b.down))
	case p.tasks == 1 && depth.size == p.k && a.matrix.Batch == abi.BatchStrided && p.Batch > 1:
		return runAt(plus(a.address(0, 0), a.format.Bytes(int(a.matrix.Stride))), a.format.Bytes(rows.size*depth.size))
	}
	return region{}
}

// isDense reports whether these rows of the operand are most of the memory that they span.
func (f *operand) isDense(outer span) bool { return f.down == 1 && f.across <= 2*outer.size }

// prefetchB has a kernel with a Prefetch rate prefetch the columns that follow the group that starts at j: where they
// lie or, if they are packed already, after this group's place.
func (w *worker) prefetchB(rows, cols, depth span, j int, place backend.Addr, packed bool) {
	p := w.plan
	if !p.kernel.Prefetches() {
		return
	}
	group := min(p.packCols, cols.size-j)
	next := tile{w.batch, w.rowTask, rows, span{cols.start + j + group, cols.size - j - group}, depth}
	if next.cols.size == 0 {
		next = w.nextBlock(rows, cols, depth)
	}
	next.cols.size = min(next.cols.size, p.packCols)
	var ahead region
	switch {
	case packed && p.bBlockBytes()*p.kBlocks() <= ukernel.L2/2:
	case packed:
		ahead = runAt(plus(place, group*p.bLD), next.cols.size*p.bLD)
	case !p.resident || next.rows == rows || next.cols.start != cols.start:
		ahead = w.b.region(next.batch-w.batch, next.cols, next.depth)
	}
	w.pace(&w.kernelArgs.FetchB, ahead, rows.size, group)
}

// repaysPrefetchingD is false for a very shallow product whose D is near, where that would only take turns from the stores.
func (p *plan) repaysPrefetchingD() bool {
	near := float64(p.Batch)*float64(p.n)*float64(p.d.format.Bytes(p.m)) <= float64(4*ukernel.L2*p.Threads)
	return !p.swapped && (!near || p.k >= p.kernel.Prefetch.MinKForD)
}

// prefetchD has the kernel prefetch D as it ends the sums of a strip. A small tile is too soon done for its own
// part to arrive, so a kernel without a Prefetch rate gets the next call's, and a call of few rows a later one's.
func (w *worker) prefetchD(rows, strip span, last bool) {
	k, job, d := w.plan.kernel, &w.kernelArgs, &w.epilogue.d
	if job.FetchD = 0; last && d.down == 1 && w.plan.prefetchesD {
		switch {
		case !k.Prefetches():
			strip.start += k.NR
		case w.plan.m <= 128 && w.plan.n > 32*k.NR:
			strip.start += 2 * k.NR
		}
		job.FetchD, job.FetchDLD, job.FetchDPanel = d.address(rows.start, strip.start), d.format.Bytes(d.across), d.format.Bytes(k.MR)
	}
}

// A region is count runs of memory.
type region struct {
	at             backend.Addr
	run, ld, count int
}

func runAt(at backend.Addr, bytes int) region { return region{at, bytes, bytes, 1} }

// region is where a block of the operand lies, so many batches on. It is empty if that is not simple.
func (f *operand) region(batches int, outer, depth span) region {
	if batches != 0 && f.matrix.Batch != abi.BatchStrided || outer.size <= 0 || f.down != 1 && f.across != 1 {
		return region{}
	}
	at := plus(f.address(outer.start, depth.start), f.format.Bytes(batches*int(f.matrix.Stride)))
	if f.down == 1 {
		return region{at, f.format.Bytes(outer.size), f.format.Bytes(f.across), depth.size}
	}
	return region{at, f.format.Bytes(depth.size), f.format.Bytes(f.down), outer.size}
}

// pace spreads a region over the iterations that the kernel takes for these rows and columns of the product's depth.
func (w *worker) pace(to *ukernel.Cursor, r region, rows, cols int) {
	if r.run*r.count == 0 {
		*to = w.idleCursor()
		return
	}
	k := w.plan.kernel
	g := k.Prefetch
	if !k.Prefetches() {
		g = ukernel.Rate{Words: 2, MaxLines: 1}
	}
	*to = ukernel.Cursor{At: r.at, End: math.MaxInt}
	if r.ld > r.run+ukernel.CacheLine {
		if (int(r.at)|r.ld|r.run)&(ukernel.CacheLine-1) != 0 {
			r.run += ukernel.CacheLine
		}
		to.End, to.Run, to.LD = plus(r.at, r.run), r.run, r.ld
	}
	turns := backend.CeilDiv(rows, k.MR) * backend.CeilDiv(cols, k.NR) * max(w.kernelArgs.K/g.Words, 1)
	bytes := backend.CeilDiv(r.run*r.count, turns)
	to.Lines = min(backend.CeilDiv(bytes, ukernel.CacheLine), g.MaxLines)
	to.Step = min(backend.CeilDiv(bytes, to.Lines), ukernel.CacheLine)
}

func (w *worker) idleCursor() ukernel.Cursor {
	return ukernel.Cursor{At: w.scratch, End: math.MaxInt, Lines: 1}
}

func (w *worker) stopPrefetch() {
	w.kernelArgs.FetchA, w.kernelArgs.FetchB = w.idleCursor(), w.idleCursor()
}
