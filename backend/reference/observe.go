package reference

import (
	"math/rand/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Observe copies the operands of someone else's call, before it runs, so that Verify can judge its outputs
// afterwards. The arguments have passed CheckArgs, and memory need only be able to Read. Verify does not
// watch the bytes around the outputs, which the caller's other threads may own, and Free is not needed.
func Observe(p backend.Problem, args *backend.Args, memory Memory, options Options) (*Call, error) {
	count := p.Batch
	if options.Matrices > 1 {
		count = min(count, options.Matrices)
	}
	c := &Call{Problem: p, Args: *args, options: options, memory: memory, items: make([]item, count), observed: true}
	c.random = rand.New(rand.NewPCG(options.Seed, 0))
	o := observer{Call: c, copies: map[extent]*buffer{}}
	for i := range c.items {
		if err := o.observe(&c.items[i], c.placeInBatch(i)); err != nil {
			return nil, err
		}
	}
	if p.AmaxD {
		c.amaxD = o.copy("D's amax", memory, scalar(abi.F32), args.AmaxD, 0)
		c.amaxD.isOutput = true
	}
	if p.AmaxAux {
		c.amaxAux = o.copy("aux's amax", memory, scalar(abi.F32), args.AmaxAux, 0)
		c.amaxAux.isOutput = true
	}
	return c, nil
}

func (c *Call) placeInBatch(item int) int64 {
	return int64(item) * (c.Problem.Batch - 1) / int64(max(len(c.items)-1, 1))
}

// A Viewer is a Memory that Observe reads in place. That is sound only when no output is also an input.
type Viewer interface {
	View(from backend.Addr, size int64) []byte
}

func (c *Call) read(memory Memory, from backend.Addr, size int64) image {
	if viewer, ok := memory.(Viewer); ok && c.observed {
		return viewer.View(from, size)
	}
	data := make(image, size)
	memory.Read(from, data)
	return data
}

type extent struct {
	from backend.Addr
	size int64
}

type observer struct {
	*Call
	copies map[extent]*buffer // a batch often shares a matrix
}

func (o *observer) observe(it *item, b int64) error {
	p, args := &o.Problem, &o.Args
	if p.Grouped() && o.memory != Host {
		return abi.NotSupported.Errorf("a grouped batch can only be observed in host memory")
	}
	if p.Grouped() {
		var group backend.Problem
		var groupArgs backend.Args
		err := p.Group(args, b, &group, &groupArgs)
		if err != nil {
			return err
		}
		p, args, b = &group, &groupArgs, 0
	}
	it.m, it.n, it.k = p.M(), p.N(), p.K()
	for role, m := range p.Matrices() {
		operand := args.Operand(role)
		if it.matrices[role] = newView(*m); role == backend.RoleC && !p.ReadsC(args) {
			continue
		}
		base, first := o.follow(m.Batch != abi.BatchStrided, operand.Data, b), b*m.Stride
		if m.Batch != abi.BatchStrided {
			first = 0
		}
		it.matrices[role] = o.copy(p.Name(role), o.memory, *m, base, first)
		if p.IsOutput(role) {
			it.matrices[role].isOutput = true
		}
		it.scales[role] = o.copyScales(p.Name(role)+"'s scales", p.Scales(role), operand.Scale, b)
	}
	if it.outScale = o.copyScales("the output scales", p.OutScales(), args.OutScale, b); it.outScale.buffer != nil {
		it.outScale.isOutput = true
	}

	alpha, beta := factorShapes(p, it.m)
	alphaMemory, betaMemory := o.factorMemories()
	it.alpha = o.copy("alpha", alphaMemory, alpha, o.follow(p.AlphaPerBatch, args.Alpha, b), b*p.AlphaStride)
	if p.ReadsC(args) {
		it.beta = o.copy("beta", betaMemory, beta, o.follow(p.BetaPerBatch, args.Beta, b), 0)
	}
	return nil
}

// follow returns entry b of an array of pointers or, when there is no array, the address itself.
func (o *observer) follow(indirect bool, address backend.Addr, b int64) backend.Addr {
	if !indirect || address == 0 {
		return address
	}
	return backend.Addr(o.read(o.memory, address.Plus(8*b), 8).get(0, 64))
}

func (o *observer) copyScales(name string, scales backend.Scales, address backend.Addr, b int64) scaleView {
	if scales.Mode == backend.ScaleNone || address == 0 {
		return scaleView{}
	}
	s := newScaleView(scales.Mode, scales.Outer, scales.Inner)
	if !scales.Indirect {
		address = address.Plus(b * scales.Stride)
	}
	s.view = o.copy(name, o.memory, s.Matrix, o.follow(scales.Indirect, address, b), 0)
	return s
}

// copy takes the matrix whose first element has this index from base.
func (o *observer) copy(name string, memory Memory, m backend.Matrix, base backend.Addr, first int64) view {
	v := newView(m)
	v.first = first * v.pitch
	low, high := v.bits()
	key := extent{base.Plus(low >> 3), (high+7)>>3 - low>>3}
	if o.copies[key] == nil {
		b := &buffer{name: name, memory: memory, address: key.from, before: o.read(memory, key.from, key.size)}
		o.copies[key], o.buffers = b, append(o.buffers, b)
	}
	v.buffer, v.first = o.copies[key], v.first-low&^7
	return v
}
