package cpu

import (
	"cmp"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// gemv is the GEMV driver, for a tile of at most ukernel.MaxGEMVN columns. It reads A once, unpacked.
func (w *worker) gemv(rows, cols, reach span) {
	p, sums := w.plan, w.sums(0)
	b := w.beginTile(cols, reach)
	w.taskRows = rows
	for depth := p.kBlock(reach.start); depth.start < reach.end(); depth = p.kBlock(depth.end()) {
		w.kernelArgs.B = w.setB(&b, rows, cols, depth, 0)
		w.prefetchD(rows, cols, depth.end() == p.k && !p.splitsK())
		w.setSums(sums, depth)
		if p.Fill == abi.FillFull || !p.skips(rows, cols) {
			w.gemvBlock(rows, cols, depth)
		}
		w.endBlock(rows, cols, depth, sums)
		b.next(p)
	}
	if !p.splitsK() {
		w.epilogue.applyToSums(rows, cols, sums, p.sumsLD)
	}
}

// gemvBlock multiplies one KC block. The kernel's B and sums are set already.
// What the GEMV kernel cannot take is packed: all of the last few terms, or some edge rows.
func (w *worker) gemvBlock(rows, cols, depth span) {
	p, g, job := w.plan, w.plan.gemv, &w.kernelArgs
	b, resumes, sums := job.B, job.From != 0, job.To
	startAt := func(row, count int) span {
		if job.B, job.From, job.To = b, 0, plus(sums, p.kernel.Sum.Bytes(row)); resumes {
			job.From = job.To
		}
		return span{rows.start + row, count}
	}
	run := func(row, count int) {
		if w.runGEMV(startAt(row, count), cols, depth); g.Valid != nil && !g.Valid(job) {
			w.packInstead(startAt(row, count), cols, depth)
		}
	}
	least := cmp.Or(g.MinM, g.MR)
	runAll := func(end int) { // the last rows may overlap those before
		for i := 0; i < end; i += g.MC() {
			i = min(i, end-least)
			run(i, min(g.MC(), end-i))
		}
	}
	mayRepeat := !resumes && !p.isAxpy()
	switch edge := rows.size % g.MR; {
	case depth.size%p.gemvKR() != 0:
		w.packInstead(rows, cols, depth)
	case edge == 0 || mayRepeat && g.MinM != 0 && rows.size >= least:
		runAll(rows.size)
	case mayRepeat && rows.size > g.MR:
		runAll(rows.size - edge)
		run(rows.size-g.MR, g.MR)
	case mayRepeat && p.gemvMajor == ukernel.KMajor && 2*g.MR <= ukernel.Lanes: // each row fills a tile, and the next overwrites the copies
		for i := range edge {
			w.setGEMV(startAt(i, g.MR), cols, depth)
			job.AStep = 0
			job.Across(g.Run, g.NR, cols.size)
		}
	default:
		edge = rows.size % p.kernel.MR
		runAll(rows.size - edge)
		w.packInstead(startAt(rows.size-edge, edge), cols, depth)
	}
}

// packInstead gives the microkernel what the GEMV kernel did not take, one KC block at a time.
func (w *worker) packInstead(rows, cols, depth span) {
	p, k, job := w.plan, w.plan.kernel, &w.kernelArgs
	w.setA(rows, cols, depth)
	a, b, from, to, words, partialWords := job.A, job.B, job.From, job.To, job.K, job.PartialK
	most := cmp.Or(p.partialKC/k.Packed.Group(), words)
	for done := 0; done < words; done += most {
		job.A, job.B, job.From, job.To = plus(a, done*job.AStep), plus(b, done*job.BStep), from, to
		job.K, job.PartialK = min(most, words-done), min(most, partialWords-done)
		job.Across(k.Run, k.NR, cols.size)
		from = to
	}
}

func (w *worker) runGEMV(rows, cols, depth span) {
	p, job := w.plan, &w.kernelArgs
	w.setGEMV(rows, cols, depth)
	switch {
	case p.isAxpy():
		w.axpy(rows, cols, depth)
	case p.gemv.RowMajorSums:
		sums := block{job.To, rows.size, cols.size, job.ToLD, ukernel.F32}
		rowMajor := newBlock(w.at(p.gemvSumsAt), ukernel.F32, cols.size, rows.size)
		job.To = rowMajor.at
		p.gemv.Run(job)
		w.convert(ukernel.Transposed, rowMajor, sums)
	default:
		job.Across(p.gemv.Run, p.gemv.NR, cols.size)
	}
}

// setGEMV points the kernel at A where it lies.
func (w *worker) setGEMV(rows, cols, depth span) {
	p, s, job, a := w.plan, w.plan.gemv, &w.kernelArgs, &w.a
	job.M, job.K, job.PartialK = rows.size, depth.size/p.kernel.Packed.Group(), p.partialKC/p.kernel.Packed.Group()
	job.A, job.AStep = a.address(rows.start, depth.start), a.format.Bytes(a.down*a.across)
	job.APanel, job.NextA = a.format.Bytes(s.MR), job.A
	w.stopPrefetch()
	if job.FarA = p.farA; !p.isAxpy() {
		job.NextA = w.nextGEMVBlock(rows, depth)
	}
	if s.Pack16 != nil {
		m := &w.packArgs
		m.From, m.FromRun, m.To, m.ToRun = job.A, job.AStep, w.at(p.aAt), ukernel.F16.Bytes(s.MR)
		m.Length, m.Count, m.Layers, m.Ahead = depth.size, s.MR, 1, 2*ukernel.CacheLine
		job.A, job.AStep, w.heldA = m.To, m.ToRun, held{batch: -1}
		s.Pack16(m)
		w.prefetchA(rows, cols, depth)
	}
	if p.gemvMajor == ukernel.KMajorScaled {
		factors := newBlock(w.at(p.unpackedAt), ukernel.F32, rows.size, depth.size/ukernel.Lanes)
		w.gatherScales(&a.scales, a.tensor, rows.start, depth.start, ukernel.Lanes, factors)
		job.Scales, job.ScalesLD = factors.at, factors.ld
	}
	if p.gemvMajor == ukernel.MNMajorScaled {
		factors := newBlock(w.at(p.axpyScalesAt), ukernel.F32, rows.size, backend.CeilDiv(depth.size, ukernel.PartialUnit))
		for i := 0; i < rows.size; i += stagingSide {
			w.gatherScales(&a.scales, a.tensor, rows.start+i, depth.start, ukernel.PartialUnit, factors.slice(i, 0, min(stagingSide, rows.size-i), factors.cols))
		}
		job.Scales, job.ScalesLD = factors.at, factors.ld
	}
}

// nextGEMVBlock is where the dot form most likely goes on after these rows of a KC block.
func (w *worker) nextGEMVBlock(rows, depth span) backend.Addr {
	p, task := w.plan, w.taskRows
	switch {
	case rows.end() < task.end() || p.splitsK() && rows.end() < p.m:
		return w.a.address(rows.end(), depth.start)
	case depth.end() == p.k:
		return w.a.address(rows.end(), 0)
	case p.splitsK():
		return w.a.address(0, depth.end())
	default:
		return w.a.address(task.start, depth.end())
	}
}

// axpy runs an axpy-form kernel over a KC block, for one partial accumulator after another if the plan has them.
func (w *worker) axpy(rows, cols, depth span) {
	p, job := w.plan, &w.kernelArgs
	if p.partialKC == 0 && p.splitsPartials() {
		w.axpyParts(rows, cols, depth)
		return
	}
	if p.partialKC == 0 {
		w.axpyTerms(cols, depth.size, 0, 1, job.From)
		return
	}
	sums := block{job.To, rows.size, cols.size, job.ToLD, ukernel.F32}
	if job.From == 0 {
		sums.clear()
	}
	partial := sums
	partial.at = w.at(p.gemvSumsAt)
	ones := w.epilogue.ones(sums.rows)
	for i := range ukernel.Partials {
		job.To = partial.at
		w.axpyTerms(cols, depth.size, i, ukernel.Partials, 0)
		if p.splitsPartials() {
			w.convert(ukernel.Straight, partial, w.splitSums(rows, cols, p.partsIn(depth.start, p.taskK)+i))
		} else {
			w.addSums(sums, partial, ones)
		}
	}
}

// axpyParts keeps the sums of each call of a kernel that has SumsFromZero.
func (w *worker) axpyParts(rows, cols, depth span) {
	p, job := w.plan, &w.kernelArgs
	for d := 0; d < depth.size; d += p.gemv.Terms {
		part := w.splitSums(rows, cols, p.partsIn(depth.start+d, p.taskK))
		job.To, job.ToLD = part.at, part.ld
		w.axpyTerms(cols, d+p.gemv.Terms, d, 1, 0)
	}
}

// axpyTerms adds every so many terms from the first on, a few in each pass over the sums.
func (w *worker) axpyTerms(cols span, terms, first, every int, from backend.Addr) {
	g, job, group := w.plan.gemv, &w.kernelArgs, w.plan.kernel.Packed.Group()
	a, b, to, scales, aStep, bStep, most := job.A, job.B, job.To, job.Scales, job.AStep, job.BStep, g.Terms
	job.AStep, job.BStep, job.PartialK = every*aStep, every*bStep, 0
	for d := first; d < terms; d += most * every {
		job.A, job.B, job.From, job.To = plus(a, d*aStep), plus(b, d/group*bStep), from, to
		job.K, job.Scales = min(most, backend.CeilDiv(terms-d, every))/group, plus(scales, d/ukernel.PartialUnit*job.ScalesLD)
		job.Across(g.Run, g.NR, cols.size)
		from = to
	}
	job.A, job.B, job.Scales, job.AStep, job.BStep = a, b, scales, aStep, bStep
}
