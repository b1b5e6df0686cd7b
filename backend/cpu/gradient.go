package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A bias gradient is summed in f64, by one task for each of its elements. A sum over the columns of D takes them in order.
// A sum over k has 32 partial accumulators, so that neither layout needs transposing: term i goes to
// accumulator i mod 32, and they are added in order.
const gradientPartials = 32

func (f *epilogue) totals(rows int) block {
	return newBlock(f.vector(totalsVector), ukernel.F64, rows, 1)
}

func (f *epilogue) addToTotals(x block) { f.addColumns(x, f.vector(totalsVector), x.at, 0) }

// addColumns prefetches from ahead on, with a step for each column.
func (w *worker) addColumns(x block, totals, ahead backend.Addr, step int) {
	w.runStage(w.isa.AddColumns[x.format], x, block{at: totals, ld: step}, ahead, 0)
}

func (f *epilogue) storeTotals(rows span) {
	f.locateBias()
	f.store(&f.bias, rows.start, 0, f.totals(rows.size))
}

// sumRows runs all the tiles in a row of them, and writes the sums of their rows.
func (w *worker) sumRows(rowTask int) {
	p, f := w.plan, &w.epilogue
	rows := p.rowsOf(rowTask)
	f.totals(rows.size).clear()
	for j := 0; j < p.n; j += p.nc {
		w.runTile(p.tileAt(w.batch, rowTask, j, 0))
	}
	f.storeTotals(rows)
}

// sumDepth writes one task's share of the sums over depth of A or of B.
func (w *worker) sumDepth(task int) {
	p, f, summed := w.plan, &w.epilogue, &w.a
	if (p.Epilogue == abi.EpilogueBGradB) != p.swapped {
		summed = &w.b
	}
	outer := span{task * sumRowsPerTask, min(sumRowsPerTask, int(p.Bias.Rows)-task*sumRowsPerTask)}
	totals := f.totals(outer.size)
	totals.clear()
	if p.k > 0 {
		w.locate(summed)
		if summed.across == 1 {
			w.sumRowByRow(summed, outer, totals)
		} else {
			w.sumAllRows(summed, outer, totals)
		}
		if summed.scales.Mode.Depth() == 0 && summed.scales.Mode != backend.ScaleNone {
			scales, tensor := w.scalesOf(summed.role)
			for i := range outer.size {
				totals.set(i, 0, totals.get(i, 0)*scaleAt(&scales, tensor, outer.start+i))
			}
		}
	}
	f.storeTotals(outer)
}

// sumRowByRow takes a K-major operand.
func (w *worker) sumRowByRow(f *operand, outer span, totals block) {
	p, most := w.plan, ukernel.StagingBytes/2/w.plan.wide.Bytes(1)
	partials := newBlock(w.at(p.gradientAt), ukernel.F64, gradientPartials, 1)
	inPlace := 0 // terms
	if f.isPlain() && w.isa.AddColumns[f.format] != nil {
		inPlace = p.k &^ (gradientPartials - 1)
	}
	for i := range outer.size {
		if partials.clear(); inPlace > 0 {
			row := newBlock(f.address(outer.start+i, 0), f.format, gradientPartials, inPlace/gradientPartials)
			w.addColumns(row, partials.at, plus(row.at, 16*ukernel.CacheLine), row.ld)
		}
		for d := inPlace; d < p.k; d += most {
			row := newBlock(w.at(p.unpackedAt), p.wide, min(most, p.k-d), 1)
			w.loadOperand(f, span{outer.start + i, 1}, span{d, row.rows}, row, ukernel.KMajor)
			padded := backend.RoundUp(row.rows, gradientPartials)
			row.slice(row.rows, 0, padded-row.rows, 1).clear()
			w.addColumns(newBlock(row.at, p.wide, gradientPartials, padded/gradientPartials), partials.at, f.address(outer.start+i+1, d), f.format.Bytes(gradientPartials))
		}
		var total float64
		for _, partial := range backend.Slice[float64](partials.at, gradientPartials) {
			total += partial
		}
		totals.set(i, 0, total)
	}
}

// sumAllRows sees each gradientPartials columns of a piece as one.
func (w *worker) sumAllRows(f *operand, outer span, totals block) {
	p, rows := w.plan, padRows(outer.size)
	partials := newBlock(w.at(p.gradientAt), ukernel.F64, rows, gradientPartials)
	partials.clear()
	for d := 0; d < p.k; d += stagingSide {
		piece := newBlock(w.at(p.unpackedAt), p.wide, outer.size, min(stagingSide, p.k-d))
		w.loadOperand(f, outer, span{d, piece.cols}, piece, ukernel.MNMajor)
		padded := backend.RoundUp(piece.cols, gradientPartials)
		piece.slice(0, piece.cols, rows, padded-piece.cols).clear()
		w.addColumns(newBlock(piece.at, p.wide, rows*gradientPartials, padded/gradientPartials), partials.at, piece.at, 0)
	}
	w.addColumns(partials, totals.at, partials.at, 0)
}
