package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// held says which part of an operand a worker has packed, for all of a task's depth.
type held struct{ batch, start, depth int }

// heldPart names the rows or columns from start on. A matrix that the whole batch shares is packed once.
func (f *operand) heldPart(batch, start, depth int) held {
	if f.matrix.Batch == abi.BatchStrided && f.matrix.Stride == 0 {
		batch = 0
	}
	return held{batch, start, depth}
}

// gemm is the GEMM driver. It takes an MC×NC tile through each KC block, with A packed for the whole block and B
// strip by strip, and hands each strip to the epilogue while its sums are in cache.
func (w *worker) gemm(rows, cols, reach span) {
	p, k, job := w.plan, w.plan.kernel, &w.kernelArgs
	b := w.beginTile(cols, reach)
	direct := w.epilogue.takesSums(rows.size) && p.k <= p.kChunk
	for depth := p.kBlock(reach.start); depth.start < reach.end(); depth = p.kBlock(depth.end()) {
		last := depth.end() == p.k && !p.splitsK()
		w.setA(rows, cols, depth)
		for j := 0; j < cols.size; j += p.stripCols {
			strip := span{cols.start + j, min(p.stripCols, cols.size-j)}
			sums := w.sums(j)
			job.B = w.setB(&b, rows, cols, depth, j)
			w.prefetchD(rows, strip, last)
			w.setSums(sums, depth)
			if d := &w.epilogue.d; last && direct {
				job.SetResult(k, d.format, d.address(rows.start, strip.start), d.format.Bytes(d.across))
			}
			switch {
			case p.Fill != abi.FillFull && p.skips(rows, strip):
			case p.splitsPartials():
				w.keepPartials(rows, strip, depth)
			default:
				job.Across(k.Run, k.NR, strip.size)
			}
			w.endBlock(rows, strip, depth, sums)
			if last && !direct {
				w.epilogue.applyToSums(rows, strip, sums, p.sumsLD)
			}
		}
		b.next(p)
	}
}

// sourceOfB says where a tile finds B.
type sourceOfB struct {
	at      backend.Addr // the place for the current KC block
	inPlace bool         // it needs no packing
	seen    bool         // the worker's last tile had the same columns
	packed  bool         // and has left them packed
}

func (w *worker) beginTile(cols, reach span) sourceOfB {
	w.locate(&w.a)
	w.locate(&w.b)
	wanted := w.b.heldPart(w.batch, cols.start, reach.start)
	b := sourceOfB{at: w.at(w.plan.bAt), inPlace: w.readsBInPlace(), seen: w.heldB == wanted}
	b.packed, w.heldB = b.seen && w.plan.resident && !b.inPlace, wanted
	if w.kernelArgs.MinExpA = math.MaxUint8; !b.seen {
		w.kernelArgs.MinExpB = math.MaxUint8
	}
	return b
}

// next moves on to the next KC block.
func (b *sourceOfB) next(p *plan) {
	if p.resident {
		b.at = plus(b.at, p.bBytes)
	}
}

// setSums has the kernel continue the sums, or start them at the start of a k chunk.
func (w *worker) setSums(sums backend.Addr, depth span) {
	p, job := w.plan, &w.kernelArgs
	job.From, job.FromLD, job.To, job.ToLD, job.Rounded, job.ExactM = sums, p.sumsLD, sums, p.sumsLD, 0, false
	if depth.start&(p.kChunk-1) == 0 {
		job.From = 0
	}
}

// endBlock follows the kernel's work on a KC block, which may be the last of one of several k chunks.
func (w *worker) endBlock(rows, cols, depth span, sums backend.Addr) {
	if p := w.plan; p.k > p.kChunk && (depth.end() == p.k || depth.end()&(p.kChunk-1) == 0) {
		w.endChunk(rows, cols, depth, sums)
	}
}

// sums is where the sums of a tile's column j are kept.
func (w *worker) sums(j int) backend.Addr {
	p := w.plan
	if p.k <= p.kc {
		j = 0
	}
	return w.at(p.sumsAt + j*p.sumsLD)
}

// setA points the kernel at a block of A, packed if need be.
func (w *worker) setA(rows, cols, depth span) {
	p, k, job, a := w.plan, w.plan.kernel, &w.kernelArgs, &w.a
	job.M, job.K, job.PartialK = rows.size, depth.size, p.partialWords(depth)
	if k.KR > 1 {
		job.K = k.PadK(depth.size) / k.Packed.Group()
	}
	w.prefetchA(rows, cols, depth)
	if p.readsAInPlace(rows, depth) {
		job.A, job.AStep, job.APanel = a.address(rows.start, depth.start), a.format.Bytes(a.across), a.format.Bytes(k.MR)
		return
	}
	if w.panelBytes = p.panelBytes; p.gemv != nil {
		w.panelBytes = p.panelBytesAt(k.PadK(depth.size))
	}
	var least uint8
	job.A, least = w.packedA(rows, cols, depth)
	job.AStep, job.APanel, job.MinExpA = k.Packed.Word().Bytes(k.MR), w.panelBytes, min(job.MinExpA, least)
}

// packedA finds a packed block of A or packs it, and says what Kernel.MinExponent found in it.
func (w *worker) packedA(rows, cols, depth span) (at backend.Addr, least uint8) {
	p := w.plan
	if p.sharedBlocks > 0 {
		if at, least = w.sharedA(rows, cols, depth); at != 0 {
			return at, least
		}
	}
	if wanted := w.a.heldPart(w.batch, rows.start, 0); depth.size < p.k || w.heldA != wanted {
		w.heldA, w.heldMinExp = wanted, w.packA(rows, depth, w.at(p.aAt))
	}
	return w.at(p.aAt), w.heldMinExp
}

// setB readies the strip of B that starts j columns into the tile, sets the kernel's steps for it, and returns its address.
func (w *worker) setB(b *sourceOfB, rows, cols, depth span, j int) backend.Addr {
	p, job, f := w.plan, &w.kernelArgs, &w.b
	at := plus(b.at, j*p.bLD)
	if !p.resident {
		at = plus(b.at, j%p.packCols*p.bLD)
	}
	if j%p.packCols == 0 {
		switch group := (span{cols.start + j, min(p.packCols, cols.size-j)}); {
		case !b.inPlace && !b.packed:
			w.packB(group, depth, at)
		case !b.seen:
			w.scanB(f.rowRuns(group.start, depth.start, group.size, depth.size))
		}
		w.prefetchB(rows, cols, depth, j, at, b.packed)
	}
	if b.inPlace {
		job.BStep, job.BCol = f.format.Word().Bytes(f.across), f.format.Bytes(f.down)
		return f.address(cols.start+j, depth.start)
	}
	word := p.kernel.Packed.Word()
	if job.BStep, job.BCol = word.Bytes(1), p.bLD; p.bAsPanel() {
		job.BStep, job.BCol = word.Bytes(p.kernel.MR), word.Bytes(1)
	}
	return at
}

// skips reports whether a fill mode leaves all of these elements unwritten.
func (p *plan) skips(rows, cols span) bool {
	if p.swapped {
		rows, cols = cols, rows
	}
	cols = p.columnsOfD(cols)
	top, bottom, a, b := rows.start, rows.end()-1, cols.start, cols.end()-1
	return !p.Writes(int64(top), int64(b)) && !p.Writes(int64(bottom), int64(a))
}
