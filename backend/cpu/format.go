package cpu

import "github.com/blaslt/blaslt/abi"

// A format is a real number type, numbered densely so that it can index a table.
type format uint8

const (
	f32 format = iota
	f64
	f16
	bf16
	e4m3
	e5m2
	e2m1
	i8
	i32
	i16 // only in packed operands
	formats
)

var dataTypes = [...]abi.DataType{abi.F32, abi.F64, abi.F16, abi.BF16, abi.E4M3, abi.E5M2, abi.E2M1, abi.I8, abi.I32}

// formatOf is the format of t's parts. A mask has none, and gets f32.
func formatOf(t abi.DataType) format {
	for f, known := range dataTypes {
		if known == t.Real() {
			return format(f)
		}
	}
	return f32
}

var formatBits = [16]int{f32: 32, f64: 64, f16: 16, bf16: 16, e4m3: 8, e5m2: 8, e2m1: 4, i8: 8, i32: 32, i16: 16}

// bytes is the size of count elements, or the offset of the byte that holds element count.
func (f format) bytes(count int) int { return count * formatBits[f&15] >> 3 }

// word is the format in which packed elements are moved about: four bytes, or eight for f64.
func (f format) word() format {
	if f == f64 {
		return f64
	}
	return f32
}

var formatGroups = [16]int{f32: 1, f64: 1, f16: 2, bf16: 2, i16: 2, i8: 4}

// group is how many consecutive elements of depth share a word of a packed operand.
func (f format) group() int { return formatGroups[f&15] }

func (f format) String() string {
	if f == i16 {
		return "i16"
	}
	return dataTypes[f].String()
}
