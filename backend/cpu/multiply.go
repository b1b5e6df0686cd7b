package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// held says which part of an operand a worker has packed, for all of a task's depth.
type held struct{ batch, start, depth int }

// heldPart names the rows or columns from start on. A matrix that the whole batch shares is packed once.
func (f *factor) heldPart(batch, start, depth int) held {
	if f.matrix.Batch == abi.BatchStrided && f.matrix.Stride == 0 {
		batch = 0
	}
	return held{batch, start, depth}
}

func (w *worker) runTile(t tile) {
	p, f, rows, cols := w.plan, &w.finisher, t.rows, t.cols
	w.rowTask = t.rowTask
	f.begin()
	if p.kernel != nil && p.depth > 0 && !f.ignoresProduct() {
		if ragged := rows.size % p.kernel.rows; p.raggedApart && ragged != 0 && ragged != rows.size && f.takesSums() {
			w.multiply(span{rows.end() - ragged, ragged}, cols, t.depth)
			rows.size -= ragged
		}
		w.multiply(rows, cols, t.depth)
		return
	}
	for j := cols.start; j < cols.end() && !p.sharesDepth(); j += p.stripCols {
		f.finishGiven(rows, span{j, min(p.stripCols, cols.end()-j)})
	}
	if p.kernel == nil && p.d.tiles != nil {
		f.clearTilePadding(rows, cols)
	}
}

// multiply takes a tile through each block of depth, and finishes each strip while its sums are in cache.
func (w *worker) multiply(rows, cols, reach span) {
	p, k, job := w.plan, w.plan.kernel, &w.product
	w.locate(&w.left)
	w.locate(&w.right)
	wanted := w.right.heldPart(w.batch, cols.start, reach.start)
	seen, right := w.heldRight == wanted, w.at(p.rightAt)
	inPlace := w.readsRightInPlace()
	packed := seen && p.resident && !inPlace
	if job.leastA = math.MaxUint8; !seen {
		job.leastB = math.MaxUint8
	}
	direct := p.stream == nil && w.finisher.takesSums() && rows.size%k.rows == 0 && p.depth <= p.chainDepth
	for depth := p.depthBlock(reach.start); depth.start < reach.end(); depth = p.depthBlock(depth.end()) {
		last := depth.end() == p.depth && !p.sharesDepth()
		if p.stream == nil {
			w.aimLeft(rows, cols, depth)
		}
		for j := 0; j < cols.size; j += p.stripCols {
			strip := span{cols.start + j, min(p.stripCols, cols.size-j)}
			b := plus(right, j*p.rightLD)
			if !p.resident {
				b = plus(right, j%p.packCols*p.rightLD)
			}
			if j%p.packCols == 0 {
				switch group := (span{strip.start, min(p.packCols, cols.size-j)}); {
				case !inPlace && !packed:
					w.packRight(group, depth, b)
				case !seen:
					w.inspectRight(w.right.rowRuns(group.start, depth.start, group.size, depth.size))
				}
				w.fetchSooner(rows, cols, depth, j, b, packed)
			}
			b = w.aimRight(strip, depth, b, inPlace)
			w.fetchResult(rows, strip, last)
			for part := range p.parts {
				sums := w.sums(part, j)
				job.b, job.from, job.fromLD, job.to, job.toLD = plus(b, part*p.rightBytes), sums, p.sumsLD, sums, p.sumsLD
				if depth.start&(p.chainDepth-1) == 0 {
					job.from = 0
				}
				if d := &w.finisher.d; last && direct {
					job.to, job.toLD = d.address(rows.start, strip.start), d.format.bytes(d.across)
				}
				switch {
				case p.Fill != abi.FillFull && p.skips(rows, strip):
				case p.stream != nil:
					w.streamBlock(rows, strip, depth)
				default:
					job.across(k.multiply, k.cols, strip.size)
				}
				if p.depth > p.chainDepth && (depth.end() == p.depth || depth.end()&(p.chainDepth-1) == 0) {
					w.endChains(rows, strip, depth, sums)
				}
			}
			if last && !direct {
				w.finisher.finishSums(rows, strip, w.sums(0, j), w.sums(1, j), p.sumsLD)
			}
		}
		if p.resident {
			right = plus(right, p.parts*p.rightBytes)
		}
	}
	w.heldRight = wanted
}

