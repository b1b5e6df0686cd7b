package cpu

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A view addresses a real matrix in the caller's memory: op(matrix), or one part of a complex one.
type view struct {
	base         backend.Addr
	first        int // the index of element (0, 0)
	down, across int // both 0 in a tiled order
	tiles        *backend.Matrix
	spread       int // 2 when the parts are interleaved, else 1
	format       ukernel.Format
	flipped      bool // (i, j) is element (j, i) of tiles, as stored
}

// viewOf describes a matrix that has no address yet.
func viewOf(m *backend.Matrix) view {
	v := view{format: ukernel.FormatOf(m.Type), spread: 1}
	if m.Unit().IsComplex() {
		v.spread = 2
	}
	if down, across, ok := m.Steps(); ok {
		v.down, v.across = int(down)*v.spread, int(across)*v.spread
	} else {
		v.tiles, v.flipped = m, m.Op.Transposes()
	}
	return v
}

// locate points the view at matrix b of a batch, or at its real parts.
func (v *view) locate(m *backend.Matrix, data backend.Addr, b int) {
	base, first := m.Locate(data, int64(b))
	v.base, v.first = ukernel.NotNull(base), int(first)*v.spread
}

// part is the real (0) or imaginary (1) part of a located view of m.
func (v view) part(m *backend.Matrix, part int) view {
	if v.spread == 2 {
		v.first += part
	} else {
		v.base = v.base.Plus(int64(part) * m.Plane)
	}
	return v
}

func (v view) transposed() view {
	v.down, v.across, v.flipped = v.across, v.down, !v.flipped
	return v
}

// index is the position of element (i, j). In every order it is a term in i plus a term in j.
func (v *view) index(i, j int) int {
	if v.tiles == nil {
		return v.first + i*v.down + j*v.across
	}
	return v.tiledIndex(i, j)
}

func (v *view) address(i, j int) backend.Addr { return plus(v.base, v.format.Bytes(v.index(i, j))) }

// hasRuns reports whether the columns from (i, j) on are runs of this length that a pack kernel can take.
func (v *view) hasRuns(i, j, length int) bool {
	return v.down == 1 && (v.format != ukernel.E2M1 || (v.index(i, j)|v.across|length)&1 == 0)
}

// hasRowRuns is hasRuns for the rows. It spares the copy that transposing the view would make.
func (v *view) hasRowRuns(i, j, length int) bool {
	return v.across == 1 && (v.format != ukernel.E2M1 || (v.index(i, j)|v.down|length)&1 == 0)
}

func plus(a backend.Addr, bytes int) backend.Addr { return ukernel.Plus(a, bytes) }

// A block is a column-major matrix in scratch memory.
type block struct {
	at         backend.Addr
	rows, cols int
	ld         int // in bytes
	format     ukernel.Format
}

// newBlock lays a block out with its columns padded for the stages.
func newBlock(at backend.Addr, f ukernel.Format, rows, cols int) block {
	return block{at, rows, cols, f.Bytes(padRows(rows)), f}
}

func padRows(rows int) int { return (rows + ukernel.Lanes - 1) &^ (ukernel.Lanes - 1) }

func (b block) address(i, j int) backend.Addr { return plus(b.at, b.format.Bytes(i)+j*b.ld) }

func (b block) slice(i, j, rows, cols int) block {
	return block{b.address(i, j), rows, cols, b.ld, b.format}
}

func (b block) view() view {
	return view{base: b.at, down: 1, across: b.ld * 8 / b.format.Bits(), spread: 1, format: b.format}
}

func (b block) clear() {
	length := b.format.Bytes(b.rows)
	if length == b.ld {
		length, b.cols = length*b.cols, 1
	}
	for j := range b.cols {
		at := plus(b.at, j*b.ld)
		if length > 0 && length < 4 { // the rest of a word
			*backend.At[byte](at), *backend.At[byte](plus(at, length/2)), *backend.At[byte](plus(at, length-1)) = 0, 0, 0
			continue
		}
		clear(backend.Slice[byte](at, length))
	}
}

// clearPadding zeroes the rows that the epilogue's stages see below the block.
func (b block) clearPadding() {
	if padding := padRows(b.rows) - b.rows; padding > 0 {
		b.slice(b.rows, 0, padding, b.cols).clear()
	}
}

// get and set reach one element of a block of f32 or f64.
func (b block) get(i, j int) float64 {
	if b.format == ukernel.F64 {
		return *backend.At[float64](b.address(i, j))
	}
	return float64(*backend.At[float32](b.address(i, j)))
}

func (b block) set(i, j int, x float64) {
	if b.format == ukernel.F64 {
		*backend.At[float64](b.address(i, j)) = x
	} else {
		*backend.At[float32](b.address(i, j)) = float32(x)
	}
}

// fill sets the first column of a block of f32 or f64.
func (b block) fill(x float64) {
	if b.format == ukernel.F64 {
		fill(backend.Slice[float64](b.at, b.rows), x)
	} else {
		fill(backend.Slice[float32](b.at, b.rows), float32(x))
	}
}

func fill[T ukernel.Float](values []T, x T) {
	done := min(len(values), 2*ukernel.Lanes)
	for i := range done {
		values[i] = x
	}
	for done < len(values) {
		done += copy(values[done:], values[:done])
	}
}

// negate flips the signs of a block of floating-point numbers.
func (b block) negate() {
	size := b.format.Bytes(1)
	for j := range b.cols {
		column := backend.Slice[byte](plus(b.at, j*b.ld), b.rows*size)
		for i := size - 1; i < len(column); i += size {
			column[i] ^= 0x80
		}
	}
}
