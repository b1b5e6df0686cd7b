package portable

import (
	"math"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

func epilogue[T ukernel.Float]() ukernel.Epilogue {
	return ukernel.Epilogue{
		Affine: affine[T], Accumulate: accumulate[T], ReLU: relu[T], GELU: gelu[T], DGELU: dgelu[T], Amax: amax[T],
		BlockAmax: blockAmax, ScaleDown: scaleDown, ScaleAcross: scaleAcross,
	}
}

// columns returns column j of x and of y.
func columns[T ukernel.Float](p *ukernel.EpilogueArgs, j int) (x, y []T) {
	return backend.Slice[T](ukernel.Plus(p.X, j*p.XLD), p.Rows), backend.Slice[T](ukernel.Plus(p.Y, j*p.YLD), p.Rows)
}

func affine[T ukernel.Float](p *ukernel.EpilogueArgs) {
	scale, shift := backend.Slice[T](p.Scale, p.Rows), backend.Slice[T](p.Shift, p.Rows)
	for j := range p.Cols {
		x, y := columns[T](p, j)
		for i := range x {
			x[i] = y[i]*scale[i] + shift[i]
		}
	}
}

func accumulate[T ukernel.Float](p *ukernel.EpilogueArgs) {
	scale := backend.Slice[T](p.Scale, p.Rows)
	for j := range p.Cols {
		x, y := columns[T](p, j)
		for i := range x {
			x[i] += y[i] * scale[i]
		}
	}
}

func relu[T ukernel.Float](p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		x, _ := columns[T](p, j)
		for i := range x {
			x[i] = max(x[i], 0)
		}
	}
}

func geluGate(x float64) float64 {
	return 1 / (1 + math.Exp(-x*(ukernel.GELULinear+ukernel.GELUCubic*x*x)))
}

func gelu[T ukernel.Float](p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		x, _ := columns[T](p, j)
		for i := range x {
			x[i] *= T(geluGate(float64(x[i])))
		}
	}
}

func dgelu[T ukernel.Float](p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		x, y := columns[T](p, j)
		for i := range x {
			at := float64(y[i])
			gate := geluGate(at)
			x[i] *= T(gate + at*gate*(1-gate)*(ukernel.GELULinear+3*ukernel.GELUCubic*at*at))
		}
	}
}

func amax[T ukernel.Float](p *ukernel.EpilogueArgs) {
	var largest uint32
	for j := range p.Cols {
		x, _ := columns[T](p, j)
		for _, value := range x {
			largest = max(largest, ukernel.MagnitudeBits(float32(value)))
		}
	}
	p.Largest = largest
}

func scaleDown(p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		x := backend.Slice[float32](ukernel.Plus(p.X, j*p.XLD), p.Rows)
		for i := range x {
			x[i] *= *backend.At[float32](ukernel.Plus(p.Scale, 4*j+i/ukernel.Lanes*p.YLD))
		}
	}
}

func scaleAcross(p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		x := backend.Slice[float32](ukernel.Plus(p.X, j*p.XLD), p.Rows)
		for i, factor := range backend.Slice[float32](ukernel.Plus(p.Scale, j/ukernel.Lanes*p.YLD), len(x)) {
			x[i] *= factor
		}
	}
}

func addColumns[T ukernel.Float](p *ukernel.EpilogueArgs) {
	totals := backend.Slice[float64](p.Y, p.Rows)
	for j := range p.Cols {
		for i, x := range backend.Slice[T](ukernel.Plus(p.X, j*p.XLD), len(totals)) {
			totals[i] += float64(x)
		}
	}
}

func blockAmax(p *ukernel.EpilogueArgs) {
	for j := range p.Cols {
		largest := backend.Slice[uint32](ukernel.Plus(p.Y, j*p.YLD), p.Rows/ukernel.Lanes)
		clear(largest)
		for i, x := range backend.Slice[float32](ukernel.Plus(p.X, j*p.XLD), p.Rows) {
			largest[i/ukernel.Lanes] = max(largest[i/ukernel.Lanes], ukernel.MagnitudeBits(x))
		}
	}
}