// sums is where the chains of a tile's column j are kept.
func (w *worker) sums(part, j int) backend.Addr {
	p := w.plan
	if p.depth <= p.blockDepth {
		j = 0
	}
	return w.at(p.sumsAt[part] + j*p.sumsLD)
}

// aimLeft points the product at a block of the left operand, packed if need be.
func (w *worker) aimLeft(rows, cols, depth span) {
	p, k, job, left := w.plan, w.plan.kernel, &w.product, &w.left
	job.rows, job.depth, job.stranded = rows.size, depth.size, min(depth.size, p.stretch)&^(strandUnit-1)
	if k.depthUnit > 1 || p.parts > 1 {
		job.depth = p.parts * k.padDepth(depth.size) / k.packed.group()
	}
	w.fetchLater(rows, cols, depth)
	if p.leftInPlace && rows.size%k.rows == 0 {
		job.a, job.aStep, job.aPanel = left.address(rows.start, depth.start), left.format.bytes(left.across), left.format.bytes(k.rows)
		return
	}
	if w.panelBytes = p.panelBytes; p.stream != nil {
		w.panelBytes = p.panelBytesAt(k.padDepth(depth.size))
	}
	var least uint8
	job.a, least = w.packedLeft(rows, cols, depth)
	job.aStep, job.aPanel, job.leastA = k.packed.word().bytes(k.rows), w.panelBytes, min(job.leastA, least)
}

// packedLeft finds a packed block of the left operand or packs it, and says what kernel.inspect found in it.
func (w *worker) packedLeft(rows, cols, depth span) (at backend.Addr, least uint8) {
	p := w.plan
	if p.shelfBlocks > 0 {
		if at, least = w.fromShelf(rows, cols, depth); at != 0 {
			return at, least
		}
	}
	if wanted := w.left.heldPart(w.batch, rows.start, 0); depth.size < p.depth || w.heldLeft != wanted {
		w.heldLeft, w.heldLeast = wanted, w.packLeft(rows, depth, w.at(p.leftAt))
	}
	return w.at(p.leftAt), w.heldLeast
}

// aimRight sets the product's steps for a strip of the right operand, and returns its address.
func (w *worker) aimRight(strip, depth span, at backend.Addr, inPlace bool) backend.Addr {
	p, job, right := w.plan, &w.product, &w.right
	if inPlace {
		job.bStep, job.bCol = right.format.word().bytes(right.across), right.format.bytes(right.down)
		return right.address(strip.start, depth.start)
	}
	word := p.kernel.packed.word()
	if job.bStep, job.bCol = word.bytes(1), p.rightLD; p.rightAsPanel() {
		job.bStep, job.bCol = word.bytes(p.kernel.rows), word.bytes(1)
	}
	return at
}

// across runs a microkernel over cols columns, width at a time.
func (job *product) across(run func(*product), width, cols int) {
	const widestHalved = 16 // AMX's wider tile is two of these, and takes as long for part of one
	for ; cols > 0; cols -= width {
		if cols > width && cols < 2*width && width <= widestHalved {
			width = (cols + 1) / 2 // a very narrow tile would wait on its own sums
		}
		job.cols, job.ahead = min(width, cols), plus(job.b, width*job.bCol)
		run(job)
		job.b, job.to = job.ahead, plus(job.to, width*job.toLD)
		if job.from != 0 {
			job.from = plus(job.from, width*job.fromLD)
		}
		if job.final != 0 {
			job.final = plus(job.final, width*job.finalLD)
		}
	}
}

// inPieces is across for a product that run must take so many words of depth at a time: a stretch, or fewer
// than a strandUnit. A word of A is aWord bytes from the next.
func (job *product) inPieces(run func(*product), width, cols, words, aWord int) {
	a, b, from, to, depth := job.a, job.b, job.from, job.to, job.depth
	for done := 0; done < depth; done += words {
		job.a, job.b, job.from, job.to = plus(a, done*aWord), plus(b, done*job.bStep), from, to
		job.depth = min(words, depth-done)
		job.stranded = job.depth &^ (strandUnit - 1)
		job.across(run, width, cols)
		from = to
	}
}

// skips reports whether a fill mode leaves all of these elements unwritten.
func (p *plan) skips(rows, cols span) bool {
	if p.swapped {
		rows, cols = cols, rows
	}
	top, bottom, left, right := rows.start, rows.end()-1, cols.start, cols.end()-1
	return !p.Writes(int64(top), int64(right)) && !p.Writes(int64(bottom), int64(left))
}
