package cpu

import (
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A task of a split k may be as shallow as one KC block, if it keeps the sums that the block's partial accumulators
// would add to the chunk's, or those of each of AMX's groups of terms. That is several times the sums that a k chunk keeps.

func (p *plan) splitsPartials() bool { return p.splitsK() && p.taskK < ukernel.KChunk }

// partialsTaskK is the depth of such a task, or 0 if the driver cannot keep those sums. A kernel with SumsFromZero has so
// many that this pays only for one column, and only where short runs of A's columns would crowd into a few sets of the cache.
func (p *plan) partialsTaskK() int {
	switch {
	case p.gemv == nil:
		return p.partialKC
	case !p.isAxpy() || p.m%p.kernel.MR != 0:
		return 0
	case p.gemv.SumsFromZero && p.n == 1 && p.k%ukernel.PartialUnit == 0 && p.a.format.Bytes(p.a.across)%2048 == 0:
		return ukernel.MaxPartialKC
	}
	return p.partialKC
}

// taskedTerms is how many of the first terms the tasks take, if each takes taskK. The reduction adds the rest.
func taskedTerms(terms, taskK int) int {
	if taskK < min(terms, ukernel.KChunk) {
		return terms &^ (ukernel.PartialUnit - 1)
	}
	return terms
}

// keepPartials runs the microkernel once for each partial accumulator, on every fourth word.
func (w *worker) keepPartials(rows, cols, depth span) {
	p, k, job := w.plan, w.plan.kernel, &w.kernelArgs
	a, b, aStep, bStep, words, partialWords := job.A, job.B, job.AStep, job.BStep, job.K, job.PartialK
	job.AStep, job.BStep, job.K, job.PartialK = ukernel.Partials*aStep, ukernel.Partials*bStep, partialWords/ukernel.Partials, 0
	for i := range ukernel.Partials {
		part := w.splitSums(rows, cols, p.partsIn(depth.start, p.taskK)+i)
		job.A, job.B, job.From, job.To, job.ToLD = plus(a, i*aStep), plus(b, i*bStep), 0, part.at, part.ld
		job.Across(k.Run, k.NR, cols.size)
	}
	job.A, job.AStep, job.BStep, job.K, job.PartialK = a, aStep, bStep, words, partialWords
}

// addPartials makes the sums of each k chunk from their kept parts, and adds up the chunks.
func (w *worker) addPartials(rows, cols span, sums block) {
	p := w.plan
	tasked := taskedTerms(p.k, p.taskK)
	for start := 0; start < p.k; start += ukernel.KChunk {
		end := min(start+ukernel.KChunk, p.k)
		sums.clear()
		w.addParts(rows, cols, sums, p.partsIn(start, p.taskK), p.partsIn(min(end, tasked), p.taskK))
		if end > tasked {
			w.addLastTerms(rows, cols, span{tasked, end - tasked}, sums)
		}
		if p.k > ukernel.KChunk {
			w.addChunk(sums, end)
		}
	}
}

// addLastTerms continues the sums with those that no partial accumulator takes.
func (w *worker) addLastTerms(rows, cols, depth span, sums block) {
	job := &w.kernelArgs
	w.nextTile = tile{}
	b := w.beginTile(cols, depth)
	job.MinExpA = 0 // other workers may have left subnormal sums
	job.B, job.FetchD = w.setB(&b, rows, cols, depth, 0), 0
	w.setSums(sums.at, depth)
	w.packInstead(rows, cols, depth)
}
