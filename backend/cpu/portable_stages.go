package cpu

import (
	"math"

	"github.com/blaslt/blaslt/backend"
)

func portableStages[T float]() stages {
	return stages{
		affine: affine[T], accumulate: accumulate[T], relu: relu[T], gelu: gelu[T], dgelu: dgelu[T], amax: amax[T],
		scaleDown: scaleDown, scaleAcross: scaleAcross,
	}
}

// columns returns column j of x and of y.
func columns[T float](p *pass, j int) (x, y []T) {
	return backend.Slice[T](plus(p.x, j*p.xLD), p.rows), backend.Slice[T](plus(p.y, j*p.yLD), p.rows)
}

func affine[T float](p *pass) {
	scale, shift := backend.Slice[T](p.scale, p.rows), backend.Slice[T](p.shift, p.rows)
	for j := range p.cols {
		x, y := columns[T](p, j)
		for i := range x {
			x[i] = y[i]*scale[i] + shift[i]
		}
	}
}

func accumulate[T float](p *pass) {
	scale := backend.Slice[T](p.scale, p.rows)
	for j := range p.cols {
		x, y := columns[T](p, j)
		for i := range x {
			x[i] += y[i] * scale[i]
		}
	}
}

func relu[T float](p *pass) {
	for j := range p.cols {
		x, _ := columns[T](p, j)
		for i := range x {
			x[i] = max(x[i], 0)
		}
	}
}

// GELU is x·σ(2u) with u = √(2/π)·(x + 0.044715x³). That equals the tanh form, and does not cancel
// where x is negative.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = geluLinear * 0.044715
)

func geluGate(x float64) float64 { return 1 / (1 + math.Exp(-x*(geluLinear+geluCubic*x*x))) }

func gelu[T float](p *pass) {
	for j := range p.cols {
		x, _ := columns[T](p, j)
		for i := range x {
			x[i] *= T(geluGate(float64(x[i])))
		}
	}
}

func dgelu[T float](p *pass) {
	for j := range p.cols {
		x, y := columns[T](p, j)
		for i := range x {
			at := float64(y[i])
			gate := geluGate(at)
			x[i] *= T(gate + at*gate*(1-gate)*(geluLinear+3*geluCubic*at*at))
		}
	}
}

// magnitudeBits orders magnitudes as integers, with a NaN above them all.
func magnitudeBits(x float32) uint32 { return math.Float32bits(x) &^ (1 << 31) }

func amax[T float](p *pass) {
	var largest uint32
	for j := range p.cols {
		x, _ := columns[T](p, j)
		for _, value := range x {
			largest = max(largest, magnitudeBits(float32(value)))
		}
	}
	p.largest = largest
}

func scaleDown(p *pass) {
	for j := range p.cols {
		x := backend.Slice[float32](plus(p.x, j*p.xLD), p.rows)
		for i := range x {
			x[i] *= *backend.At[float32](plus(p.scale, 4*j+i/rowUnit*p.yLD))
		}
	}
}

func scaleAcross(p *pass) {
	for j := range p.cols {
		x := backend.Slice[float32](plus(p.x, j*p.xLD), p.rows)
		for i, factor := range backend.Slice[float32](plus(p.scale, j/rowUnit*p.yLD), len(x)) {
			x[i] *= factor
		}
	}
}
