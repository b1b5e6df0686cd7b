package cpu

import (
	"math"
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A runMover converts one run.
type runMover func(from, to backend.Addr, length int)

func (convert runMover) mover() mover {
	return mover{run: func(m *move) {
		for layer := range m.layers {
			for run := range m.count {
				convert(plus(m.from, layer*m.fromLayer+run*m.fromRun), plus(m.to, layer*m.toLayer+run*m.toRun), m.length)
			}
		}
	}}
}

// addPortableMovers connects every format with T, whose format is wide.
func addPortableMovers[T float](set *instructionSet, wide format) {
	for f, decode := range map[format]runMover{
		f32: cast[float32, T], f64: cast[float64, T], i8: cast[int8, T], i32: cast[int32, T],
		bf16: decodeBF16[T], f16: lookUp[uint16, T](f16Values), e4m3: lookUp[uint8, T](e4m3Values),
		e5m2: lookUp[uint8, T](e5m2Values), e2m1: decodeE2M1[T],
	} {
		set.addMover(straight, f, wide, decode.mover())
	}
	for f, encode := range map[format]runMover{
		i8: encodeAs[T, uint8](abi.I8), i16: cast[T, int16], i32: encodeAs[T, uint32](abi.I32),
		bf16: encodeAs[T, uint16](abi.BF16), f16: encodeAs[T, uint16](abi.F16),
		e4m3: encodeAs[T, uint8](abi.E4M3), e5m2: encodeAs[T, uint8](abi.E5M2), e2m1: encodeE2M1[T],
	} {
		set.addMover(straight, wide, f, encode.mover())
	}
	set.addMover(turned, wide, wide, mover{run: transpose[T]})
}

// addShortcuts adds the moves that need not pass through f64.
func addShortcuts(set *instructionSet) {
	set.addMover(straight, f32, bf16, runMover(encodeBF16).mover())
	set.addMover(straight, i8, i16, runMover(cast[int8, int16]).mover())
	for f := range formats {
		if f != e2m1 {
			set.addMover(straight, f, f, runMover(func(from, to backend.Addr, length int) {
				copy(callerSlice[byte](to, f.bytes(length)), callerSlice[byte](from, f.bytes(length)))
			}).mover())
		}
	}
}

// callerSlice is backend.Slice for an address that the caller may have got wrong.
func callerSlice[T any](a backend.Addr, length int) []T {
	return backend.Slice[T](notNull(a), length)
}

type number interface {
	float | int8 | int16 | int32
}

func cast[From, To number](from, to backend.Addr, length int) {
	out := callerSlice[To](to, length)
	for i, x := range callerSlice[From](from, length) {
		out[i] = To(x)
	}
}

func decodeBF16[T float](from, to backend.Addr, length int) {
	out := backend.Slice[T](to, length)
	for i, code := range callerSlice[uint16](from, length) {
		out[i] = T(math.Float32frombits(uint32(code) << 16))
	}
}

func encodeBF16(from, to backend.Addr, length int) {
	const infinity, nan = 0xff << 23, 0x7fff
	out := callerSlice[uint16](to, length)
	for i, bits := range backend.Slice[uint32](from, length) {
		if out[i] = uint16((bits + 0x7fff + bits>>16&1) >> 16); bits&^(1<<31) > infinity {
			out[i] = nan
		}
	}
}

// valuesOf tabulates a narrow type, on first use.
func valuesOf(t abi.DataType) func() []float32 {
	return sync.OnceValue(func() []float32 {
		values := make([]float32, 1<<t.Bits())
		for code := range values {
			values[code] = float32(backend.Decode(t, uint64(code)))
		}
		return values
	})
}

var (
	f16Values  = valuesOf(abi.F16)
	e4m3Values = valuesOf(abi.E4M3)
	e5m2Values = valuesOf(abi.E5M2)
	e2m1Values = valuesOf(abi.E2M1)
)

func lookUp[Code uint8 | uint16, T float](table func() []float32) runMover {
	return func(from, to backend.Addr, length int) {
		out, values := backend.Slice[T](to, length), table()
		for i, code := range callerSlice[Code](from, length) {
			out[i] = T(values[code])
		}
	}
}

func decodeE2M1[T float](from, to backend.Addr, length int) {
	out, values := backend.Slice[T](to, length), e2m1Values()
	for i := range out {
		out[i] = T(values[nibble(from, i)])
	}
}

func encodeAs[T float, Code uint8 | uint16 | uint32](t abi.DataType) runMover {
	return func(from, to backend.Addr, length int) {
		out := callerSlice[Code](to, length)
		for i, x := range backend.Slice[T](from, length) {
			out[i] = Code(backend.Encode(t, float64(x)))
		}
	}
}

func encodeE2M1[T float](from, to backend.Addr, length int) {
	for i, x := range backend.Slice[T](from, length) {
		setNibble(to, i, uint8(backend.Encode(abi.E2M1, float64(x))))
	}
}

func transpose[T float](m *move) {
	size := int(unsafe.Sizeof(T(0)))
	for layer := range m.layers {
		for run := range m.count {
			to := plus(m.to, layer*m.toLayer+run*size)
			for i, x := range callerSlice[T](plus(m.from, layer*m.fromLayer+run*m.fromRun), m.length) {
				*backend.At[T](plus(to, i*m.toRun)) = x
			}
		}
	}
}
