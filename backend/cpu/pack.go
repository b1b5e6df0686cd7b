package cpu

import (
	"math"

	"github.com/blaslt/blaslt/backend"
)

// A span is a range of rows, columns or depth.
type span struct{ start, size int }

func (s span) end() int { return s.start + s.size }

func (w *worker) locate(f *factor) {
	operand := w.args.Operand(f.role)
	f.locate(f.matrix, operand.Data, w.batch)
	if f.scales.Mode.Depth() != 0 {
		f.tensor = f.scales.Locate(operand.Scale, int64(w.batch))
	}
}

// packLeft packs rows of the left operand into panels, and returns what kernel.inspect finds in them.
// A complex block is [re im], along the depth.
func (w *worker) packLeft(outer, depth span, to backend.Addr) (least uint8) {
	p, k := w.plan, w.plan.kernel
	padded := k.padDepth(depth.size)
	w.found = findings{least: math.MaxUint8}
	w.packPanels(&w.left, false, outer, depth, to)
	if p.parts == 2 {
		imaginary := w.left.imaginary()
		w.packPanels(&imaginary, w.left.matrix.Op.Conjugates(), outer, depth, plus(to, k.packed.bytes(k.rows*padded)))
	}
	if k.inspect == nil {
		return 0
	}
	return w.inspectLeft(block{to, k.rows * p.parts * padded, backend.CeilDiv(outer.size, k.rows), w.panelBytes, k.packed})
}

