package cpu

import "github.com/blaslt/blaslt/backend"

// A span is a range of rows, columns or depth.
type span struct{ start, size int }

func (w *worker) locate(f *factor) {
	operand := w.args.Operand(f.role)
	f.locate(f.matrix, operand.Data, w.batch)
	if f.scales.Mode.Depth() != 0 {
		f.tensor = f.scales.Locate(operand.Scale, int64(w.batch))
	}
}

// packLeft packs rows of the left operand into panels. A complex block is [re im], along the depth.
func (w *worker) packLeft(outer, depth span) {
	p, k := w.plan, w.plan.kernel
	padded, to := k.padDepth(depth.size), w.at(p.leftAt)
	if p.parts == 1 {
		w.packPanels(&w.left, false, outer, depth, to)
		return
	}
	imaginary := w.left.imaginary()
	w.packPanels(&w.left, false, outer, depth, to)
	w.packPanels(&imaginary, w.left.matrix.Op.Conjugates(), outer, depth, plus(to, k.packed.bytes(k.rows*padded)))
}

// packRight packs columns of the right operand. A complex block is [re; −im] for the real part of
// the product and [im; re] for the imaginary part.
func (w *worker) packRight(outer, depth span, to backend.Addr) {
	p := w.plan
	w.packColumns(&w.right, false, outer, depth, to)
	if p.parts == 2 {
		imaginary, conjugate := w.right.imaginary(), w.right.matrix.Op.Conjugates()
		half := p.kernel.packed.bytes(p.kernel.padDepth(depth.size))
		w.packColumns(&imaginary, !conjugate, outer, depth, plus(to, half))
		w.packColumns(&imaginary, conjugate, outer, depth, plus(to, p.rightBytes))
		w.packColumns(&w.right, false, outer, depth, plus(to, p.rightBytes+half))
	}
}

func (f factor) imaginary() factor {
	f.view = f.part(f.matrix, 1)
	return f
}

func (k *kernel) padDepth(depth int) int {
	if k.depthUnit == 1 {
		return depth
	}
	return backend.RoundUp(depth, k.depthUnit)
}

// packPanels writes panels of [depth in words][kernel.rows] words.
func (w *worker) packPanels(f *factor, negate bool, outer, depth span, to backend.Addr) {
	k, done := w.plan.kernel, 0
	word, group := k.packed.word(), k.packed.group()
	panel := block{to, k.rows, k.padDepth(depth.size) / group, word.bytes(k.rows), word}
	if !negate && f.scales.Mode.Depth() == 0 && panel.cols*group == depth.size {
		done = w.movePanels(f, outer, depth, to)
	}
	for ; done < outer.size; done += k.rows {
		panel.at = plus(to, done/k.rows*w.plan.panelBytes)
		rows := span{outer.start + done, min(k.rows, outer.size-done)}
		if rows.size < k.rows || panel.cols*group != depth.size {
			panel.clear()
		}
		if group == 1 {
			w.loadFactor(f, negate, rows, depth, panel.slice(0, 0, rows.size, depth.size), alongOuter)
			continue
		}
		if w.isa.movers[woven][f32][k.packed] != nil {
			w.weavePanel(f, negate, rows, depth, panel)
			continue
		}
		w.narrowPieces(f, negate, rows, depth, func(o, d int, piece block) {
			staged := newBlock(w.staging, k.packed, piece.rows, piece.cols)
			w.convert(straight, piece, staged)
			staged.rows /= group
			w.turnWords(staged, panel.slice(o, d/group, 0, 0))
		})
	}
}

// weavePanel packs a panel of pairs by way of pieces of an f32 panel, which have the quickest movers.
func (w *worker) weavePanel(f *factor, negate bool, outer, depth span, panel block) {
	panel.format = w.plan.kernel.packed
	for d, most := 0, stagingBytes/panel.ld; d < depth.size; d += most {
		piece := newBlock(w.at(w.plan.unpackedAt), f32, outer.size, min(most, depth.size-d))
		w.loadFactor(f, negate, outer, span{depth.start + d, piece.cols}, piece, alongOuter)
		if piece.cols%2 != 0 {
			piece.slice(0, piece.cols, piece.rows, 1).clear()
			piece.cols++
		}
		w.convert(woven, piece, panel.slice(0, d/2, 0, 0))
	}
}

