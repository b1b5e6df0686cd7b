package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/bench/libs"
)

// A sample is one element of D, worked out in float64.
type sample struct {
	index           int64
	want, tolerance float64
}

type samples struct {
	element abi.DataType
	d       backend.Addr
	list    []sample
}

// takeSamples picks the first element, the last, and others at random.
func takeSamples(p *backend.Problem, at libs.Operands) samples {
	list := []sample{sampleAt(p, at, 0, 0, 0), sampleAt(p, at, p.Batch-1, p.M()-1, p.N()-1)}
	for range min(256, 8+1<<17/p.K()) {
		list = append(list, sampleAt(p, at, rand.Int64N(p.Batch), rand.Int64N(p.M()), rand.Int64N(p.N())))
	}
	return samples{p.D.Type, at.D, list}
}

func sampleAt(p *backend.Problem, at libs.Operands, batch, i, j int64) sample {
	scalesA, scalesB := p.Scales(backend.RoleA), p.Scales(backend.RoleB)
	var x, squares float64
	for l := range p.K() {
		term := backend.Load(p.A.Type, at.A, batch*p.A.Stride+p.A.OpIndex(i, l)) *
			backend.Load(p.B.Type, at.B, batch*p.B.Stride+p.B.OpIndex(l, j)) *
			scalesA.Load(scalesA.Locate(at.ScaleA, batch), i, l) * scalesB.Load(scalesB.Locate(at.ScaleB, batch), j, l)
		x, squares = x+term, squares+term*term
	}
	if p.Epilogue.AddsBias() {
		x += backend.Load(p.Bias.Type, at.Bias, i)
	}
	if p.Epilogue.GELU() {
		x *= 0.5 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	}
	// The sum's rounding errors are a random walk of k steps, each an ulp of a sum of this size.
	summing := 8 * math.Sqrt(float64(p.K())*squares) * ulp[p.Compute.Accumulator()]
	return sample{batch*p.D.Stride + p.D.Index(i, j), x, summing + math.Abs(x)*ulp[p.D.Type]}
}

// ulp is 0 for integers, which must be exact.
var ulp = map[abi.DataType]float64{abi.F64: 0x1p-52, abi.F32: 0x1p-23, abi.F16: 0x1p-10, abi.BF16: 0x1p-7}

// spoil overwrites the samples in D, so that no contestant passes with another's answer.
func (s samples) spoil() {
	for _, one := range s.list {
		backend.Store(s.element, s.d, one.index, 1000-one.want)
	}
}

func (s samples) check() error {
	for _, one := range s.list {
		if got := backend.Load(s.element, s.d, one.index); !(math.Abs(got-one.want) <= one.tolerance) {
			return fmt.Errorf("element %d of D is %v, not %v", one.index, got, one.want)
		}
	}
	return nil
}
