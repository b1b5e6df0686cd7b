package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// An epilogue takes blocks of sums through alpha, beta, the epilogue and rounding, to D.
type epilogue struct {
	*worker
	stages *ukernel.Epilogue

	// What follows is that of the batch in located, and the vectors those of the rows in loaded.
	located         int
	loaded          span
	c, d, bias, aux view
	alpha, beta     coefficient

	spreadFor span // the rows of the vectors that applyToStack has filled, for every batch
}

// The blocks of layout.stripsAt. The first two of each kind are for the two parts.
const (
	sumsStrip   = 0 // sums in the epilogue's format, and later C or aux
	resultStrip = 2
	spareStrip  = 4
)

func (f *epilogue) attach() {
	p := f.plan
	f.d = p.d
	f.stages, f.located, f.spreadFor = &f.isa.Epilogues[p.wide], -1, span{}
}

// begin finds the batch's D, alpha and beta.
func (f *epilogue) begin() {
	if f.located == f.batch {
		return
	}
	p := f.plan
	f.d.locate(&p.D, f.args.D.Data, f.batch)
	if f.located < 0 || p.coefficientsVary {
		f.readCoefficients()
	}
	f.located, f.loaded = f.batch, span{}
}

func (f *epilogue) ignoresProduct() bool { return f.alpha.isZero() }

// storesSums reports whether D is just the rounded sums.
func (f *epilogue) storesSums() bool {
	return f.plan.bare && f.alpha.value == 1 && f.alpha.scale == 1 && f.beta.isZero()
}

// takesSums reports whether a kernel may write so many rows of sums straight to D.
func (f *epilogue) takesSums(rows int) bool {
	return f.storesSums() && f.plan.kernel.Writes(f.d.format, rows) && f.d.down == 1 && !f.plan.swapped
}

func (f *epilogue) strip(index int, rows, cols span) block {
	return newBlock(f.at(f.plan.stripsAt[index]), f.plan.wide, rows.size, cols.size)
}

// applyToSums takes a strip of a kernel's sums, in the kernel's rows and columns.
func (f *epilogue) applyToSums(rows, cols span, at backend.Addr, ld int) {
	p := f.plan
	sums := block{at, rows.size, cols.size, ld, p.kernel.Sum}
	if f.storesSums() {
		d := f.d
		if p.swapped {
			d = d.transposed()
		}
		f.store(&d, rows.start, cols.start, sums)
		return
	}
	if f.isAxpby() {
		f.axpby(rows, cols, sums)
		return
	}
	if most := max(ukernel.L1/3/p.wide.Bytes(padRows(rows.size))&^1, 2); cols.size >= 2*most && !p.swapped { // each stage should find its blocks in the cache
		for j := 0; j < cols.size; j += most {
			f.applyToSums(rows, span{cols.start + j, min(most, cols.size-j)}, plus(at, j*ld), ld)
		}
		return
	}
	x := [2]block{sums}
	if p.parts == 2 {
		cols = p.columnsOfD(cols)
		x = [2]block{{at, rows.size, cols.size, 2 * ld, sums.format}, {plus(at, ld), rows.size, cols.size, 2 * ld, sums.format}}
	}
	if p.swapped || sums.format != p.wide {
		v := sums.view()
		if p.swapped {
			v, rows, cols = v.transposed(), cols, rows
		}
		x[0] = f.strip(sumsStrip, rows, cols)
		f.load(&v, 0, 0, x[0])
	}
	f.apply(rows, cols, x)
}

// isAxpby reports whether Table.Axpby is all that the sums need.
func (f *epilogue) isAxpby() bool {
	p, format := f.plan, f.plan.kernel.Sum
	return p.bare && !p.swapped && f.isa.Axpby[format] != nil && (format == ukernel.F32) == (p.wide == ukernel.F32) && f.beta.value != 0 &&
		p.c.format == format && p.d.format == format && p.c.down == 1 && p.d.down == 1 && p.C.Scale.IsUniform()
}

func (f *epilogue) axpby(rows, cols span, sums block) {
	if f.loaded != rows {
		f.loadVectors(rows)
	}
	job := &f.axpbyArgs
	job.Sums, job.SumsLD, job.Rows, job.Cols = sums.at, sums.ld, rows.size, cols.size
	job.C, job.CLD, job.Alpha = f.c.address(rows.start, cols.start), sums.format.Bytes(f.c.across), f.vector(alphaVectors)
	job.D, job.DLD, job.Beta = f.d.address(rows.start, cols.start), sums.format.Bytes(f.d.across), f.vector(betaVectors)
	f.isa.Axpby[sums.format](job)
}

// applyWithoutKernel takes a strip that needs no kernel: its product is a transform's A, or zero.
func (f *epilogue) applyWithoutKernel(rows, cols span) {
	p := f.plan
	if p.swapped {
		rows, cols = cols, rows
	}
	cols = p.columnsOfD(cols)
	x := [2]block{f.strip(sumsStrip, rows, cols), f.strip(sumsStrip+1, rows, cols)}
	if p.kernel == nil && !f.ignoresProduct() {
		f.worker.locate(&f.a)
		f.loadParts(&f.a.view, &p.A, rows.start, cols.start, x)
	} else {
		for part := range p.parts {
			x[part].clear()
		}
	}
	f.apply(rows, cols, x)
}

// loadParts loads each part that D has. A real matrix has imaginary parts of zero.
func (f *epilogue) loadParts(v *view, m *backend.Matrix, i, j int, to [2]block) {
	f.load(v, i, j, to[0])
	switch {
	case f.plan.parts == 1:
	case !m.Type.IsComplex():
		to[1].clear()
	default:
		imaginary := v.part(m, 1)
		f.load(&imaginary, i, j, to[1])
		if m.Op.Conjugates() {
			to[1].negate()
		}
	}
}

