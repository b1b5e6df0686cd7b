package reference

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// An estimate is an exact value, and how far from it a backend may be in each part.
type estimate struct {
	value complex128
	slack float64
}

func size(z complex128) float64 { return math.Abs(real(z)) + math.Abs(imag(z)) }

func (e estimate) times(factor complex128) estimate {
	return estimate{e.value * factor, e.slack * size(factor)}
}

// A line is one row of op(A) or one column of op(B), with its block scales applied.
type line struct {
	re, im []float64 // im is nil for a real type
	scale  float64   // the factor that is the same all along the line
}

func (it *item) line(role backend.Role, o int64) line {
	v, scales := &it.matrices[role], &it.scales[role]
	l := line{re: make([]float64, it.k), scale: 1}
	if v.parts == 2 {
		l.im = make([]float64, it.k)
	}
	inBlocks := scales.mode.Depth() != 0
	if !inBlocks {
		l.scale = scales.factor(o, 0)
	}
	for j := range it.k {
		var z complex128
		if role == backend.RoleA {
			z = v.at(o, j)
		} else {
			z = v.at(j, o)
		}
		if l.re[j] = real(z); inBlocks {
			l.re[j] *= scales.factor(o, j)
		} else if l.im != nil {
			l.im[j] = imag(z)
		}
	}
	return l
}

// A total is a sum, with what its rounding errors depend on.
type total struct {
	sum       float64
	magnitude float64 // the sum of the terms' magnitudes
	peak      float64 // the largest magnitude that the sum had on its way
}

func (t total) plus(term float64) total {
	t.sum, t.magnitude = t.sum+term, t.magnitude+math.Abs(term)
	if now := math.Abs(t.sum); now > t.peak {
		t.peak = now
	}
	return t
}

func dot(a, b []float64) (t total) {
	for j, x := range a {
		t = t.plus(x * b[j])
	}
	return t
}

// A model computes what docs/semantics.md says, for one product of a batch.
type model struct {
	*item
	p *backend.Problem
	bounds
}

func (m *model) product(a, b *line) estimate {
	t, im := dot(a.re, b.re), 0.0
	if a.im != nil {
		ii, ri, ir := dot(a.im, b.im), dot(a.re, b.im), dot(a.im, b.re)
		t = total{t.sum - ii.sum, t.magnitude + ii.magnitude + ri.magnitude + ir.magnitude, t.peak + ii.peak + ri.peak + ir.peak}
		im = ri.sum + ir.sum
	}
	if m.p.Compute.Accumulator() == abi.I32 {
		t.sum = float64(int32(int64(t.sum)))
	}
	return estimate{complex(t.sum, im), m.ofProducts(m.k, t) + m.ofAnyData(m.k, t)}.times(complex(a.scale*b.scale, 0))
}

// sum adds a line up, for BGRADA and BGRADB.
func (m *model) sum(l *line) estimate {
	var t total
	for _, x := range l.re {
		t = t.plus(x)
	}
	slack := m.ofTerms(m.k, t.magnitude) + m.ofProducts(m.k, t) + m.ofAnyData(m.k, t)
	return estimate{complex(t.sum, 0), slack}.times(complex(l.scale, 0))
}

// x is alpha·product + beta·scaleC·C + bias.
func (m *model) x(product estimate, i, j int64) estimate {
	var x estimate
	if alpha := m.alpha.at(i, 0); alpha != 0 {
		x = product.times(alpha)
		x.slack += m.finish * size(alpha) * size(product.value)
	}
	if c := &m.matrices[backend.RoleC]; c.buffer != nil && m.beta.buffer != nil && m.beta.at(i, 0) != 0 {
		beta, value := m.beta.at(i, 0), c.at(i, j)*complex(m.scales[backend.RoleC].factor(j, i), 0)
		x = estimate{x.value + beta*value, x.slack + m.finish*size(beta)*size(value)}
	}
	if m.p.Epilogue.AddsBias() {
		bias := m.matrices[backend.RoleBias].at(i, 0)
		x = estimate{x.value + bias, x.slack + m.finish*size(bias)}
	}
	return x
}

// y is activation(x).
func (m *model) y(x estimate, i, j int64) estimate {
	const steepestGELU = 1.13
	aux, value := &m.matrices[backend.RoleAux], real(x.value)
	switch e := m.p.Epilogue; {
	case e.ReLU() && value < 0:
		return estimate{0, max(x.slack+value, 0)}
	case e.GELU():
		y, _ := gelu(value)
		return estimate{complex(y, 0), steepestGELU*x.slack + m.activation*math.Abs(value)}
	case e.DReLU() && aux.at(i, j) == 0:
		return estimate{}
	case e.DGELU():
		_, slope := gelu(real(aux.at(i, j)) * m.scales[backend.RoleAux].factor(j, i))
		return estimate{complex(value*slope, 0), steepestGELU*x.slack + m.activation*math.Abs(value)}
	default:
		return x
	}
}

func gelu(x float64) (y, slope float64) {
	const cubic = 0.044715
	root := math.Sqrt(2 / math.Pi)
	t := math.Tanh(root * (x + cubic*x*x*x))
	return x * (1 + t) / 2, (1+t)/2 + x*(1-t*t)*root*(1+3*cubic*x*x)/2
}

// blockScale is the scale of an output block whose largest magnitude is amax.
func blockScale(mode backend.Scale, t abi.DataType, amax float64) float64 {
	ratio := amax / backend.Largest(t)
	if mode == backend.ScaleVec16 {
		return round(abi.E4M3, ratio)
	}
	return math.Exp2(min(max(math.Ceil(math.Log2(ratio)), -127), 127))
}

func round(t abi.DataType, x float64) float64 { return backend.Decode(t, backend.Encode(t, x)) }
