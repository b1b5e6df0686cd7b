package backend

import "github.com/blaslt/blaslt/abi"

// Matrix says how one operand is stored and read. Rows and Cols are as stored, before Op.
type Matrix struct {
	Rows, Cols, LD int64
	Stride         int64 // between the matrices of a strided batch, in Units; 0 when the batch is 1
	Plane          int64 // bytes from the real parts to the imaginary ones; 0 when interleaved

	Type  abi.DataType
	Order abi.Order
	Op    abi.Operation
	Batch abi.BatchMode
	Scale Scale

	SizeWidth, LDWidth abi.IntegerWidth // of a grouped layout's arrays

	// Reserved keeps the struct free of padding.
	Reserved int32
}

// Shape is the size of op(matrix).
func (m *Matrix) Shape() (rows, cols int64) {
	if m.Op.Transposes() {
		return m.Cols, m.Rows
	}
	return m.Rows, m.Cols
}

// Unit is the type that indices, LD and Stride count: the element, or one part of a planar one.
func (m *Matrix) Unit() abi.DataType {
	if m.Plane != 0 {
		return m.Type.Real()
	}
	return m.Type
}

// Index is the position, in Units, of the stored element (r, c).
func (m *Matrix) Index(r, c int64) int64 {
	group, col := c/32*m.LD, c%32
	switch m.Order {
	case abi.OrderCol:
		return r + c*m.LD
	case abi.OrderRow:
		return r*m.LD + c
	case abi.OrderCol32:
		return group + r*32 + col
	case abi.OrderCol4:
		return group + r/8*256 + r%2*128 + col/8*32 + col%8/4*16 + r%8/2*4 + col%4
	default:
		return group + r/32*1024 + ((r%8/2*4+r%32/8)*2+r%2)*32 + col
	}
}

// OpIndex is the position of element (i, j) of op(matrix).
func (m *Matrix) OpIndex(i, j int64) int64 {
	if m.Op.Transposes() {
		return m.Index(j, i)
	}
	return m.Index(i, j)
}

// Steps returns the distances to the next row and the next column of op(matrix). A tiled order has none.
func (m *Matrix) Steps() (down, across int64, ok bool) {
	if (m.Order == abi.OrderRow) != m.Op.Transposes() {
		return m.LD, 1, !m.Order.IsTiled()
	}
	return 1, m.LD, !m.Order.IsTiled()
}

// Padded is the stored size rounded up to whole tiles, which a transform fills with zeros.
func (m *Matrix) Padded() (rows, cols int64) {
	switch m.Order {
	case abi.OrderCol32:
		return m.Rows, RoundUp(m.Cols, 32)
	case abi.OrderCol4:
		return RoundUp(m.Rows, 8), RoundUp(m.Cols, 32)
	case abi.OrderCol32R:
		return RoundUp(m.Rows, 32), RoundUp(m.Cols, 32)
	default:
		return m.Rows, m.Cols
	}
}

// Runs describes the storage as count runs of length Units each, LD apart.
func (m *Matrix) Runs() (length, count int64) {
	rows, cols := m.Padded()
	switch m.Order {
	case abi.OrderCol:
		return rows, cols
	case abi.OrderRow:
		return cols, rows
	default:
		return rows * 32, cols / 32
	}
}

// Extent is the number of Units from the start of one matrix to its end.
func (m *Matrix) Extent() int64 {
	length, count := m.Runs()
	if length == 0 || count == 0 {
		return 0
	}
	return (count-1)*m.LD + length
}

// Span is the range of bytes, counted from Operand.Data, in which a strided batch lies.
func (m *Matrix) Span(batch int64) (from, to int64) {
	if batch == 0 || m.Extent() == 0 {
		return 0, 0
	}
	last := (batch - 1) * m.Stride
	return min(last, 0)*m.Unit().Bits()>>3 + min(m.Plane, 0), m.Unit().Bytes(max(last, 0)+m.Extent()) + max(m.Plane, 0)
}

// Locate finds matrix b of a batch in host memory. Its Unit i is at index first+i from base; the
// two stay apart because a batch of FP4 may start in the middle of a byte.
func (m *Matrix) Locate(data Addr, b int64) (base Addr, first int64) {
	if m.Batch == abi.BatchStrided {
		return data, b * m.Stride
	}
	return *At[Addr](data.Plus(8 * b)), 0
}

// coincidesWith reports whether each element of op(m) has the address of the same element of other.
func (m *Matrix) coincidesWith(other *Matrix, batch int64) bool {
	if m.Type.Bits() != other.Type.Bits() || m.Plane != other.Plane || m.Batch != other.Batch ||
		batch > 1 && m.Stride != other.Stride {
		return false
	}
	if m.Order.IsTiled() || other.Order.IsTiled() {
		return m.Order == other.Order && !m.Op.Transposes() && (m.LD == other.LD || m.Cols <= 32)
	}
	down, across, _ := m.Steps()
	otherDown, otherAcross, _ := other.Steps()
	return (down == otherDown || other.Rows == 1) && (across == otherAcross || other.Cols == 1)
}

// CeilDiv divides a non-negative n, rounding up.
func CeilDiv[T ~int | ~int64](n, by T) T { return (n + by - 1) / by }

// RoundUp rounds a non-negative n up to a multiple.
func RoundUp[T ~int | ~int64](n, multiple T) T { return CeilDiv(n, multiple) * multiple }
