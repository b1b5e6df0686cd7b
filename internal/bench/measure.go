package bench

import (
	"cmp"
	"slices"
	"time"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/internal/watch"
)

const (
	rounds = 5
	// warmUpCalls lets a backend load its kernels and settle on a route, unless the calls are long.
	warmUpCalls = 16
	// checkBudget is in multiplications. It buys about 1,000 elements at k = 4096.
	checkBudget = 1 << 22
)

// An entrant is a contestant at work on one problem.
type entrant struct {
	*Contestant
	problem *backend.Problem
	args    *backend.Args
	run     func() error
	route   func() string
	repeats int // calls in a round
	times   []time.Duration
	err     error
}

// Measure checks and times a problem on each contestant. They take turns, so that a change in the machine's
// speed falls on all alike. Each is timed for about the budget, or for its place's usual one when that is 0.
func Measure(p backend.Problem, contestants []*Contestant, budget time.Duration) []Result {
	loaded := map[*place]error{}
	entrants := make([]*entrant, len(contestants))
	for i, c := range contestants {
		if _, done := loaded[c.place]; !done {
			loaded[c.place] = c.place.load(&p)
		}
		e := &entrant{Contestant: c, problem: &p, args: &c.place.args, err: loaded[c.place]}
		e.attempt(func() error { return e.warmUp(cmp.Or(budget, c.place.budget) / rounds) })
		entrants[i] = e
	}
	for round := range rounds {
		for i := range entrants {
			e := entrants[(i+round)%len(entrants)]
			e.attempt(e.timeRound)
		}
	}
	results := make([]Result, len(entrants))
	for i, e := range entrants {
		results[i] = e.result()
	}
	return results
}

func (e *entrant) attempt(step func() error) {
	if e.err == nil {
		e.err = step()
	}
}

// warmUp also finds how many calls fill a round.
func (e *entrant) warmUp(round time.Duration) (err error) {
	if e.run, e.route, err = e.prepare(e.problem, e.args); err != nil {
		return err
	}
	if _, err = e.place.time(e.run, 1); err != nil {
		return err
	}
	for calls := 1; ; calls *= 2 {
		each, err := e.place.time(e.run, calls)
		if spent := each * time.Duration(calls); err != nil || spent >= round || spent >= round/8 && 2*calls >= warmUpCalls {
			e.repeats = int(round/max(each, 1)) + 1
			return err
		}
	}
}

func (e *entrant) timeRound() error {
	each, err := e.place.time(e.run, e.repeats)
	e.times = append(e.times, each)
	return err
}

// result checks one more call, last, so that the route which was timed is the one that is judged.
func (e *entrant) result() Result {
	r := Result{Problem: e.problem.String(), Backend: e.Name}
	var observed *reference.Call
	e.attempt(func() (err error) {
		r.Route = e.route()
		observed, err = reference.Observe(*e.problem, e.args, e.place.mirrors(), reference.Options{Tolerance: watch.Tolerance(e.kind), Budget: checkBudget})
		return err
	})
	e.attempt(func() error { return e.place.runAfresh(e.run) })
	if e.err != nil {
		r.Status, r.Reason = Failed, e.err.Error()
		if abi.StatusOf(e.err) == abi.NotSupported {
			r.Status = Refused
		}
		return r
	}
	if err := observed.Verify(); err != nil {
		r.Status, r.Reason = Wrong, err.Error()
		return r
	}
	slices.Sort(e.times)
	r.Status, r.Seconds = OK, max(e.times[rounds/2], 1).Seconds()
	r.GFLOPS = operations(e.problem) / r.Seconds / 1e9
	return r
}
