package cpu

import (
	"fmt"
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A plan is everything about a problem that can be decided without its addresses.
type plan struct {
	backend.Problem
	blocking
	placing
	bunching
	layout

	isa    *instructionSet
	kernel *kernel // nil in a transform
	wide   format  // of the finish
	parts  int     // of an element of D: 2 when it is complex

	// The product is left·rightᵀ, of outer×depth operands. They are A and B, unless swapped to suit a stream.
	left, right factor
	swapped     bool

	c, d, bias, aux view

	// bare says that with an alpha of 1 and a beta of 0, the sums are D.
	bare bool
	// hasScales says that A, B or C has a scale, and coefficientsVary that alpha or beta, with the
	// uniform ones among those scales, may differ from batch to batch.
	hasScales, coefficientsVary bool
}

// A factor is op(A), or op(B) transposed.
type factor struct {
	view
	role   backend.Role
	matrix *backend.Matrix
	scales backend.Scales
	tensor backend.Addr // of the scales, once located
}

func (p *plan) prepare(isa *instructionSet, problem *backend.Problem, threads int) {
	*p = plan{Problem: *problem, isa: isa, wide: formatOf(problem.FinishType()), parts: 1}
	if p.D.Type.IsComplex() {
		p.parts = 2
	}
	p.c, p.d, p.bias, p.aux = viewOf(&p.C), viewOf(&p.D), viewOf(&p.Bias), viewOf(&p.Aux)
	p.left, p.right = p.factor(backend.RoleA), p.factor(backend.RoleB)
	if p.Kind == backend.Matmul {
		p.kernel = isa.kernels[slices.IndexFunc(isa.kernels, p.suits)]
		p.bare = p.parts == 1 && p.Epilogue == abi.EpilogueNone && p.Fill == abi.FillFull && !p.PointerMode.AlphaIsVector() &&
			!p.AmaxD && p.D.Scale == backend.ScaleNone && p.OutScale == backend.ScaleNone &&
			p.A.Scale != backend.ScaleOuter && p.B.Scale != backend.ScaleOuter && (p.kernel.sum == p.wide || p.kernel.sum == p.d.format)
	}
	p.hasScales = p.A.Scale != backend.ScaleNone || p.B.Scale != backend.ScaleNone || p.C.Scale != backend.ScaleNone
	p.coefficientsVary = p.hasScales || p.AlphaPerBatch || p.BetaPerBatch || p.AlphaStride != 0
	p.threads = threads
	if !p.Grouped() {
		p.cut()
		p.layOut()
	}
}

func (p *plan) factor(role backend.Role) factor {
	f := factor{view: viewOf(p.Matrix(role)), role: role, matrix: p.Matrix(role), scales: p.Scales(role)}
	if role == backend.RoleB {
		f.view = f.transposed()
	}
	return f
}

func (p *plan) suits(k *kernel) bool {
	sum := formatOf(p.Compute.Accumulator())
	if sum == f16 {
		sum = f32
	}
	return k.sum == sum && (k.suits == nil || k.suits(&p.Problem))
}

// Route names the instruction set, and the kernel's packed format and tile.
func (p *plan) Route(*backend.Args) string {
	switch {
	case p.kernel == nil:
		return fmt.Sprintf("%s %v transform", p.isa.name, p.wide)
	case p.skinny:
		return fmt.Sprintf("%s %v skinny", p.isa.name, p.kernel.packed)
	default:
		return fmt.Sprintf("%s %v %dx%d", p.isa.name, p.kernel.packed, p.kernel.rows, p.kernel.cols)
	}
}

// Run takes all the scratch memory that it cannot do without before it writes anything.
func (p *plan) Run(args *backend.Args) error {
	w, err := hireWorker()
	if err != nil {
		return err
	}
	defer w.dismiss()
	return guarded(func() error {
		if p.Grouped() {
			return w.runGroups(p, args)
		}
		err := w.run(p, args)
		if err == nil && p.AmaxD {
			w.call.amaxD.write(args.AmaxD)
		}
		if err == nil && p.AmaxAux {
			w.call.amaxAux.write(args.AmaxAux)
		}
		return err
	})
}

// A call is one run of a plan, which its workers share.
type call struct {
	plan           *plan
	args           *backend.Args
	scratch        backend.Addr // the leader's
	keptArgs       backend.Args // the caller's are written anew for every call
	amaxD, amaxAux sharedMax
}

// run computes a problem that is not grouped, and leaves its amax values in w.call.
func (w *worker) run(p *plan, args *backend.Args) error {
	c := &w.call
	if p.threads > 1 { // see team.divide
		if c.keptArgs != *args {
			c.keptArgs = *args
		}
		args = &c.keptArgs
	}
	if c.plan != p || c.args != args {
		c.plan, c.args = p, args
	}
	clear(c.shelfIndex())
	w.blocksShelved = 0
	if p.AmaxD || p.AmaxAux {
		c.amaxD.Store(0)
		c.amaxAux.Store(0)
	}
	if err := w.lead(c, int(p.Batch)*p.tasks, p.effort); err != nil || !p.sharesDepth() {
		return err
	}
	return w.totalParts(c)
}

func (c *call) join(w *worker) { w.attach(c) }

// do runs tasks. Those of one batch are its tiles, and then its sums over depth.
func (c *call) do(w *worker, first, end int) error {
	p := c.plan
	if p.bunch > 0 {
		w.runTiny(first, end)
		return nil
	}
	batch, task := 0, first
	if first >= p.tasks {
		batch, task = first/p.tasks, first%p.tasks
	}
	for index := first; index < end; index++ {
		if task == p.tasks {
			batch, task = batch+1, 0
		}
		w.batch, w.nextTile = batch, tile{}
		switch {
		case task >= p.tiles:
			w.sumDepth(task - p.tiles)
		case p.Epilogue.SumsD():
			w.sumRows(task)
		default:
			if k := p.kernel; k != nil && k.hasGait() && index+1 < w.shareEnd {
				w.nextTile = p.tileAfter(batch, task)
			}
			w.runTile(p.tile(batch, task))
		}
		task++
	}
	return nil
}
