package route

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A Plan is one problem on a list of routes. It is a backend.Plan and a backend.Tunable.
type Plan struct {
	driver    *driver.Driver
	routes    List
	problem   backend.Problem
	features  Features
	vendor    Vendor
	vendorFor func(*backend.Problem) Vendor
	choices   gpu.Memo[gpu.Key, *choice]
}

// NewPlan accepts every valid problem. If a route uses NVIDIA's library, vendorFor must give it the plan's problem.
func (l List) NewPlan(libcuda *driver.Driver, problem backend.Problem, vendorFor func(*backend.Problem) Vendor) *Plan {
	p := &Plan{driver: libcuda, routes: l, problem: problem, features: FeaturesOf(&problem), vendorFor: vendorFor}
	if vendorFor != nil {
		p.vendor = vendorFor(&p.problem)
	}
	return p
}

// with runs use in the thread's context, on the call's key.
func (p *Plan) with(args *backend.Args, use func(key gpu.Key) error) error {
	if (args.AmaxD|args.AmaxAux)%4 != 0 {
		return abi.InvalidValue.Errorf("an amax pointer is not aligned to its 4 bytes")
	}
	context, err := p.driver.Enter(args.D.Data)
	if err != nil {
		return err
	}
	defer context.Leave()
	return use(gpu.KeyOf(context, &p.problem, args))
}

func (p *Plan) pick(key *gpu.Key, stream backend.Addr) *choice {
	return p.forStream(p.choose(key), key, stream)
}

// forStream takes the pool out of the key in a graph capture, which would turn its memory into allocation nodes. A graph
// with those cannot be cloned or nested, and needs free memory whenever it is launched.
func (p *Plan) forStream(c *choice, key *gpu.Key, stream backend.Addr) *choice {
	if c.needsPool(key) && key.Capturing(stream) {
		key.Pool = 0
		c = p.choose(key)
	}
	return c
}

// Run tries the best candidate, and then the best of the rest, for as long as the inputs are intact.
func (p *Plan) Run(args *backend.Args) error {
	return p.with(args, func(key gpu.Key) error {
		var first fallback
		for {
			c := p.pick(&key, args.Stream)
			if args.Report = c; c.Candidate == nil {
				return cmp.Or(first.cause, c.failure, abi.NotSupported.Errorf("no route can run the call: %s", c.Declined()))
			}
			if first.cause != nil {
				args.Report = fallback{c, first.from, first.cause}
			}
			wrote, err := launch(c, &key, args)
			if err == nil {
				return nil
			}
			if wrote && overwritesInput(&p.problem, &key, args) {
				return fmt.Errorf("%w; D is an input too, and may have changed, so no other route was tried", err)
			}
			if first.cause == nil {
				first = fallback{from: p.routes[c.index].Name, cause: err}
			}
			switch _, short := errors.AsType[driver.NoScratchError](err); {
			case !short:
				key.Failed |= 1 << c.index
			case key.Pool == key.ScratchLimit():
				key.Pool /= 16
			default:
				key.Pool = 0
			}
		}
	})
}

func launch(c *choice, key *gpu.Key, args *backend.Args) (wrote bool, err error) {
	q := key.NewQueue(args.Stream)
	defer q.Close()
	if c.needsPool(key) {
		err = key.WithScratch(c.Scratch, args.Stream, func(scratch backend.Addr) error {
			c.Launch(q, withWorkspace(args, scratch, c.Scratch))
			return q.Flush()
		})
	} else {
		c.Launch(q, args)
		err = q.Flush()
	}
	return q.Wrote(), err
}

func withWorkspace(args *backend.Args, workspace backend.Addr, bytes int64) *backend.Args {
	lent := *args
	lent.Workspace, lent.WorkspaceSize = workspace, uint64(bytes)
	return &lent
}

// overwritesInput must assume that two arrays of pointers lead to the same matrices.
func overwritesInput(p *backend.Problem, key *gpu.Key, args *backend.Args) bool {
	same := func(input backend.Addr) bool { return input == args.D.Data || p.D.Batch != abi.BatchStrided }
	return key.ReadsC && same(args.C.Data) || p.Kind == backend.Transform && same(args.A.Data)
}

// Route says what Run has done with these arguments or, until then, what it would try first.
func (p *Plan) Route(args *backend.Args) string {
	report := args.Report
	if report == nil {
		if err := p.with(args, func(key gpu.Key) error {
			report = p.pick(&key, args.Stream)
			return nil
		}); err != nil {
			return "none"
		}
	}
	return report.Route()
}

// Load chooses the route and compiles its kernels, so that the time of the next Run is the product's alone.
func (p *Plan) Load(args *backend.Args) {
	_ = p.with(args, func(key gpu.Key) error { // Run reports what fails
		c := p.pick(&key, args.Stream)
		if c.Candidate == nil {
			return nil
		}
		return key.Load(withWorkspace(args, gpu.ScratchAlignment, c.Scratch), c.Launch)
	})
}

// Record returns the launches of a call that needs nothing else of the core, or nil. It says whether they
// overwrite an input. The record's workspace is that of args as KeyOf leaves it.
func (p *Plan) Record(args *backend.Args) (record *driver.Record, inPlace bool) {
	_ = p.with(args, func(key gpu.Key) error { // Run reports what fails
		if c := p.choose(&key); c.Candidate != nil && c.failure == nil && !c.needsPool(&key) {
			record, inPlace = key.Record(args, c.Launch), overwritesInput(&p.problem, &key, args)
		}
		return nil
	})
	return record, inPlace
}
