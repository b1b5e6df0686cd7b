package reference

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Tolerance says what arithmetic a backend is allowed. Each level includes those before it.
type Tolerance int

const (
	// Strict is f32 or f64 arithmetic that rounds to nearest, and one rounding to the output's type.
	Strict Tolerance = iota
	// TensorCores allows sums that truncate, FP8 sums of 14 bits, and 16F and FAST compute types that
	// are served at their own precision.
	TensorCores
	// Vendor allows a rounding to 16 bits before the epilogue, and the hardware's 11-bit tanh.
	Vendor
	// VendorAlone allows split-K to add its parts in a 16-bit D, as NVIDIA's first choice may.
	VendorAlone
)

// bounds are relative errors. Rounding to the output's type is not among them: a result must lie
// between the rounded ends of its interval.
type bounds struct {
	unit         float64 // one f32 or f64 rounding in a sum
	perSum       float64 // of Σ|a·b|, in a sum of products
	perRootDepth float64 // the same, for each √k
	finish       float64 // of the terms' magnitudes, over all the steps after the sum
	activation   float64 // of |x|, in GELU and its derivative
	shortChain   int64   // how many products in a row may go into a sum of 14 bits
	anyData      bool    // the operands are not ours, and need not be random
}

func newBounds(p *backend.Problem, tolerance Tolerance) bounds {
	unit := func(t abi.DataType) float64 {
		if t == abi.F64 {
			return 0x1p-52 // half of it is the reference's own
		}
		return 0x1p-24
	}
	sum := p.Compute.Accumulator()
	// Rounding errors add like a random walk. The worst case, k roundings, would hide a lost term.
	b := bounds{unit: max(unit(sum), unit(p.FinishType())), finish: 8 * unit(p.FinishType()), activation: 64 * unit(p.FinishType())}
	if sum != abi.I32 {
		b.perSum, b.perRootDepth = 8*unit(sum), 2*unit(sum)
	}
	if tolerance >= TensorCores && sum != abi.I32 && p.Kind == backend.Matmul {
		b.loosenForTensorCores(p)
	}
	if tolerance >= Vendor && p.FinishType() != abi.F64 {
		b.activation = 0x1p-9
		if t := p.D.Type.Real(); t == abi.F16 || p.ScaleType == abi.F16 {
			b.finish = max(b.finish, 0x1p-10)
		} else if t == abi.BF16 || t.IsNarrow() {
			b.finish = 0x1p-7
		}
		if tolerance == VendorAlone && p.D.Type.Bits() == 16 {
			b.perSum += b.finish
		}
	}
	return b
}

func (b *bounds) loosenForTensorCores(p *backend.Problem) {
	b.perSum, b.perRootDepth = 4*b.perSum, 4*b.perRootDepth
	if p.A.Type.IsNarrow() && p.B.Type.IsNarrow() {
		b.perSum, b.perRootDepth, b.shortChain = 0x1p-11, 0x1p-15, 128
		if p.Hints.FastAccum != 0 {
			b.shortChain = p.K()
		}
	}
	switch p.Compute {
	case abi.Compute16F, abi.Compute16FPedantic:
		b.perSum, b.perRootDepth, b.finish = 0x1p-8, 0x1p-13, 0x1p-9
	case abi.ComputeFast16F, abi.ComputeFastTF32:
		b.perSum += 0x1p-9
	case abi.ComputeFast16BF:
		b.perSum += 0x1p-6
	}
}

// ofProducts bounds the error in a sum of k products. Where they have one sign, as in a Gram matrix, truncations add up.
func (b *bounds) ofProducts(k int64, t total) float64 {
	bound := (b.perSum + b.perRootDepth*math.Sqrt(float64(k))) * t.magnitude
	if b.anyData && b.shortChain > 0 {
		bound += float64(min(k, b.shortChain)) * 0x1p-14 * t.peak
	}
	return bound
}

// ofAnyData bounds what a program's own data can add to the error in a sum of n terms: their roundings may all
// lean one way, and in f32 they may underflow. A sum that may overflow has no bound.
func (b *bounds) ofAnyData(n int64, t total) float64 {
	const f32Unit, smallestNormal = 0x1p-24, 0x1p-126
	switch {
	case !b.anyData || t.magnitude == 0:
		return 0
	case b.unit < f32Unit:
		return float64(n) * b.unit * t.peak
	case t.magnitude > math.MaxFloat32:
		return math.NaN()
	default:
		return float64(n) * (b.unit*t.peak + smallestNormal)
	}
}

// ofTerms bounds the error in a plain sum of n terms, given the sum of their magnitudes.
func (b *bounds) ofTerms(n int64, magnitude float64) float64 {
	return (b.finish + 4*b.unit*math.Sqrt(float64(n))) * magnitude
}
