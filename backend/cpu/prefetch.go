package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Packing and finishing would wait on memory that is idle while a kernel multiplies. So the kernel is
// told what they will touch next, and prefetches it at an even pace.

// nextBlock is the block that the worker will multiply after this one. It is empty if that is not known.
func (w *worker) nextBlock(rows, cols, depth span) tile {
	p, next := w.plan, w.nextTile
	if depth.end() < p.depth && !(p.sharesDepth() && depth.end()%p.taskDepth == 0) {
		next = tile{w.batch, w.rowTask, rows, cols, span{start: depth.end()}}
	}
	next.depth = p.depthBlock(next.depth.start)
	return next
}

// fetchLater picks what the kernel prefetches while it multiplies this block.
func (w *worker) fetchLater(rows, cols, depth span) {
	var later region
	switch k := w.plan.kernel; {
	case !k.hasGait():
		later = w.laterRun(rows, cols, depth)
	case w.left.format.bytes(rows.size*depth.size) <= k.gait.mostLeft:
		if next := w.nextBlock(rows, cols, depth); next.rows != rows || next.depth != depth || next.batch != w.batch {
			later = w.left.region(next.batch-w.batch, next.rows, next.depth)
		}
	}
	w.pace(&w.product.later, later, rows.size, cols.size)
}

// laterRun is the one run, of either operand, that is most worth prefetching.
func (w *worker) laterRun(rows, cols, depth span) region {
	p, left, right := w.plan, &w.left, &w.right
	switch next := depth.end(); {
	case p.skinny:
		// The next rows, each from end to end, in as many pieces as there are blocks of depth.
		if left.across == 1 && rows.start+2*rows.size <= p.rows && left.format.bytes(p.depth) <= level2/4 {
			done := depth.start * rows.size
			return runAt(left.address(rows.end()+done/p.depth, done%p.depth), left.format.bytes(rows.size*depth.size))
		}
	case next < p.depth && !p.resident && right.isDense(cols):
		return runAt(right.address(cols.start, next), right.format.bytes(depth.size*right.across))
	case next < p.depth && left.isDense(rows):
		return runAt(left.address(rows.start, next), left.format.bytes(depth.size*left.across))
	case depth.size == p.depth && !p.resident && !p.rightInPlace && cols.size > 4*p.stripCols && right.across == 1 && right.down <= 2*p.depth:
		return runAt(right.address(cols.start+2*p.stripCols, 0), right.format.bytes(cols.size*right.down))
	case p.tasks == 1 && depth.size == p.depth && left.matrix.Batch == abi.BatchStrided && p.Batch > 1:
		return runAt(plus(left.address(0, 0), left.format.bytes(int(left.matrix.Stride))), left.format.bytes(rows.size*depth.size))
	}
	return region{}
}

// isDense reports whether these rows of the factor are most of the memory that they span.
func (f *factor) isDense(outer span) bool { return f.down == 1 && f.across <= 2*outer.size }

// fetchSooner has a kernel with a gait prefetch the columns that follow the group that starts at j: where they
// lie or, if they are packed already, after this group's place.
func (w *worker) fetchSooner(rows, cols, depth span, j int, place backend.Addr, packed bool) {
	p := w.plan
	if !p.kernel.hasGait() {
		return
	}
	group := min(p.packCols, cols.size-j)
	next := tile{w.batch, w.rowTask, rows, span{cols.start + j + group, cols.size - j - group}, depth}
	if next.cols.size == 0 {
		next = w.nextBlock(rows, cols, depth)
	}
	next.cols.size = min(next.cols.size, p.packCols)
	var sooner region
	switch {
	case packed && p.rightBlockBytes()*p.depthBlocks() <= level2/2:
	case packed:
		sooner = runAt(plus(place, group*p.rightLD), next.cols.size*p.rightLD)
	case !p.resident || next.rows == rows || next.cols.start != cols.start:
		sooner = w.right.region(next.batch-w.batch, next.cols, next.depth)
	}
	w.pace(&w.product.sooner, sooner, rows.size, group)
}

// fetchResult has the kernel prefetch D as it ends the chains of a strip. A small tile is too soon done for its own
// part to arrive, so a kernel without a gait gets the next call's.
func (w *worker) fetchResult(rows, strip span, last bool) {
	k, job, d := w.plan.kernel, &w.product, &w.finisher.d
	if job.final = 0; last && d.down == 1 && !w.plan.swapped {
		if !k.hasGait() {
			strip.start += k.cols
		}
		job.final, job.finalLD, job.finalPanel = d.address(rows.start, strip.start), d.format.bytes(d.across), d.format.bytes(k.rows)
	}
}
