// Package blaslt multiplies matrices on whatever hardware is there. Matmul is the short way, for
// Go slices. A Library runs any backend.Problem on host or device memory, and is what the C ABI calls.
package blaslt

import (
	"cmp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
	"github.com/blaslt/blaslt/descriptors"
)

// A Library validates problems, chooses their backend and caches their plans. It is safe for
// concurrent use.
type Library struct {
	settings  Settings
	cpu       backend.Backend
	device    lazy[backend.Backend]
	observers []Observer
	guard     func(*backend.Problem, *backend.Args) error
	planCache
}

// New returns a library, or says what a forced backend lacks.
func New(settings Settings) (*Library, error) {
	settings.Backend, settings.Release = cmp.Or(settings.Backend, "auto"), cmp.Or(settings.Release, abi.Latest)
	host, err := cpu.New(cpu.Options{ISA: settings.ISA, Threads: settings.Threads, Disable: settings.DisabledInstructions})
	if err != nil {
		return nil, err
	}
	l := &Library{settings: settings, cpu: host}
	l.cache, _ = lru.New[backend.Problem, *entry](DefaultCacheCapacity) // only a size under 1 fails
	if settings.Backend != "auto" && settings.Backend != "cpu" {
		if _, err := l.GPU(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// A Call is a valid problem and its arguments, with the plan that will run them.
type Call struct {
	Problem *backend.Problem
	Args    *backend.Args
	Plan    backend.Plan
	Backend string
	// OnDevice says that some operand is in the GPU driver's memory and follows Args.Stream's order.
	OnDevice bool

	// waits says that the caller may read the result as soon as the call returns.
	waits bool
}

// Load compiles the kernels that the call will launch, so that its time is the product's alone.
func (c Call) Load() {
	if plan, onGPU := c.Plan.(*route.Plan); onGPU {
		plan.Load(c.Args)
	}
}

// Route names the backend and says how it has treated the call or, until then, how it would, as in "cuda direct".
func (c Call) Route() string { return strings.TrimSpace(c.Backend + " " + c.Plan.Route(c.Args)) }

// An Observer wraps each call, and must invoke run once. It may not keep the Call's pointers.
type Observer func(call Call, run func() error) error

// Observe adds an observer around those added before. Call it before the library is shared.
func (l *Library) Observe(observer Observer) { l.observers = append(l.observers, observer) }

// Observed reports whether there is an observer.
func (l *Library) Observed() bool { return len(l.observers) > 0 }

// Guard sets a last check of each call's arguments, whose error refuses the call. Call it before the library is shared.
func (l *Library) Guard(check func(*backend.Problem, *backend.Args) error) { l.guard = check }

// Prepare checks a call and chooses its plan, without running it.
func (l *Library) Prepare(p *backend.Problem, args *backend.Args) (call Call, err error) {
	e, err := l.entry(p)
	if err == nil {
		err = p.CheckArgs(args)
	}
	if err == nil && l.guard != nil {
		err = l.guard(p, args)
	}
	if err != nil {
		return Call{}, err
	}
	if args.Report = nil; args.Algo.IsOwn() {
		own, _ := descriptors.ReadAlgo(&args.Algo)
		own.Restrict(args)
	}
	call.Problem, call.Args = p, args
	err = l.choose(e, &call)
	return call, err
}

// Offer judges a call that was meant for NVIDIA's libcublas, and returns it prepared. It leaves that library
// the calls that it would refuse. A forced backend takes all the others.
func (l *Library) Offer(p *backend.Problem, args *backend.Args) (Call, backend.Verdict) {
	call, err := l.Prepare(p, args)
	plan, onGPU := call.Plan.(*route.Plan)
	switch {
	case err != nil:
		return call, backend.Leave
	case l.settings.Backend == "cpu":
		return call, backend.Take
	case !onGPU || call.Backend == "ptx" && l.settings.Backend == "auto":
		return call, backend.Leave
	}
	return call, plan.Verdict(args)
}

// Run computes a matmul or a transform. On a GPU it returns once the work is queued on args.Stream.
func (l *Library) Run(p *backend.Problem, args *backend.Args) error {
	call, err := l.Prepare(p, args)
	if err != nil {
		return err
	}
	return l.Execute(call)
}

// Execute runs a call from Prepare.
func (l *Library) Execute(call Call) error {
	const notEmulated = -1 // NVIDIA's kernels overwrite it if they do emulate
	if count := call.Args.MantissaBits; count != 0 && !call.OnDevice {
		*backend.At[int32](count) = notEmulated
	} else if count != 0 {
		libcuda, _ := driver.Open() // it found the operands
		if err := libcuda.Store(count, notEmulated, call.Args.Stream); err != nil {
			return err
		}
	}
	err := observed(call, l.observers)
	if err == nil && call.waits {
		libcuda, _ := driver.Open() // it found the operands
		err = libcuda.Wait(call.Args.Stream)
	}
	return err
}

func observed(call Call, observers []Observer) error {
	if len(observers) == 0 {
		return call.Plan.Run(call.Args)
	}
	last := len(observers) - 1
	return observers[last](call, func() error { return observed(call, observers[:last]) })
}