// packRight packs columns of the right operand. A complex block is [re; −im] for the real part of
// the product and [im; re] for the imaginary part.
func (w *worker) packRight(outer, depth span, to backend.Addr) {
	p := w.plan
	if p.rightAsPanel() {
		w.packPanels(&w.right, false, outer, depth, to)
		return
	}
	w.packColumns(&w.right, false, outer, depth, to)
	if p.parts == 2 {
		k, imaginary := p.kernel, w.right.imaginary()
		re := block{to, k.padDepth(depth.size), outer.size, p.rightLD, k.packed}
		im := re
		im.at = plus(to, p.rightBytes)
		w.packColumns(&imaginary, w.right.matrix.Op.Conjugates(), outer, depth, im.at)
		negated := re.slice(re.rows, 0, re.rows, re.cols)
		w.convert(straight, re, im.slice(re.rows, 0, 0, 0))
		w.convert(straight, im, negated)
		negated.negate()
	}
	for part := range p.parts {
		w.inspectRight(block{plus(to, part*p.rightBytes), p.parts * p.kernel.padDepth(depth.size), outer.size, p.rightLD, p.kernel.packed})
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
	k, panelBytes := w.plan.kernel, w.panelBytes
	word, group := k.packed.word(), k.packed.group()
	words, whole := k.padDepth(depth.size)/group, outer.size-outer.size%k.rows
	panel := func(o, firstWord int) block {
		return block{plus(to, o/k.rows*panelBytes+word.bytes(k.rows*firstWord)), k.rows, words - firstWord, word.bytes(k.rows), word}
	}
	if whole < outer.size {
		panel(whole, 0).clear()
	}
	for o := 0; words != backend.CeilDiv(depth.size, group) && o < whole; o += k.rows {
		panel(o, depth.size/group).clear()
	}
	quick := span{depth.start, depth.size &^ (group - 1)}
	for _, rows := range [...]span{{0, whole}, {whole, outer.size - whole}} {
		done, these := 0, span{outer.start + rows.start, rows.size}
		if rows.size > 0 && quick.size > 0 && !negate && f.scales.Mode.Depth() == 0 && w.movePanels(&f.view, these, quick, panel(rows.start, 0).at) {
			done = quick.size
			if rest := (span{quick.end(), depth.size - done}); rest.size > 0 && w.movePartWord(&f.view, these, rest, panel(rows.start, done/group).at) {
				done = depth.size
			}
		}
		for o := rows.start; done < depth.size && o < rows.end(); o += k.rows {
			rest := span{depth.start + done, depth.size - done}
			w.loadPanel(f, negate, span{outer.start + o, min(k.rows, outer.size-o)}, rest, panel(o, done/group))
		}
	}
}

// movePartWord is movePanels for less than a word of depth, which it pads with zeros first.
func (w *worker) movePartWord(v *view, outer, depth span, to backend.Addr) bool {
	staged := newBlock(w.staging, v.format, outer.size, w.plan.kernel.packed.group())
	if staged.ld*staged.cols > stagingBytes {
		return false
	}
	clear(backend.Slice[byte](staged.at, staged.ld*staged.cols))
	for i := 0; i < outer.size; i += stagingSide {
		exchange(v, outer.start+i, depth.start, staged.slice(i, 0, min(stagingSide, outer.size-i), depth.size), false)
	}
	padded := staged.view()
	return w.movePanels(&padded, span{0, outer.size}, span{0, staged.cols}, to)
}

// loadPanel packs one panel of any operand.
func (w *worker) loadPanel(f *factor, negate bool, outer, depth span, panel block) {
	k := w.plan.kernel
	w.found.partial = true
	if done := w.moveScaled(f, outer, depth, panel); done > 0 {
		depth, panel = span{depth.start + done, depth.size - done}, panel.slice(0, done/k.packed.group(), 0, 0)
	}
	switch {
	case k.packed.group() == 1:
		w.loadFactor(f, negate, outer, depth, panel.slice(0, 0, outer.size, depth.size), alongOuter)
	case w.isa.movers[woven][f32][k.packed] != nil:
		w.weavePanel(f, negate, outer, depth, panel)
	default:
		w.narrowPieces(f, negate, outer, depth, func(o, d int, piece block) {
			staged := newBlock(w.staging, k.packed, piece.rows, piece.cols)
			w.convert(straight, piece, staged)
			staged.rows /= k.packed.group()
			w.turnWords(staged, panel.slice(o, d/k.packed.group(), 0, 0))
		})
	}
}

// moveScaled packs a panel with its block scales, as deep as there is a mover for that. It returns that depth.
func (w *worker) moveScaled(f *factor, outer, depth span, panel block) int {
	whole := depth.size &^ (rowUnit - 1)
	mover := w.isa.mover(scaled, f.format, w.plan.kernel.packed, whole, outer.size)
	if mover == nil || f.scales.Mode.Depth() == 0 || !f.hasRowRuns(outer.start, depth.start, whole) {
		return 0
	}
	factors := newBlock(w.at(w.plan.factorsAt), f32, outer.size, whole/rowUnit)
	w.gatherScales(&f.scales, f.tensor, outer.start, depth.start, factors)
	w.move = move{
		from: f.address(outer.start, depth.start), fromRun: f.format.bytes(f.down), to: panel.at, toRun: panel.ld,
		length: whole, count: outer.size, layers: 1, factors: factors.at, factorsLD: factors.ld,
	}
	mover.run(&w.move)
	return whole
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

// movePanels packs whole panels, or one that is partial, if there is a mover for that.
func (w *worker) movePanels(f *view, outer, depth span, to backend.Addr) bool {
	k, m := w.plan.kernel, &w.move
	rows := min(k.rows, outer.size)
	panels, step, group := outer.size/rows, k.packed.word().bytes(k.rows), k.packed.group()
	how := straight
	switch {
	case f.hasRowRuns(outer.start, depth.start, depth.size):
		how = turned
		*m = move{length: depth.size, count: rows, layers: panels, fromRun: f.format.bytes(f.down), toRun: step}
		m.fromLayer, m.toLayer, m.ahead = k.rows*m.fromRun, w.panelBytes, 16*m.fromRun
		if w.plan.skinny {
			m.ahead = 2 * cacheLine
		}
	case !f.hasRuns(outer.start, depth.start, rows):
		return false
	case group == 1: // along each column, across the panels
		*m = move{length: rows, count: panels, layers: depth.size, fromRun: f.format.bytes(k.rows), toRun: w.panelBytes}
		m.fromLayer, m.toLayer = f.format.bytes(f.across), step
		m.ahead = 4 * m.fromLayer
	default:
		how = woven
		*m = move{length: rows, count: depth.size, layers: panels, fromRun: f.format.bytes(f.across), toRun: step}
		m.fromLayer, m.toLayer = f.format.bytes(k.rows), w.panelBytes
		m.ahead = 2 * cacheLine
	}
	mover := w.isa.mover(how, f.format, k.packed, m.length, m.count)
	if mover == nil {
		return false
	}
	m.from, m.to = f.address(outer.start, depth.start), to
	mover.run(m)
	w.found = findings{min(w.found.least, m.least), w.found.partial || !mover.inspects}
	return true
}

// packColumns writes [column][depth].
func (w *worker) packColumns(f *factor, negate bool, outer, depth span, at backend.Addr) {
	k := w.plan.kernel
	to := block{at, depth.size, outer.size, w.plan.rightLD, k.packed}
	if padding := k.padDepth(depth.size) - depth.size; padding > 0 {
		to.slice(depth.size, 0, padding, outer.size).clear()
	}
	if k.packed.group() == 1 {
		w.loadFactor(f, negate, outer, depth, to, alongDepth)
		return
	}
	done := 0
	if !negate && f.scales.Mode.Depth() == 0 {
		done = w.moveColumns(f, outer, depth, to)
	}
	if done == depth.size {
		return
	}
	w.narrowPieces(f, negate, outer, span{depth.start + done, depth.size - done}, func(o, d int, piece block) {
		w.convert(straight, piece, to.slice(done+d, o, 0, 0))
	})
}

// moveColumns packs columns into a narrow format without widening them, as deep as there are movers for
// that. It returns that depth.
func (w *worker) moveColumns(f *factor, outer, depth span, to block) int {
	if f.hasRowRuns(outer.start, depth.start, depth.size) && w.convert(straight, f.rowRuns(outer.start, depth.start, outer.size, depth.size), to) {
		return depth.size
	}
	group := to.format.group()
	if !f.hasRuns(outer.start, depth.start, outer.size) || outer.size > 2*stagingSide {
		return 0
	}
	for d, whole := 0, depth.size&^(group-1); d < whole; d += stagingSide {
		size := min(stagingSide, whole-d)
		staged := newBlock(w.staging, f32, outer.size, size/group)
		narrow := staged
		narrow.format = to.format
		if !w.convert(woven, f.runs(outer.start, depth.start+d, outer.size, size), narrow) {
			return d
		}
		w.turnWords(staged, to.slice(d, 0, 0, 0))
	}
	return depth.size &^ (group - 1)
}

// narrowPieces is the way from any operand to a narrow packed format. It visits f32 pieces of
// depth×outer, with their offsets, and pads their depth with zeros to whole words.
func (w *worker) narrowPieces(f *factor, negate bool, outer, depth span, visit func(o, d int, piece block)) {
	most := stagingBytes / f32.bytes(min(stagingSide, outer.size)) &^ (stagingSide - 1)
	for o := 0; o < outer.size; o += stagingSide {
		for d := 0; d < depth.size; d += most {
			piece := newBlock(w.at(w.plan.unpackedAt), f32, min(most, depth.size-d), min(stagingSide, outer.size-o))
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
