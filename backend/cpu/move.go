package cpu

import (
	"sync"

	"github.com/blaslt/blaslt/backend"
)

// What no single mover can do goes through the worker's staging area, in pieces of this size.
const (
	stagingSide  = 64
	stagingBytes = stagingSide * stagingSide * 8
)

// mover finds the best routine for a move, or nil. Each format has a straight one to and from f32
// and f64, and those two have a turned one to themselves.
func (s *instructionSet) mover(how shape, from, to format, length, count int) *mover {
	m := s.movers[how][from][to]
	halfByte := length&1 != 0 && (from == e2m1 || to == e2m1)
	for m != nil && (length < m.minLength || count < m.minCount || halfByte && m.minLength > 1) {
		m = m.next
	}
	return m
}

// convert moves the columns of from to the address of to, if there is a mover for that.
func (w *worker) convert(how shape, from, to block) bool {
	m := w.isa.mover(how, from.format, to.format, from.rows, from.cols)
	if m == nil {
		return false
	}
	job := &w.move
	job.from, job.fromRun, job.to, job.toRun = from.at, from.ld, to.at, to.ld
	job.length, job.count, job.layers = from.rows, from.cols, 1
	if job.ahead = 2 * from.ld; how == turned {
		job.ahead = 16 * from.ld
	}
	m.run(job)
	return true
}

// runs describes a part of a view for which hasRuns holds.
func (v *view) runs(i, j, rows, cols int) block {
	return block{v.address(i, j), rows, cols, v.format.bytes(v.across), v.format}
}

// rowRuns describes the transpose of a part for which hasRowRuns holds.
func (v *view) rowRuns(i, j, rows, cols int) block {
	return block{v.address(i, j), cols, rows, v.format.bytes(v.down), v.format}
}

// load fills a block of f32 or f64 with the elements of v from (i, j) on.
func (w *worker) load(v *view, i, j int, to block) {
	if v.hasRuns(i, j, to.rows) {
		w.convert(straight, v.runs(i, j, to.rows, to.cols), to)
		return
	}
	if v.hasRowRuns(i, j, to.cols) && w.convert(turned, v.rowRuns(i, j, to.rows, to.cols), to) {
		return
	}
	for r := 0; r < to.rows; r += stagingSide {
		for c := 0; c < to.cols; c += stagingSide {
			piece := to.slice(r, c, min(stagingSide, to.rows-r), min(stagingSide, to.cols-c))
			if v.hasRowRuns(i+r, j+c, piece.cols) {
				staged := newBlock(w.staging, to.format, piece.cols, piece.rows)
				w.convert(straight, v.rowRuns(i+r, j+c, piece.rows, piece.cols), staged)
				w.convert(turned, staged, piece)
			} else {
				staged := newBlock(w.staging, v.format, piece.rows, piece.cols)
				exchange(v, i+r, j+c, staged, false)
				w.convert(straight, staged, piece)
			}
		}
	}
}

// store rounds a block into the elements of v from (i, j) on.
func (w *worker) store(v *view, i, j int, from block) {
	if v.hasRuns(i, j, from.rows) {
		w.convert(straight, from, v.runs(i, j, from.rows, from.cols))
		return
	}
	for c := 0; c < from.cols; c += stagingSide {
		for r := 0; r < from.rows; r += stagingSide {
			piece := from.slice(r, c, min(stagingSide, from.rows-r), min(stagingSide, from.cols-c))
			if v.hasRowRuns(i+r, j+c, piece.cols) {
				staged := newBlock(w.staging, from.format, piece.cols, piece.rows)
				w.turnWords(piece, staged)
				w.convert(straight, staged, v.rowRuns(i+r, j+c, piece.rows, piece.cols))
			} else {
				staged := newBlock(w.staging, v.format, piece.rows, piece.cols)
				w.convert(straight, piece, staged)
				exchange(v, i+r, j+c, staged, true)
			}
		}
	}
}

// turnWords transposes a block whose rows count words.
func (w *worker) turnWords(from, to block) {
	from.format = from.format.word()
	to.format = from.format
	w.convert(turned, from, to)
}

// exchange copies elements one at a time from v to a staged block of its format, or back.
func exchange(v *view, i, j int, staged block, back bool) {
	var table [stagingSide]int
	offsets, corner := table[:staged.rows], v.index(i, j)
	for r := range offsets {
		offsets[r] = v.index(i+r, j) - corner
	}
	for c := range staged.cols {
		top, column := v.index(i, j+c), staged.address(0, c)
		switch formatBits[v.format] {
		case 64:
			exchangeColumn[uint64](plus(v.base, 8*top), offsets, 8, column, back)
		case 32:
			exchangeColumn[uint32](plus(v.base, 4*top), offsets, 4, column, back)
		case 16:
			exchangeColumn[uint16](plus(v.base, 2*top), offsets, 2, column, back)
		case 8:
			exchangeColumn[uint8](plus(v.base, top), offsets, 1, column, back)
		default:
			exchangeNibbles(v.base, top, offsets, column, back)
		}
	}
}

func exchangeColumn[T any](top backend.Addr, offsets []int, size int, column backend.Addr, back bool) {
	staged := backend.Slice[T](column, len(offsets))
	if back {
		for r, offset := range offsets {
			*backend.At[T](plus(top, offset*size)) = staged[r]
		}
		return
	}
	for r, offset := range offsets {
		staged[r] = *backend.At[T](plus(top, offset*size))
	}
}

// halfBytes guards stores of single FP4 elements, because the other half of the byte may be another task's.
var halfBytes sync.Mutex

func exchangeNibbles(base backend.Addr, top int, offsets []int, column backend.Addr, back bool) {
	if !back {
		for r, offset := range offsets {
			setNibble(column, r, nibble(base, top+offset))
		}
		return
	}
	halfBytes.Lock()
	defer halfBytes.Unlock()
	for r, offset := range offsets {
		setNibble(base, top+offset, nibble(column, r))
	}
}

func nibble(base backend.Addr, i int) uint8 {
	return *backend.At[uint8](plus(base, i>>1)) >> (i & 1 * 4) & 15
}

func setNibble(base backend.Addr, i int, code uint8) {
	at, shift := backend.At[uint8](plus(base, i>>1)), i&1*4
	*at = *at&^(15<<shift) | code<<shift
}
