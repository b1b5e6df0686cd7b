// Package reference judges a backend. It lays random operands out for any Problem, and checks what
// a plan made of them against a slow, plain float64 reading of docs/semantics.md.
//
//	call := reference.NewCall(problem, reference.Host, reference.Options{Seed: 1})
//	defer call.Free()
//	err := plan.Run(&call.Args)
//	err = call.Verify()
package reference

import (
	"bytes"
	"math/rand/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Options say how a Call is laid out and judged.
type Options struct {
	Seed      uint64
	Tolerance Tolerance
	// Plain gives the call that a benchmark wants: alpha 1, beta 0 and buffers aligned to 256 bytes.
	// Otherwise the seed also picks alpha, beta, the alignments, a NULL C and working in place.
	Plain bool
	// Aligned keeps buffers aligned to 256 bytes and leaves the other choices to the seed.
	Aligned bool
	// Budget is about how many multiplications Verify may spend. 0 means 2²⁵.
	Budget int64
	// Matrices, if it is over 1, is the most that Observe takes of a batch. They are evenly spread from the first to the last.
	Matrices int64
}

// A Call is a Problem with operands. Inputs hold inexact random values; padding, guard bytes, outputs
// and whatever must not be read hold NaNs.
type Call struct {
	Problem backend.Problem
	Args    backend.Args

	options           Options
	memory            Memory
	random            *rand.Rand
	buffers           []*buffer
	items             []item
	amaxD, amaxAux    view
	withoutC, inPlace bool
	observed          bool // the memory is someone else's
}

// An item is one product of the batch.
type item struct {
	m, n, k     int64
	matrices    [backend.RoleAux + 1]view
	scales      [backend.RoleAux + 1]scaleView
	outScale    scaleView
	alpha, beta view
}

const guardBytes = 256

// NewCall allocates and fills the operands of a valid problem. It picks the sizes of a grouped one.
func NewCall(p backend.Problem, memory Memory, options Options) *Call {
	c := &Call{Problem: p, options: options, memory: memory, items: make([]item, p.Batch)}
	c.random = rand.New(rand.NewPCG(options.Seed, 0))
	c.options.Aligned = options.Aligned || options.Plain || c.random.IntN(2) == 0
	likeD := p.C
	likeD.Scale = p.D.Scale
	c.withoutC = c.oneIn(8)
	c.inPlace = !c.withoutC && likeD == p.D && c.oneIn(3)

	c.chooseSizes()
	for role, m := range p.Matrices() {
		c.placeMatrix(role, m)
	}
	c.placeFactors()
	c.fill()
	c.Reset()
	return c
}

// Reset puts every buffer back as it was before the first run.
func (c *Call) Reset() {
	for _, b := range c.buffers {
		b.memory.Write(b.address, b.before)
	}
}

// Free releases the operands.
func (c *Call) Free() {
	for _, b := range c.buffers {
		b.memory.Free(b.address)
	}
	c.buffers = nil
}

func (c *Call) oneIn(n int) bool { return !c.options.Plain && c.random.IntN(n) == 0 }

func (c *Call) chooseSizes() {
	p := &c.Problem
	for b := range c.items {
		it := &c.items[b]
		it.m, it.n, it.k = p.M(), p.N(), p.K()
		if p.Grouped() {
			it.m, it.n, it.k = groupSize(c.random), groupSize(c.random), groupSize(c.random)
		}
		if p.Kind == backend.Transform {
			it.k = it.n
		}
		shapes := [...][2]int64{{it.m, it.k}, {it.k, it.n}, {it.m, it.n}, {it.m, it.n}, {it.m, 1}, {it.m, it.n}}
		for role, m := range p.Matrices() {
			sized := *m
			if p.Grouped() {
				resize(&sized, shapes[role][0], shapes[role][1], c.random.Int64N(3))
			}
			it.matrices[role] = newView(sized)
		}
	}
}

func (c *Call) placeMatrix(role backend.Role, m *backend.Matrix) {
	operand, name := c.Args.Operand(role), c.Problem.Name(role)
	pick := func(it *item) *view { return &it.matrices[role] }
	switch {
	case role == backend.RoleC && c.withoutC:
	case role == backend.RoleD && c.inPlace:
		operand.Data = c.Args.C.Data
		for b := range c.items {
			c.items[b].matrices[role] = c.items[b].matrices[backend.RoleC]
		}
	default:
		operand.Data = c.spread(name, c.memory, m.Batch != abi.BatchStrided, m.Stride, pick)
	}
	if role <= backend.RoleD && c.Problem.Grouped() {
		operand.Rows = c.sizes(name+"'s rows", m.SizeWidth, func(it *item) int64 { return pick(it).Rows })
		operand.Cols = c.sizes(name+"'s columns", m.SizeWidth, func(it *item) int64 { return pick(it).Cols })
		operand.LD = c.sizes(name+"'s ld", m.LDWidth, func(it *item) int64 { return pick(it).LD })
	}
	operand.Scale = c.placeScales(name+"'s scales", role, m.Scale, func(it *item) *scaleView { return &it.scales[role] })
}

func (c *Call) placeScales(name string, role backend.Role, mode backend.Scale, pick func(*item) *scaleView) backend.Addr {
	if mode == backend.ScaleNone {
		return 0
	}
	m, stride := c.Problem.Matrix(role), int64(0)
	for b := range c.items {
		inner, outer := c.items[b].matrices[role].Shape()
		if role == backend.RoleA {
			inner, outer = outer, inner
		}
		s := pick(&c.items[b])
		*s = newScaleView(mode, outer, inner)
		s.view = newView(s.Matrix)
		if mode != backend.ScaleScalar && m.Stride != 0 {
			stride = s.Rows
		}
	}
	indirect := mode == backend.ScalePerBatch || mode != backend.ScaleScalar && m.Batch != abi.BatchStrided
	return c.spread(name, c.memory, indirect, stride, func(it *item) *view { return &pick(it).view })
}

func factorShapes(p *backend.Problem, rows int64) (alpha, beta backend.Matrix) {
	alpha, beta = scalar(p.ScaleType), scalar(p.ScaleType)
	if p.PointerMode.AlphaIsVector() {
		alpha = column(p.ScaleType, rows)
	}
	if p.PointerMode == abi.PointerVectors {
		beta = alpha
	}
	return alpha, beta
}

func (c *Call) factorMemories() (alpha, beta Memory) {
	where := map[bool]Memory{true: Host, false: c.memory}
	return where[c.Problem.PointerMode == abi.PointerHost], where[c.Problem.PointerMode.BetaOnHost()]
}

func (c *Call) placeFactors() {
	p := &c.Problem
	for b := range c.items {
		alpha, beta := factorShapes(p, c.items[b].m)
		c.items[b].alpha, c.items[b].beta = newView(alpha), newView(beta)
	}
	alphaMemory, betaMemory := c.factorMemories()
	c.Args.Alpha = c.spread("alpha", alphaMemory, p.AlphaPerBatch, p.AlphaStride, func(it *item) *view { return &it.alpha })
	if p.PointerMode != abi.PointerVectorBetaZero {
		c.Args.Beta = c.spread("beta", betaMemory, p.BetaPerBatch, 0, func(it *item) *view { return &it.beta })
	}
	c.Args.OutScale = c.placeScales("the output scales", backend.RoleD, p.OutScale, func(it *item) *scaleView { return &it.outScale })
	if p.AmaxD {
		c.amaxD = newView(scalar(abi.F32))
		c.Args.AmaxD = c.allocate("D's amax", c.memory, 0, &c.amaxD)
	}
	if p.AmaxAux {
		c.amaxAux = newView(scalar(abi.F32))
		c.Args.AmaxAux = c.allocate("aux's amax", c.memory, 0, &c.amaxAux)
	}
}

// spread gives each item's view its memory: a stride apart in one buffer, or behind an array of pointers.
func (c *Call) spread(name string, memory Memory, indirect bool, stride int64, pick func(*item) *view) backend.Addr {
	if indirect {
		return c.sizes(name+"'s pointers", abi.Width64, func(it *item) int64 { return int64(c.allocate(name, memory, 0, pick(it))) })
	}
	views := make([]*view, len(c.items))
	for b := range views {
		views[b] = pick(&c.items[b])
	}
	return c.allocate(name, memory, stride, views...)
}

// sizes makes an array with one integer for each item.
func (c *Call) sizes(name string, width abi.IntegerWidth, value func(*item) int64) backend.Addr {
	array := newView(column(map[abi.IntegerWidth]abi.DataType{abi.Width32: abi.I32, abi.Width64: abi.F64}[width], c.Problem.Batch))
	address := c.allocate(name, c.memory, 0, &array)
	for b := range c.items {
		array.before.put(array.bit(int64(b), 0, 0), array.partBits, uint64(value(&c.items[b])))
	}
	return address
}

// allocate makes one buffer for views that lie a stride apart, and returns the address of the first.
func (c *Call) allocate(name string, memory Memory, stride int64, views ...*view) backend.Addr {
	var low, high int64 // in bits
	unit, hasNaN := int64(8), true
	for b, v := range views {
		v.first = int64(b) * stride * v.pitch
		from, to := v.bits()
		low, high = min(low, from), max(high, to)
		unit, hasNaN = v.Type.Real().Bytes(1), allOnesIsNaN(v.Type)
	}
	origin := guardBytes + backend.RoundUp((7-low)/8, guardBytes)
	size := origin + backend.RoundUp((high+7)/8, guardBytes) + guardBytes
	if !c.options.Aligned {
		origin += unit * c.random.Int64N(9)
		// With no guard bytes at its end, a buffer of Host's borders on an unreadable page.
		if size = origin + (high+7)/8; high == 0 || c.oneIn(2) {
			size += guardBytes
		}
	}
	b := &buffer{name: name, memory: memory, address: memory.Alloc(size), before: bytes.Repeat([]byte{0xff}, int(size))}
	if !hasNaN {
		var seed [32]byte
		image(seed[:]).put(0, 64, c.random.Uint64())
		_, _ = rand.NewChaCha8(seed).Read(b.before) // never fails
	}
	for _, v := range views {
		v.buffer, v.first = b, v.first+8*origin
	}
	c.buffers = append(c.buffers, b)
	return b.address.Plus(origin)
}

func allOnesIsNaN(t abi.DataType) bool { return !t.IsInteger() && t.Bits() >= 8 }
