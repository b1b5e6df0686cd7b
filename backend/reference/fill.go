package reference

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// reach is how large the random values of a type are.
func reach(t abi.DataType) float64 {
	switch t.Real() {
	case abi.I8:
		return 128
	case abi.I32:
		return 1e8
	case abi.E2M1:
		return 6
	default:
		return 1.5
	}
}

func (c *Call) between(low, high float64) float64 { return low + (high-low)*c.random.Float64() }

func (c *Call) fill() {
	c.fillFactors()
	for b := range c.items {
		it := &c.items[b]
		for role, m := range c.Problem.Matrices() {
			if s := &it.scales[role]; s.mode != backend.ScaleNone {
				c.fillView(&s.view, nil, func() float64 { return math.Exp2(c.between(-1.5, 1.5)) })
			}
			if v := &it.matrices[role]; v.buffer != nil && !c.Problem.IsOutput(role) && m.Type != abi.Bit {
				c.fillView(v, c.unreadRows(it, role), func() float64 { return reach(m.Type) * c.between(-1, 1) })
			}
		}
	}
}

// unreadRows marks the rows of op(matrix) that a zero alpha or beta shields. They keep their NaNs.
func (c *Call) unreadRows(it *item, role backend.Role) []bool {
	p, factor := &c.Problem, &it.beta
	switch {
	case c.options.Plain, c.options.Tolerance == Vendor && p.PointerMode != abi.PointerHost:
		return nil
	case role == backend.RoleA && p.Kind == backend.Matmul && p.Epilogue != abi.EpilogueBGradA:
		factor = &it.alpha
	case role != backend.RoleC:
		return nil
	}
	unread := make([]bool, it.m)
	for i := range unread {
		unread[i] = factor.buffer == nil || factor.at(int64(i), 0) == 0
	}
	return unread
}

// fillView draws from a pool of codes, because rounding a value costs far more than storing it.
func (c *Call) fillView(v *view, unread []bool, draw func() float64) {
	const poolBits = 12
	pool := make([]uint64, min(4*v.Rows*v.Cols, 1<<poolBits))
	for i := range pool {
		pool[i] = backend.Encode(v.Type.Real(), draw())
	}
	state, transposed := c.random.Uint64(), v.Op.Transposes()
	for r, col := range v.cells(v.Rows, v.Cols) {
		if unread != nil && (transposed && unread[col] || !transposed && unread[r]) {
			continue
		}
		for part := range v.parts {
			state = state*6364136223846793005 + 1442695040888963407
			v.before.put(v.bit(r, col, part), v.partBits, pool[state>>32*uint64(len(pool))>>32])
		}
	}
}

// fillFactors sizes alpha and beta so that most results are in the range of D's type, and a few saturate.
func (c *Call) fillFactors() {
	p := &c.Problem
	alphaIsOne, betaIsZero := c.options.Plain || c.oneIn(4), c.options.Plain || c.oneIn(3) || c.withoutC && p.PointerMode.BetaOnHost()
	for b := range c.items {
		it := &c.items[b]
		product := reach(p.A.Type)
		if p.Kind == backend.Matmul {
			product *= reach(p.B.Type) * math.Sqrt(float64(it.k+1)) / 2
		}
		c.fillFactor(&it.alpha, reach(p.D.Type)/product, alphaIsOne, 1)
		if it.beta.buffer != nil {
			c.fillFactor(&it.beta, reach(p.D.Type)/reach(p.C.Type)/2, betaIsZero, 0)
		}
	}
}

func (c *Call) fillFactor(v *view, size float64, fixed bool, usual float64) {
	size = min(size, backend.Largest(v.Type.Real())/2)
	if v.Type.IsInteger() {
		size = max(size, 2)
	}
	for i := range v.Rows {
		value := [2]float64{usual, 0}
		switch {
		case fixed:
		case c.oneIn(12):
			value[0] = 0
		case c.oneIn(8):
			value[0] = 1
		default:
			value = [2]float64{size * math.Copysign(c.between(0.5, 1.5), c.between(-1, 2)), size * c.between(-1, 1)}
		}
		for part := range v.parts {
			v.before.put(v.bit(i, 0, part), v.partBits, backend.Encode(v.Type.Real(), value[part]))
		}
	}
}
