package cpu

import (
	"math"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A span is a range of rows, columns or depth.
type span struct{ start, size int }

func (s span) end() int { return s.start + s.size }

func (w *worker) locate(f *operand) {
	operand := w.args.Operand(f.role)
	f.locate(f.matrix, operand.Data, w.batch)
	if f.scales.Mode.Depth() != 0 {
		f.tensor = f.scales.Locate(operand.Scale, int64(w.batch))
	}
}

// packA packs rows of A into panels, and returns what Kernel.MinExponent finds in them.
func (w *worker) packA(outer, depth span, to backend.Addr) (least uint8) {
	k := w.plan.kernel
	w.found = packedExponents{min: math.MaxUint8}
	w.packPanels(&w.a, outer, depth, to)
	return w.finishA(block{to, k.MR * k.PadK(depth.size), backend.CeilDiv(outer.size, k.MR), w.panelBytes, k.Packed}, depth)
}

// finishA permutes or scans packed panels, if the kernel needs that, and returns the least exponent in them.
func (w *worker) finishA(panels block, depth span) uint8 {
	switch k := w.plan.kernel; {
	case k.PermuteA != nil:
		return w.repack(k.PermuteA, panels, panels, depth)
	case k.MinExponent != nil:
		return w.minExponentA(panels)
	}
	return 0
}

// repack runs Kernel.PermuteA or PackB over a KC block, and returns the least exponent in it.
func (w *worker) repack(run func(*ukernel.PackArgs), from, to block, depth span) uint8 {
	p, job := w.plan, &w.packArgs
	job.From, job.FromRun, job.To, job.ToRun, job.Count = from.at, from.ld, to.at, to.ld, to.cols
	job.Length, job.Layers, job.PartialK = depth.size, 1, p.partialWords(depth)
	run(job)
	return job.MinExp
}

// packB packs columns of B.
func (w *worker) packB(outer, depth span, to backend.Addr) {
	p, k := w.plan, w.plan.kernel
	if p.bAsPanel() {
		w.packPanels(&w.b, outer, depth, to)
		return
	}
	packed := block{to, k.PadK(depth.size), outer.size, p.bLD, k.Packed}
	from := packed
	if p.suitsPackB() {
		from = w.b.rowRuns(outer.start, depth.start, outer.size, depth.size)
	} else {
		w.packColumns(&w.b, outer, depth, to)
	}
	w.finishB(from, packed, depth)
}

func (p *plan) suitsPackB() bool {
	return p.kernel.PackB != nil && p.b.format == p.kernel.Packed && p.b.isPlain() && p.b.across == 1
}

// finishB is finishA for columns, which are still where the caller has them if they suit Kernel.PackB.
func (w *worker) finishB(from, packed block, depth span) {
	if k := w.plan.kernel; from.at != packed.at || k.PermuteA != nil {
		w.kernelArgs.MinExpB = min(w.kernelArgs.MinExpB, w.repack(k.PackB, from, packed, depth))
	} else {
		w.scanB(packed)
	}
}

// packPanels writes panels of [depth in words][MR] words.
func (w *worker) packPanels(f *operand, outer, depth span, to backend.Addr) {
	k, panelBytes := w.plan.kernel, w.panelBytes
	word, group := k.Packed.Word(), k.Packed.Group()
	if f.hasTileRuns() {
		w.overUntiled(f, outer, depth, k.MR, func(plain *operand, o, d span) {
			w.packPanels(plain, o, d, plus(to, (o.start-outer.start)/k.MR*panelBytes+word.Bytes((d.start-depth.start)/group*k.MR)))
		})
		return
	}
	words, whole := k.PadK(depth.size)/group, outer.size-outer.size%k.MR
	panel := func(o, firstWord int) block {
		return block{plus(to, o/k.MR*panelBytes+word.Bytes(k.MR*firstWord)), k.MR, words - firstWord, word.Bytes(k.MR), word}
	}
	if whole < outer.size {
		panel(whole, 0).clear()
	}
	for o := 0; words != backend.CeilDiv(depth.size, group) && o < whole; o += k.MR {
		panel(o, depth.size/group).clear()
	}
	for _, rows := range [...]span{{0, whole}, {whole, outer.size - whole}} {
		done := 0
		if rows.size > 0 && f.isPlain() {
			done = w.packPlain(&f.view, span{outer.start + rows.start, rows.size}, depth, panel(rows.start, 0))
		}
		for o := rows.start; done < depth.size && o < rows.end(); o += k.MR {
			rest := span{depth.start + done, depth.size - done}
			w.loadPanel(f, span{outer.start + o, min(k.MR, outer.size-o)}, rest, panel(o, done/group))
		}
	}
}

// packPlain packs whole panels, or one that is partial, as deep as there are pack kernels for that. It returns that depth.
func (w *worker) packPlain(v *view, outer, depth span, first block) int {
	group := w.plan.kernel.Packed.Group()
	switch whole := depth.size &^ (group - 1); {
	case w.packDirect(v, outer, depth, first.at):
	case whole == 0 || whole == depth.size || !w.packDirect(v, outer, span{depth.start, whole}, first.at):
		return 0
	case !w.packPartWord(v, outer, span{depth.start + whole, depth.size - whole}, first.address(0, whole/group)):
		return whole
	}
	return depth.size
}

// packPartWord is packDirect for less than a word of depth, which it pads with zeros first.
func (w *worker) packPartWord(v *view, outer, depth span, to backend.Addr) bool {
	staged := newBlock(w.staging, v.format, outer.size, w.plan.kernel.Packed.Group())
	if staged.ld*staged.cols > ukernel.StagingBytes {
		return false
	}
	clear(backend.Slice[byte](staged.at, staged.ld*staged.cols))
	copied := v.hasRuns(outer.start, depth.start, outer.size) && w.convert(ukernel.Straight, v.runs(outer.start, depth.start, outer.size, depth.size), staged)
	for i := 0; !copied && i < outer.size; i += stagingSide {
		exchange(v, outer.start+i, depth.start, staged.slice(i, 0, min(stagingSide, outer.size-i), depth.size), false)
	}
	padded := staged.view()
	return w.packDirect(&padded, span{0, outer.size}, span{0, staged.cols}, to)
}

// loadPanel packs one panel of any operand.
func (w *worker) loadPanel(f *operand, outer, depth span, panel block) {
	k := w.plan.kernel
	w.found.partial = true
	if done := w.packScaled(f, outer, depth, panel); done > 0 {
		depth, panel = span{depth.start + done, depth.size - done}, panel.slice(0, done/k.Packed.Group(), 0, 0)
	}
	switch {
	case k.Packed.Group() == 1:
		w.loadOperand(f, outer, depth, panel.slice(0, 0, outer.size, depth.size), ukernel.MNMajor)
	case w.isa.Packs[ukernel.Interleaved][ukernel.F32][k.Packed] != nil:
		w.interleavePanel(f, outer, depth, panel)
	default:
		w.narrowPieces(f, outer, depth, func(o, d int, piece block) {
			staged := newBlock(w.staging, k.Packed, piece.rows, piece.cols)
			w.convert(ukernel.Straight, piece, staged)
			staged.rows /= k.Packed.Group()
			w.transposeWords(staged, panel.slice(o, d/k.Packed.Group(), 0, 0))
		})
	}
}

// packScaled packs a panel with its block scales, as deep as there is a pack kernel for that. It returns that depth.
func (w *worker) packScaled(f *operand, outer, depth span, panel block) int {
	whole := depth.size &^ (ukernel.Lanes - 1)
	pack := w.isa.FindPack(ukernel.Scaled, f.format, w.plan.kernel.Packed, whole, outer.size)
	if pack == nil || f.scales.Mode.Depth() == 0 || !f.hasRowRuns(outer.start, depth.start, whole) {
		return 0
	}
	factors := newBlock(w.at(w.plan.factorsAt), ukernel.F32, outer.size, whole/ukernel.Lanes)
	w.gatherScales(&f.scales, f.tensor, outer.start, depth.start, ukernel.Lanes, factors)
	w.packArgs = ukernel.PackArgs{
		From: f.address(outer.start, depth.start), FromRun: f.format.Bytes(f.down), To: panel.at, ToRun: panel.ld,
		Length: whole, Count: outer.size, Layers: 1, Scales: factors.at, ScalesLD: factors.ld,
	}
	pack.Run(&w.packArgs)
	return whole
}

// interleavePanel packs a panel of pairs by way of pieces of an f32 panel, which have the quickest pack kernels.
func (w *worker) interleavePanel(f *operand, outer, depth span, panel block) {
	panel.format = w.plan.kernel.Packed
	for d, most := 0, ukernel.StagingBytes/panel.ld; d < depth.size; d += most {
		piece := newBlock(w.at(w.plan.unpackedAt), ukernel.F32, outer.size, min(most, depth.size-d))
		w.loadOperand(f, outer, span{depth.start + d, piece.cols}, piece, ukernel.MNMajor)
		if piece.cols%2 != 0 {
			piece.slice(0, piece.cols, piece.rows, 1).clear()
			piece.cols++
		}
		w.convert(ukernel.Interleaved, piece, panel.slice(0, d/2, 0, 0))
	}
}

// packDirect packs whole panels, or one that is partial, if there is a pack kernel for that.
func (w *worker) packDirect(f *view, outer, depth span, to backend.Addr) bool {
	k, m := w.plan.kernel, &w.packArgs
	rows := min(k.MR, outer.size)
	panels, step, group := outer.size/rows, k.Packed.Word().Bytes(k.MR), k.Packed.Group()
	how := ukernel.Straight
	switch {
	case f.hasRowRuns(outer.start, depth.start, depth.size):
		how = ukernel.Transposed
		*m = ukernel.PackArgs{Length: depth.size, Count: rows, Layers: panels, FromRun: f.format.Bytes(f.down), ToRun: step}
		m.FromLayer, m.ToLayer, m.Ahead = k.MR*m.FromRun, w.panelBytes, 16*m.FromRun
		if w.plan.skinny && m.FromRun > 8*ukernel.CacheLine {
			m.Ahead = 2 * ukernel.CacheLine
		}
	case !f.hasRuns(outer.start, depth.start, rows):
		return false
	case group == 1: // along each column, across the panels
		*m = ukernel.PackArgs{Length: rows, Count: panels, Layers: depth.size, FromRun: f.format.Bytes(k.MR), ToRun: w.panelBytes}
		m.FromLayer, m.ToLayer = f.format.Bytes(f.across), step
		m.Ahead = 4 * m.FromLayer
	default:
		how = ukernel.Interleaved
		*m = ukernel.PackArgs{Length: rows, Count: depth.size, Layers: panels, FromRun: f.format.Bytes(f.across), ToRun: step}
		m.FromLayer, m.ToLayer = f.format.Bytes(k.MR), w.panelBytes
		m.Ahead = 2 * ukernel.CacheLine
	}
	pack := w.isa.FindPack(how, f.format, k.Packed, m.Length, m.Count)
	if pack == nil {
		return false
	}
	m.From, m.To = f.address(outer.start, depth.start), to
	pack.Run(m)
	w.found.note(pack, m)
	return true
}

// packColumns writes [column][depth].
func (w *worker) packColumns(f *operand, outer, depth span, at backend.Addr) {
	k := w.plan.kernel
	to := block{at, depth.size, outer.size, w.plan.bLD, k.Packed}
	if f.hasTileRuns() {
		w.overUntiled(f, outer, depth, stagingSide, func(plain *operand, o, d span) {
			w.packColumns(plain, o, d, to.address(d.start-depth.start, o.start-outer.start))
		})
		return
	}
	if padding := k.PadK(depth.size) - depth.size; padding > 0 {
		to.slice(depth.size, 0, padding, outer.size).clear()
	}
	if k.Packed.Group() == 1 {
		w.loadOperand(f, outer, depth, to, ukernel.KMajor)
		return
	}
	done := 0
	if f.isPlain() {
		done = w.packColumnsDirect(f, outer, depth, to)
	}
	if done == depth.size {
		return
	}
	if rest := depth.size - done; f.isPlain() && f.format == k.Packed && rest < k.Packed.Group() {
		t := f.transposed()
		exchange(&t, depth.start+done, outer.start, to.slice(done, 0, rest, outer.size), false)
		return
	}
	w.narrowPieces(f, outer, span{depth.start + done, depth.size - done}, func(o, d int, piece block) {
		w.convert(ukernel.Straight, piece, to.slice(done+d, o, 0, 0))
	})
}

// packColumnsDirect packs columns into a narrow format without widening them, as deep as there are pack kernels for
// that. It returns that depth.
func (w *worker) packColumnsDirect(f *operand, outer, depth span, to block) int {
	if f.hasRowRuns(outer.start, depth.start, depth.size) && w.convert(ukernel.Straight, f.rowRuns(outer.start, depth.start, outer.size, depth.size), to) {
		return depth.size
	}
	group := to.format.Group()
	if !f.hasRuns(outer.start, depth.start, outer.size) {
		return 0
	}
	if half := outer.size / 2; outer.size > 2*stagingSide {
		return min(w.packColumnsDirect(f, span{outer.start, half}, depth, to),
			w.packColumnsDirect(f, span{outer.start + half, outer.size - half}, depth, to.slice(0, half, 0, 0)))
	}
	whole := depth.size
	if w.isa.FindPack(ukernel.Interleaved, f.format, to.format, outer.size, whole) == nil {
		whole &^= group - 1
	}
	for d := 0; d < whole; d += stagingSide {
		size := min(stagingSide, whole-d)
		staged := newBlock(w.staging, ukernel.F32, outer.size, backend.CeilDiv(size, group))
		narrow := staged
		narrow.format = to.format
		if !w.convert(ukernel.Interleaved, f.runs(outer.start, depth.start+d, outer.size, size), narrow) {
			return d
		}
		w.transposeWords(staged, to.slice(d, 0, 0, 0))
	}
	return whole
}

// narrowPieces is the way from any operand to a narrow packed format. It visits f32 pieces of
// depth×outer, with their offsets, and pads their depth with zeros to whole words.
func (w *worker) narrowPieces(f *operand, outer, depth span, visit func(o, d int, piece block)) {
	most := ukernel.StagingBytes / ukernel.F32.Bytes(min(stagingSide, outer.size)) &^ (stagingSide - 1)
	for o := 0; o < outer.size; o += stagingSide {
		for d := 0; d < depth.size; d += most {
			piece := newBlock(w.at(w.plan.unpackedAt), ukernel.F32, min(most, depth.size-d), min(stagingSide, outer.size-o))
			w.loadOperand(f, span{outer.start + o, piece.cols}, span{depth.start + d, piece.rows}, piece, ukernel.KMajor)
			if padding := -piece.rows & (w.plan.kernel.Packed.Group() - 1); padding > 0 {
				piece.slice(piece.rows, 0, padding, piece.cols).clear()
				piece.rows += padding
			}
			visit(o, d, piece)
		}
	}
}

// loadOperand fills a block of f32 or f64, whose columns run the given way, and applies block scales.
func (w *worker) loadOperand(f *operand, outer, depth span, to block, way int) {
	switch {
	case f.complex && f.role == backend.RoleA:
		w.loadComplexA(f, outer, depth, to)
	case f.complex:
		w.loadComplexB(f, outer, depth, to, way)
	case way == ukernel.MNMajor:
		w.load(&f.view, outer.start, depth.start, to)
	default:
		t := f.transposed()
		w.load(&t, depth.start, outer.start, to)
	}
	if f.scales.Mode.Depth() != 0 {
		w.applyScales(&f.scales, f.tensor, outer, depth, to, way)
	}
}
