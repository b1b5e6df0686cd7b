package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Packing and finishing would wait on memory that is idle while a kernel multiplies. So the kernel is
// told what they will touch next, and prefetches it at an even pace.

// fetchLater picks a range for the kernel to prefetch while it multiplies this block.
func (w *worker) fetchLater(rows, cols, depth span) {
	p, left, right := w.plan, &w.left, &w.right
	next, at, bytes := depth.end(), w.at(p.leftAt), 0
	switch {
	case p.skinny:
		// The next rows, each from end to end, in as many pieces as there are blocks of depth.
		if left.across == 1 && rows.start+2*rows.size <= p.rows && left.format.bytes(p.depth) <= level2/4 {
			done := depth.start * rows.size
			at, bytes = left.address(rows.end()+done/p.depth, done%p.depth), left.format.bytes(rows.size*depth.size)
		}
	case next < p.depth && !p.resident && right.isDense(cols):
		at, bytes = right.address(cols.start, next), right.format.bytes(depth.size*right.across)
	case next < p.depth && left.isDense(rows):
		at, bytes = left.address(rows.start, next), left.format.bytes(depth.size*left.across)
	case depth.size == p.depth && !p.resident && !p.rightInPlace && cols.size > 4*p.stripCols && right.across == 1 && right.down <= 2*p.depth:
		at, bytes = right.address(cols.start+2*p.stripCols, 0), right.format.bytes(cols.size*right.down)
	case p.tasks == 1 && depth.size == p.depth && left.matrix.Batch == abi.BatchStrided && p.Batch > 1:
		at, bytes = plus(left.address(0, 0), left.format.bytes(int(left.matrix.Stride))), left.format.bytes(rows.size*depth.size)
	}
	w.fetchRange(at, bytes, rows, cols)
}

// fetchRange spreads a range over the steps of this block.
func (w *worker) fetchRange(at backend.Addr, bytes int, rows, cols span) {
	k, job := w.plan.kernel, &w.product
	job.later, job.laterStep, job.laterCall = at, 0, 0
	if bytes > 0 {
		steps := backend.CeilDiv(rows.size, k.rows) * (job.depth/2 + 1)
		job.laterStep = min(bytes/(steps*backend.CeilDiv(cols.size, k.cols))+1, cacheLine)
		job.laterCall = steps * job.laterStep
	}
}

// isDense reports whether these rows of the factor are most of the memory that they span.
func (f *factor) isDense(outer span) bool { return f.down == 1 && f.across <= 2*outer.size }

// fetchResult has the kernel prefetch D as it ends the chains of a strip, one call ahead.
func (w *worker) fetchResult(rows, strip span, last bool) {
	k, job, d := w.plan.kernel, &w.product, &w.finisher.d
	if job.final = 0; last && d.down == 1 && !w.plan.swapped {
		job.final, job.finalLD, job.finalPanel = d.address(rows.start, strip.start+k.cols), d.format.bytes(d.across), d.format.bytes(k.rows)
	}
}