// movePanels packs whole panels with one mover, if there is one, and returns how many rows it packed.
func (w *worker) movePanels(f *factor, outer, depth span, to backend.Addr) int {
	k, m := w.plan.kernel, &w.move
	panels, step, group := outer.size/k.rows, k.packed.word().bytes(k.rows), k.packed.group()
	t, how := f.transposed(), straight
	switch {
	case panels == 0:
		return 0
	case t.hasRuns(depth.start, outer.start, depth.size):
		how = turned
		*m = move{length: depth.size, count: k.rows, layers: panels, fromRun: f.format.bytes(f.down), toRun: step}
		m.fromLayer, m.toLayer, m.ahead = k.rows*m.fromRun, w.plan.panelBytes, 16*m.fromRun
		if w.plan.skinny {
			m.ahead = 2 * cacheLine
		}
	case !f.hasRuns(outer.start, depth.start, k.rows):
		return 0
	case group == 1: // along each column, across the panels
		*m = move{length: k.rows, count: panels, layers: depth.size, fromRun: f.format.bytes(k.rows), toRun: w.plan.panelBytes}
		m.fromLayer, m.toLayer = f.format.bytes(f.across), step
		m.ahead = 4 * m.fromLayer
	default:
		how = woven
		*m = move{length: k.rows, count: depth.size, layers: panels, fromRun: f.format.bytes(f.across), toRun: step}
		m.fromLayer, m.toLayer = f.format.bytes(k.rows), w.plan.panelBytes
		m.ahead = 2 * cacheLine
	}
	mover := w.isa.mover(how, f.format, k.packed, m.length, m.count)
	if mover == nil {
		return 0
	}
	m.from, m.to = f.address(outer.start, depth.start), to
	mover.run(m)
	return panels * k.rows
}

// packColumns writes [column][depth].
func (w *worker) packColumns(f *factor, negate bool, outer, depth span, at backend.Addr) {
	k := w.plan.kernel
	to := block{at, depth.size, outer.size, w.plan.rightLD, k.packed}
	if padding := k.padDepth(depth.size) - depth.size; padding > 0 {
		to.slice(depth.size, 0, padding, outer.size).clear()
	}
	switch {
	case k.packed.group() == 1:
		w.loadFactor(f, negate, outer, depth, to, alongDepth)
	case negate || f.scales.Mode.Depth() != 0 || !w.moveColumns(f, outer, depth, to):
		w.narrowPieces(f, negate, outer, depth, func(o, d int, piece block) {
			w.convert(straight, piece, to.slice(d, o, 0, 0))
		})
	}
}

// moveColumns packs columns into a narrow format without widening them, if there are movers for that.
func (w *worker) moveColumns(f *factor, outer, depth span, to block) bool {
	if t := f.transposed(); t.hasRuns(depth.start, outer.start, depth.size) {
		return w.convert(straight, t.runs(depth.start, outer.start, depth.size, outer.size), to)
	}
	group := to.format.group()
	if !f.hasRuns(outer.start, depth.start, outer.size) || depth.size%group != 0 || outer.size > 2*stagingSide {
		return false
	}
	for d := 0; d < depth.size; d += stagingSide {
		size := min(stagingSide, depth.size-d)
		staged := newBlock(w.staging, f32, outer.size, size/group)
		narrow := staged
		narrow.format = to.format
		if !w.convert(woven, f.runs(outer.start, depth.start+d, outer.size, size), narrow) {
			return false
		}
		w.turnWords(staged, to.slice(d, 0, 0, 0))
	}
	return true
}

// narrowPieces is the way from any operand to a narrow packed format. It visits f32 pieces of
// depth×outer, with their offsets, and pads their depth with zeros to whole words.
func (w *worker) narrowPieces(f *factor, negate bool, outer, depth span, visit func(o, d int, piece block)) {
	for o := 0; o < outer.size; o += stagingSide {
		for d := 0; d < depth.size; d += stagingSide {
			piece := newBlock(w.at(w.plan.unpackedAt), f32, min(stagingSide, depth.size-d), min(stagingSide, outer.size-o))
			w.loadFactor(f, negate, span{outer.start + o, piece.cols}, span{depth.start + d, piece.rows}, piece, alongDepth)
			if padding := -piece.rows & (w.plan.kernel.packed.group() - 1); padding > 0 {
				piece.slice(piece.rows, 0, padding, piece.cols).clear()
				piece.rows += padding
			}
			visit(o, d, piece)
		}
	}
}

// loadFactor fills a block of f32 or f64, whose columns run the given way, and applies block scales.
func (w *worker) loadFactor(f *factor, negate bool, outer, depth span, to block, way int) {
	if way == alongOuter {
		w.load(&f.view, outer.start, depth.start, to)
	} else {
		t := f.transposed()
		w.load(&t, depth.start, outer.start, to)
	}
	if negate {
		to.negate()
	}
	if f.scales.Mode.Depth() != 0 {
		w.applyScales(&f.scales, f.tensor, outer, depth, to, way)
	}
}
