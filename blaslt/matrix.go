package blaslt

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Float16 is the bit pattern of an IEEE half.
type Float16 uint16

// BFloat16 is the bit pattern of a bfloat16.
type BFloat16 uint16

// ToFloat16 rounds x to the nearest Float16.
func ToFloat16(x float64) Float16 { return Float16(backend.Encode(abi.F16, x)) }

// ToBFloat16 rounds x to the nearest BFloat16.
func ToBFloat16(x float64) BFloat16 { return BFloat16(backend.Encode(abi.BF16, x)) }

// Float64 is h's value.
func (h Float16) Float64() float64 { return backend.Decode(abi.F16, uint64(h)) }

// Float64 is h's value.
func (h BFloat16) Float64() float64 { return float64(math.Float32frombits(uint32(h) << 16)) }

// Element lists the types that Matmul takes. For FP8 and FP4, give a Problem to a Library.
type Element interface {
	float64 | float32 | Float16 | BFloat16 | int8 | int32 | complex64 | complex128
}

// A Matrix is a view of a slice.
type Matrix[T Element] struct {
	Rows, Cols int
	Data       []T
	// Stride is the distance from one row to the next, or from one column to the next when
	// ColumnMajor is set. With 0 they lie side by side.
	Stride      int
	ColumnMajor bool
}

// NewMatrix returns a row-major matrix that holds data, or zeros when there is none.
func NewMatrix[T Element](rows, cols int, data ...T) Matrix[T] {
	if data == nil {
		data = make([]T, rows*cols)
	}
	return Matrix[T]{Rows: rows, Cols: cols, Data: data}
}

// T is the transposed view of the same data.
func (m Matrix[T]) T() Matrix[T] {
	m.Rows, m.Cols, m.ColumnMajor = m.Cols, m.Rows, !m.ColumnMajor
	return m
}

// At returns the element in row i and column j.
func (m Matrix[T]) At(i, j int) T {
	layout := m.layout()
	return m.Data[layout.Index(int64(i), int64(j))]
}

func (m Matrix[T]) layout() backend.Matrix {
	layout := backend.Matrix{Rows: int64(m.Rows), Cols: int64(m.Cols), LD: int64(m.Stride), Type: typeOf[T](), Order: abi.OrderRow}
	if m.ColumnMajor {
		layout.Order = abi.OrderCol
	}
	if m.Stride == 0 {
		layout.LD, _ = layout.Runs()
	}
	return layout
}

func typeOf[T Element]() abi.DataType {
	switch any(*new(T)).(type) {
	case float64:
		return abi.F64
	case float32:
		return abi.F32
	case Float16:
		return abi.F16
	case BFloat16:
		return abi.BF16
	case int8:
		return abi.I8
	case int32:
		return abi.I32
	case complex64:
		return abi.C32
	default:
		return abi.C64
	}
}
