package backend

import (
	"math"

	"github.com/blaslt/blaslt/abi"
)

// A minifloat is a binary format narrower than f32. Codes here have no sign bit.
type minifloat struct {
	exponentBits, fractionBits int
	largest                    uint64 // the last finite code
	hasInfinity                bool   // as the code after largest
	saturates                  bool
	nan                        uint64 // what Encode writes for a NaN
}

func minifloatOf(t abi.DataType) minifloat {
	switch t {
	case abi.F16:
		return minifloat{5, 10, 0x7bff, true, false, 0x7fff}
	case abi.BF16:
		return minifloat{8, 7, 0x7f7f, true, false, 0x7fff}
	case abi.E5M2:
		return minifloat{5, 2, 0x7b, true, true, 0x7f}
	case abi.E4M3:
		return minifloat{4, 3, 0x7e, false, true, 0x7f}
	default: // E2M1 has no NaN; CUDA's conversion gives the largest value
		return minifloat{2, 1, 7, false, true, 7}
	}
}

func (f minifloat) signBit() uint64  { return 1 << (f.exponentBits + f.fractionBits) }
func (f minifloat) minExponent() int { return 2 - 1<<(f.exponentBits-1) }

func (f minifloat) decode(code uint64) float64 {
	magnitude, value := code&(f.signBit()-1), math.NaN()
	switch {
	case magnitude <= f.largest:
		step := max(int(magnitude>>f.fractionBits)-1, 0)
		value = math.Ldexp(float64(magnitude-uint64(step)<<f.fractionBits), f.minExponent()+step-f.fractionBits)
	case f.hasInfinity && magnitude == f.largest+1:
		value = math.Inf(1)
	}
	if code&f.signBit() != 0 {
		return -value
	}
	return value
}

func (f minifloat) encode(x float64) uint64 {
	if math.IsNaN(x) {
		return f.nan
	}
	size := min(math.Abs(x), 0x1p200)
	exponent := max(int(math.Float64bits(size)>>52)-1023, f.minExponent())
	code := uint64(exponent-f.minExponent())<<f.fractionBits + uint64(math.RoundToEven(math.Ldexp(size, f.fractionBits-exponent)))
	if code > f.largest {
		code = f.largest
		if !f.saturates {
			code++
		}
	}
	if math.Signbit(x) {
		code |= f.signBit()
	}
	return code
}

// Decode is the value of a real type's bit pattern.
func Decode(t abi.DataType, code uint64) float64 {
	switch t {
	case abi.F64:
		return math.Float64frombits(code)
	case abi.F32:
		return float64(math.Float32frombits(uint32(code)))
	case abi.I32:
		return float64(int32(code))
	case abi.I8:
		return float64(int8(code))
	case abi.Bit:
		return float64(code)
	case abi.UE8M0:
		if code == 255 {
			return math.NaN()
		}
		return math.Ldexp(1, int(code)-127)
	default:
		return minifloatOf(t).decode(code)
	}
}

// Encode rounds x to a real type, to nearest with ties to even. Integers, FP8 and FP4 saturate, and
// a NaN becomes 0 in an integer. The other types overflow to infinity.
func Encode(t abi.DataType, x float64) uint64 {
	switch t {
	case abi.F64:
		return math.Float64bits(x)
	case abi.F32:
		return uint64(math.Float32bits(float32(x)))
	case abi.I32, abi.I8:
		if math.IsNaN(x) {
			return 0
		}
		limit := Largest(t)
		return uint64(int64(math.RoundToEven(max(min(x, limit), -limit-1)))) & (1<<t.Bits() - 1)
	case abi.Bit:
		return uint64(x)
	case abi.UE8M0:
		return uint64(ceilingExponent(float32(x)))
	default:
		return minifloatOf(t).encode(x)
	}
}

// Largest is the greatest finite value of a real type.
func Largest(t abi.DataType) float64 {
	switch t {
	case abi.F64:
		return math.MaxFloat64
	case abi.F32:
		return math.MaxFloat32
	case abi.I32:
		return math.MaxInt32
	case abi.I8:
		return math.MaxInt8
	default:
		format := minifloatOf(t)
		return format.decode(format.largest)
	}
}

// Load reads element i of a host array of a real type.
func Load(t abi.DataType, base Addr, i int64) float64 {
	bits := t.Bits()
	at := base.Plus(i * bits >> 3)
	switch bits {
	case 64:
		return Decode(t, *At[uint64](at))
	case 32:
		return Decode(t, uint64(*At[uint32](at)))
	case 16:
		return Decode(t, uint64(*At[uint16](at)))
	default:
		return Decode(t, uint64(*At[uint8](at))>>(i*bits&7)&(1<<bits-1))
	}
}

// Store writes element i of a host array of a real type. For FP4 and masks it rewrites a whole
// byte, so the elements of one byte must not be stored concurrently.
func Store(t abi.DataType, base Addr, i int64, x float64) {
	bits, code := t.Bits(), Encode(t, x)
	at := base.Plus(i * bits >> 3)
	switch bits {
	case 64:
		*At[uint64](at) = code
	case 32:
		*At[uint32](at) = uint32(code)
	case 16:
		*At[uint16](at) = uint16(code)
	default:
		shift := i * bits & 7
		*At[uint8](at) = *At[uint8](at)&^uint8((1<<bits-1)<<shift) | uint8(code<<shift)
	}
}

// LoadComplex reads element i of a host array of any type, with complex parts interleaved.
func LoadComplex(t abi.DataType, base Addr, i int64) complex128 {
	switch {
	case t == abi.F32: // every call reads an alpha, nearly always of these two types
		return complex(float64(*At[float32](base.Plus(4 * i))), 0)
	case t == abi.F64:
		return complex(*At[float64](base.Plus(8 * i)), 0)
	case t.IsComplex():
		return complex(Load(t.Real(), base, 2*i), Load(t.Real(), base, 2*i+1))
	default:
		return complex(Load(t, base, i), 0)
	}
}
