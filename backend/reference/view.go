package reference

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A buffer is one allocation, guard bytes included, with copies of what it held around the call.
type buffer struct {
	name          string
	memory        Memory
	address       backend.Addr
	before, after image
	isOutput      bool // in an observed call, only such a buffer has an after
}

// An image is memory that is addressed in bits, for the sake of FP4 and masks.
type image []byte

func (m image) get(at, bits int64) uint64 {
	switch from := m[at>>3:]; bits {
	case 64:
		return binary.LittleEndian.Uint64(from)
	case 32:
		return uint64(binary.LittleEndian.Uint32(from))
	case 16:
		return uint64(binary.LittleEndian.Uint16(from))
	default:
		return uint64(from[0]) >> (at & 7) & (1<<bits - 1)
	}
}

func (m image) put(at, bits int64, code uint64) {
	switch to := m[at>>3:]; bits {
	case 64:
		binary.LittleEndian.PutUint64(to, code)
	case 32:
		binary.LittleEndian.PutUint32(to, uint32(code))
	case 16:
		binary.LittleEndian.PutUint16(to, uint16(code))
	default:
		to[0] = to[0]&^byte((1<<bits-1)<<(at&7)) | byte(code<<(at&7))
	}
}

// A view is one matrix of a batch inside its buffer. Vectors and scalars are matrices of one column.
// The addressing is written out here a second time, so that a slip in package backend shows.
type view struct {
	backend.Matrix
	*buffer
	first     int64 // the bit at which element (0, 0) starts
	partBits  int64
	parts     int64
	pitch     int64 // bits from one index to the next
	imaginary int64 // bits from a real part to its imaginary one
}

func newView(m backend.Matrix) view {
	v := view{Matrix: m, partBits: m.Type.Real().Bits(), parts: 1, pitch: m.Type.Bits()}
	if m.Type.IsComplex() {
		v.parts, v.imaginary = 2, v.partBits
	}
	if m.Plane != 0 {
		v.pitch, v.imaginary = v.partBits, 8*m.Plane
	}
	return v
}

func column(t abi.DataType, length int64) backend.Matrix {
	return backend.Matrix{Type: t, Rows: length, Cols: 1, LD: length}
}

// scalar reads as the same value in every row.
func scalar(t abi.DataType) backend.Matrix {
	return backend.Matrix{Type: t, Rows: 1, Cols: 1, Order: abi.OrderRow}
}

// bit locates one part of the stored element (r, c).
func (v *view) bit(r, c, part int64) int64 {
	var index int64
	switch v.Order {
	case abi.OrderCol:
		index = c*v.LD + r
	case abi.OrderRow:
		index = r*v.LD + c
	case abi.OrderCol32:
		index = c>>5*v.LD + r<<5 + c&31
	case abi.OrderCol4: // from the top bit down: r/8, r0, c4 c3 c2, r2 r1, c1 c0
		index = c>>5*v.LD + r>>3<<8 + r&1<<7 + c>>2&7<<4 + r>>1&3<<2 + c&3
	case abi.OrderCol32R: // r/32, r2 r1, r4 r3, r0, c%32
		index = c>>5*v.LD + r>>5<<10 + r>>1&3<<8 + r>>3&3<<6 + r&1<<5 + c&31
	}
	return v.first + index*v.pitch + part*v.imaginary
}

// bits is the range in which the matrix lies.
func (v *view) bits() (from, to int64) {
	if v.Extent() == 0 {
		return 0, 0
	}
	return v.first + 8*min(v.Plane, 0), v.first + v.Extent()*v.pitch + 8*max(v.Plane, 0)
}

func (v *view) part(from image, r, c, part int64) float64 {
	return backend.Decode(v.Type.Real(), from.get(v.bit(r, c, part), v.partBits))
}

// at is element (i, j) of op(matrix) as it was before the call.
func (v *view) at(i, j int64) complex128 {
	if v.Op == abi.OpT || v.Op == abi.OpC {
		i, j = j, i
	}
	re, im := v.part(v.before, i, j, 0), 0.0
	if v.parts == 2 {
		im = v.part(v.before, i, j, 1)
	}
	if v.Op == abi.OpC || v.Op == abi.OpConj {
		im = -im
	}
	return complex(re, im)
}

// cells yields the row and column of rows×cols stored elements, in an order that is kind to the cache.
func (v *view) cells(rows, cols int64) iter.Seq2[int64, int64] {
	return func(yield func(r, c int64) bool) {
		byRow, outer, inner := v.Order == abi.OrderRow, cols, rows
		if byRow {
			outer, inner = rows, cols
		}
		for o := range outer {
			for i := range inner {
				if byRow && !yield(o, i) || !byRow && !yield(i, o) {
					return
				}
			}
		}
	}
}

// A scaleView is the scale tensor of one matrix, as docs/semantics.md lays it out.
type scaleView struct {
	view
	mode         backend.Scale
	outer, inner int64
}

func newScaleView(mode backend.Scale, outer, inner int64) scaleView {
	s := scaleView{mode: mode, outer: outer, inner: inner}
	count := int64(1)
	switch mode {
	case backend.ScaleOuter:
		count = outer
	case backend.ScaleVec128:
		count = (inner + 127) / 128 * outer
	case backend.ScaleBlock128:
		count = (outer + 127) / 128 * s.blocks()
	case backend.ScaleVec16, backend.ScaleVec32:
		count = (outer + 127) / 128 * 128 * s.blocks()
	}
	s.Matrix = column(mode.Type(), count)
	return s
}

func (s *scaleView) blocks() int64 {
	return (s.inner + 4*s.mode.Depth() - 1) / (4 * s.mode.Depth()) * 4
}

func (s *scaleView) position(o, j int64) int64 {
	switch s.mode {
	case backend.ScaleOuter:
		return o
	case backend.ScaleVec128:
		return j/128*s.outer + o
	case backend.ScaleBlock128:
		return o/128*s.blocks() + j/128
	case backend.ScaleVec16, backend.ScaleVec32:
		block := j / s.mode.Depth()
		tile := o/128*(s.blocks()/4) + block/4
		return tile*512 + o%32*16 + o%128/32*4 + block%4
	default:
		return 0
	}
}

func (s *scaleView) factor(o, j int64) float64 {
	if s.mode == backend.ScaleNone {
		return 1
	}
	value := s.part(s.before, s.position(o, j), 0, 0)
	if s.mode == backend.ScaleVec16 {
		return math.Abs(value) // UE4M3 has no sign
	}
	return value
}
