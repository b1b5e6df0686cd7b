// Package cuda is the GPU backend around NVIDIA's libcublasLt. A call goes to it directly where it
// is good, and through the staged pipeline where it refuses or is slow.
package cuda

import (
	"errors"
	"sync"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// Backend runs problems in device memory.
type Backend struct {
	Vendor *Vendor
	driver *gpu.Driver
	// stages weighs the two routes of a call that NVIDIA's library accepts.
	stages func(p *plan, s *staged.Situation, algo abi.Algo) bool
}

// New returns the backend.
func New(driver *gpu.Driver, vendor *Vendor) *Backend { return &Backend{vendor, driver, stagingWins} }

// Name is "cuda".
func (*Backend) Name() string { return "cuda" }

// Plan accepts every valid problem.
func (b *Backend) Plan(problem backend.Problem) (backend.Plan, error) {
	p := &plan{backend: b, problem: problem}
	p.planner = sync.OnceValue(func() *staged.Planner { return staged.NewPlanner(&p.problem, multiplier{b.Vendor}) })
	if trusted(&p.problem) {
		p.direct = newDirect(b.Vendor, &p.problem)
	}
	return p, nil
}

type plan struct {
	backend *Backend
	problem backend.Problem
	direct  *direct // nil when NVIDIA's library is not to be asked
	planner func() *staged.Planner
	choices gpu.Memo[proposal, choice]
}

// A proposal is a call's situation, with the caller's algo.
type proposal struct {
	staged.Situation
	algo abi.Algo
}

// A choice lists the routes to try, in this order. The fused kernel comes last.
type choice struct {
	staged, direct bool
	algo           abi.Algo
}

func (p *plan) choose(s staged.Situation, proposed abi.Algo) choice {
	return p.choices.Get(proposal{s, proposed}, func() (c choice) {
		switch {
		case p.direct == nil || s.LooseScalars || !trustedWith(&p.problem, &s):
		case p.problem.Kind == backend.Transform:
			return choice{direct: true}
		case p.direct.suits(&s, proposed):
			c.algo, c.direct = proposed, true
		default:
			c.algo, c.direct = p.direct.bestAlgo(&s, reduceAnyhow)
		}
		if c.direct {
			c.staged = p.backend.stages(p, &s, c.algo)
		} else {
			c.staged = !fusedWins(&p.problem) && p.planner().Route(s) != nil
		}
		return c
	})
}

func (p *plan) Run(args *backend.Args) error {
	context, err := p.backend.driver.Enter(args.D.Data)
	if err != nil {
		return err
	}
	defer context.Leave()
	s := staged.Situate(context, &p.problem, args)
	c := p.choose(s, args.Algo)
	if c.staged {
		if err = p.planner().Run(s, *args); !p.mayRetry(err, &s, args) {
			return err
		}
	}
	if c.direct {
		if err = p.direct.run(context, args, c.algo); !p.mayRetry(err, &s, args) {
			return err
		}
	}
	if c.direct && !c.staged {
		if err = p.planner().Run(s, *args); !p.mayRetry(err, &s, args) {
			return err
		}
	}
	return kernels.Fused(context, &p.problem, args)
}

// mayRetry reports whether another route can still give the right result. One of NVIDIA's launches
// may fail after another has written D, which matters only if D is an input too.
func (p *plan) mayRetry(err error, s *staged.Situation, args *backend.Args) bool {
	if _, fromVendor := errors.AsType[vendorError](err); fromVendor {
		overwritesInput := s.ReadsC && args.C.Data == args.D.Data || args.A.Data == args.D.Data
		return !overwritesInput || abi.StatusOf(err) == abi.NotSupported || abi.StatusOf(err) == abi.InvalidValue
	}
	return errors.Is(err, staged.ErrNoRoute)
}

func (p *plan) Route(args *backend.Args) string {
	context, err := p.backend.driver.Enter(args.D.Data)
	if err != nil {
		return err.Error()
	}
	defer context.Leave()
	s := staged.Situate(context, &p.problem, args)
	switch c := p.choose(s, args.Algo); {
	case c.staged:
		return "staged: " + p.planner().Route(s).String()
	case c.direct:
		return "direct"
	default:
		return "fused"
	}
}

// Heuristic gives NVIDIA's answer, so that a program picks the kernels that it would without blaslt.
func (p *plan) Heuristic(args *backend.Args, preference *backend.Preference, results []abi.HeuristicResult) int {
	if p.direct == nil {
		return 0
	}
	context, err := p.backend.driver.Enter(0)
	if err != nil {
		return 0
	}
	defer context.Leave()
	q := question{context: context, preference: *preference, count: len(results), alignBias: staged.AlignmentOf(args.Bias.Data), alignAux: staged.AlignmentOf(args.Aux.Data)}
	if preference.Search == abi.SearchByAlgoID {
		if q.within = results[0].Algo; q.within.IsOwn() {
			return 0
		}
	}
	return copy(results, p.direct.heuristic(q))
}

func (p *plan) Check(args *backend.Args) (abi.HeuristicResult, bool) {
	if p.direct == nil {
		return abi.HeuristicResult{}, false
	}
	context, err := p.backend.driver.Enter(0)
	if err != nil {
		return abi.HeuristicResult{}, false
	}
	defer context.Leave()
	return p.direct.check(context, args.Algo, staged.AlignmentOf(args.Bias.Data), staged.AlignmentOf(args.Aux.Data))
}