// apply is the one path from sums to D. It overwrites the sums.
func (f *epilogue) apply(rows, cols span, sums [2]block) {
	p := f.plan
	if f.loaded != rows {
		f.loadVectors(rows)
	}
	x := [2]block{f.strip(resultStrip, rows, cols), f.strip(resultStrip+1, rows, cols)}
	if f.keepsSums() {
		x, sums = sums, x
	} else {
		f.applyAlpha(cols, sums, x)
		sums = [2]block{f.strip(sumsStrip, rows, cols), f.strip(sumsStrip+1, rows, cols)}
	}
	if f.beta.counts {
		f.addC(rows, cols, sums, x)
	}
	if p.parts == 1 {
		f.activate(rows, cols, x[0])
	}
	for part := range p.parts {
		d := f.d.part(&p.D, part)
		f.storeFilled(&d, rows, cols, x[part])
	}
}

// keepsSums reports whether alpha and the bias would change nothing.
func (f *epilogue) keepsSums() bool {
	p := f.plan
	return f.alpha.value == 1 && f.alpha.scale == 1 && p.kernel != nil && !p.Epilogue.AddsBias() && p.A.Scale != backend.ScaleOuter && p.B.Scale != backend.ScaleOuter
}

// applyAlpha computes x = alpha·sums + bias.
func (f *epilogue) applyAlpha(cols span, sums, x [2]block) {
	p := f.plan
	if p.B.Scale == backend.ScaleOuter && !f.ignoresProduct() {
		scales, tensor := f.scalesOf(backend.RoleB)
		for j := range cols.size {
			f.scale(sums[0].slice(0, j, x[0].rows, 1), scaleAt(&scales, tensor, cols.start+j))
		}
	}
	f.dropZeroRows(&f.alpha, sums)
	for part := range p.parts {
		f.runStage(f.stages.Affine, x[part], sums[part], f.vector(alphaVectors), f.vector(biasVectors+part))
	}
	f.addCrossTerms(&f.alpha, sums, x)
}

// addC adds beta·C to x, by way of the blocks c.
func (f *epilogue) addC(rows, cols span, c, x [2]block) {
	p := f.plan
	f.loadParts(&f.c, &p.C, rows.start, cols.start, c)
	if p.C.Scale.Depth() != 0 {
		scales, tensor := f.scalesOf(backend.RoleC)
		f.applyScales(&scales, tensor, cols, rows, c[0], ukernel.KMajor)
	}
	f.applyBeta(c, x)
}

func (f *epilogue) applyBeta(c, x [2]block) {
	f.dropZeroRows(&f.beta, c)
	for part := range f.plan.parts {
		f.runStage(f.stages.Accumulate, x[part], c[part], f.vector(betaVectors), 0)
	}
	f.addCrossTerms(&f.beta, c, x)
}

// addCrossTerms adds what the imaginary part of a coefficient contributes.
func (f *epilogue) addCrossTerms(c *coefficient, y, x [2]block) {
	if c.isComplex {
		f.runStage(f.stages.Accumulate, x[0], y[1], f.vector(c.vectors+negatedPart), 0)
		f.runStage(f.stages.Accumulate, x[1], y[0], f.vector(c.vectors+imaginaryPart), 0)
	}
}

func (w *worker) runStage(stage func(*ukernel.EpilogueArgs), x, y block, scale, shift backend.Addr) {
	job := &w.stageArgs
	job.X, job.XLD, job.Y, job.YLD, job.Scale, job.Shift = x.at, x.ld, y.at, y.ld, scale, shift
	job.Rows, job.Cols = padRows(x.rows), x.cols
	stage(job)
}

// scale multiplies a block by one factor.
func (f *epilogue) scale(x block, factor float64) {
	if factor != 1 {
		f.vectorBlock(factorVector, x.rows).fill(factor)
		f.runStage(f.stages.Affine, x, x, f.vector(factorVector), f.vector(zeroVector))
	}
}

// written is the part of column j, among these rows, that the fill mode lets be written.
func (p *plan) written(rows span, j int) (from, to int) {
	switch p.Fill {
	case abi.FillLower:
		return min(max(j-rows.start, 0), rows.size), rows.size
	case abi.FillUpper:
		return 0, min(max(j+1-rows.start, 0), rows.size)
	default:
		return 0, rows.size
	}
}

func (f *epilogue) storeFilled(v *view, rows, cols span, x block) {
	if f.plan.Fill == abi.FillFull {
		f.store(v, rows.start, cols.start, x)
		return
	}
	for j := range cols.size {
		if from, to := f.plan.written(rows, cols.start+j); from < to {
			f.store(v, rows.start+from, cols.start+j, x.slice(from, j, to-from, 1))
		}
	}
}

// clearTilePadding zeroes what a transform's tiled result has below and beside this task.
func (f *epilogue) clearTilePadding(rows, cols span) {
	p := f.plan
	paddedRows, paddedCols := p.D.Padded()
	below, beside := span{p.m, 0}, span{p.n, 0}
	if rows.end() == p.m {
		below.size = int(paddedRows) - p.m
	}
	if cols.end() == p.n {
		beside.size = int(paddedCols) - p.n
	}
	zeros := f.vectorBlock(factorVector, max(rows.size, below.size))
	zeros.fill(0)
	for part := range p.parts {
		d := f.d.part(&p.D, part)
		for _, area := range [...][2]span{{below, cols}, {rows, beside}, {below, beside}} {
			f.store(&d, area[0].start, area[1].start, block{zeros.at, area[0].size, area[1].size, 0, p.wide})
		}
	}
}
