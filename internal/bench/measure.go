package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

const (
	// usualRounds is also the fewest to which long products are cut, once they have had overtime times their budget.
	usualRounds, overtime = 5, 3
	// After trialRounds, a contestant drops the ways that take over outpaced times as long as its best.
	trialRounds, outpaced = 3, 1.5
	// warmUpCalls lets a backend load its kernels and settle on a route, unless the calls are long.
	warmUpCalls = 16
	// checkBudget is in multiplications. It buys about 1,000 elements at k = 4096.
	checkBudget = 1 << 22
	// checkedMatrices are sampled from a larger batch.
	checkedMatrices = 256
)

// Timing says how problems are timed. The zero value is the default of each.
type Timing struct {
	// Budget is about how long each way of each contestant is timed, in Rounds turns.
	Budget time.Duration
	Rounds int
	// Cold rotates the operands through more memory than the caches hold.
	Cold bool
	// Graph times a GPU's calls in a CUDA graph, which leaves out the host's time.
	Graph bool
	// Paired makes a ratio the median of those within each round, which a drift in the machine's speed cancels from.
	Paired bool
}

// A way is one method of one library, at work on one form of a problem.
type way struct {
	library
	contestant *Contestant
	form       backend.Problem
	method     string
	operands   *operands

	turnLength  time.Duration
	calls, laps int // in a lap, and in a turn
	times       []float64
	dropped     bool
	status      Status // "" until it is out of the race, or checked
	err         error
}

// Measure checks and times a problem on each contestant. They take turns, so that a change in the machine's
// speed falls on all alike.
func (t Timing) Measure(p backend.Problem, contestants []*Contestant) []Result {
	rounds := cmp.Or(t.Rounds, usualRounds)
	ways := make([][]*way, len(contestants))
	for i, c := range contestants {
		ways[i] = c.ways(&p)
	}
	all := slices.Concat(ways...)
	load(all, t)
	var allowed time.Duration
	for _, w := range all {
		defer w.forget()
		budget := cmp.Or(t.Budget, w.contestant.place.budget)
		w.turnLength, allowed = budget/time.Duration(rounds), allowed+overtime*budget
		w.attempt(w.warmUp)
	}
	for round, start := 0, time.Now(); round < rounds && (round < usualRounds || time.Since(start) < allowed); round++ {
		for i := range ways {
			if round == trialRounds {
				dropOutpaced(ways[i])
			}
		}
		for i := range all {
			w := all[(i+round)%len(all)]
			w.attempt(w.takeTurn)
		}
	}
	results := make([]Result, len(contestants))
	for i, c := range contestants {
		if results[i] = result(&p, ways[i]); c.Name == cardLimit {
			results[i] = limitOf(&p, c.place.context)
		}
		if results[i].Backend = c.Name; !t.Paired {
			results[i].turns = nil
		}
	}
	return results
}

func (c *Contestant) ways(p *backend.Problem) (ways []*way) {
	for _, l := range c.libraries {
		if l.peer == nil {
			ways = append(ways, &way{library: l, contestant: c, form: *p})
			continue
		}
		for _, form := range peerForms(p) {
			for _, method := range l.peer.Methods(&form) {
				ways = append(ways, &way{library: l, contestant: c, form: form, method: method})
			}
		}
	}
	return ways
}

// load gives the ways their operands. Those with the same form and place work on the same pages.
func load(ways []*way, t Timing) {
	forms := map[*place][]backend.Problem{}
	for _, w := range ways {
		forms[w.contestant.place] = append(forms[w.contestant.place], w.form)
	}
	for place, problems := range forms {
		loaded := place.load(problems, t)
		for _, w := range ways {
			if w.contestant.place == place {
				w.operands = loaded[w.form]
				w.attempt(func() error { return w.operands.err })
			}
		}
	}
}

func (w *way) racing() bool { return w.err == nil && !w.dropped }

func (w *way) attempt(step func() error) {
	if !w.racing() {
		return
	}
	if w.err = step(); abi.StatusOf(w.err) == abi.NotSupported {
		w.status = Refused
	} else if w.err != nil {
		w.status = Failed
	}
}

func (w *way) run(first, calls, laps int) (outcome, error) {
	return w.take(turn{job{w.operands.placement, w.method}, first, calls, laps})
}

// time returns the seconds of one call, and moves on past the copies that it used.
func (w *way) time(calls, laps int) (float64, error) {
	o := w.operands
	out, err := w.run(o.next, calls, laps)
	o.next = (o.next + calls*laps + 1) % o.Copies // a GPU makes one call more
	return out.Seconds, err
}

// warmUp also finds how many calls fill a lap, and how many laps a turn.
func (w *way) warmUp() error {
	if _, err := w.time(1, 1); err != nil {
		return err
	}
	turn, lap := w.turnLength.Seconds(), min(w.turnLength, w.contestant.place.lap).Seconds()
	for calls := 1; ; calls *= 2 {
		each, err := w.time(calls, 1)
		if err != nil {
			return err
		}
		if spent := each * float64(calls); spent >= turn || spent >= turn/8 && 2*calls >= warmUpCalls {
			w.calls = int(lap/each) + 1
			w.laps = max(int(turn/each)/w.calls, 1)
			return nil
		}
	}
}

func (w *way) takeTurn() error {
	each, err := w.time(w.calls, w.laps)
	w.times = append(w.times, each)
	return err
}

// check judges one more call, on the last copy of the operands.
func (w *way) check() {
	o, place := w.operands, w.contestant.place
	var observed *reference.Call
	w.attempt(func() (err error) {
		options := reference.Options{Tolerance: w.contestant.tolerance, Budget: checkBudget, Matrices: checkedMatrices}
		if observed, err = reference.Observe(w.form, &o.args[o.Copies-1], place.mirrors(), options); err != nil {
			return err
		}
		return place.runAfresh(o.lastOutputs, func() error {
			_, err := w.run(o.Copies-1, 1, 1)
			return err
		})
	})
	if w.err != nil {
		return
	}
	if w.status, w.err = OK, observed.Verify(); w.err != nil {
		w.status = Wrong
	}
}

// fastestRight checks the ways that are still racing, from the fastest on, until one is right.
func fastestRight(ways []*way, seconds func([]float64) float64) *way {
	racing := slices.DeleteFunc(slices.Clone(ways), func(w *way) bool { return !w.racing() })
	slices.SortFunc(racing, func(a, b *way) int { return cmp.Compare(seconds(a.times), seconds(b.times)) })
	for _, w := range racing {
		if w.check(); w.err == nil {
			return w
		}
	}
	return nil
}

func dropOutpaced(ways []*way) {
	if len(ways) < 2 {
		return
	}
	if best := fastestRight(ways, slices.Min); best != nil {
		for _, w := range ways {
			w.dropped = w.racing() && slices.Min(w.times) > outpaced*slices.Min(best.times)
		}
	}
}

// result is that of a contestant's fastest way. It is checked last, so that the route which was timed is the one
// that is judged. A way that failed spoils the result, since it might have been the fastest.
func result(p *backend.Problem, ways []*way) Result {
	r := Result{Problem: p.String(), Status: Refused, Reason: "no peer here has this operation"}
	best := fastestRight(ways, median)
	var inexact []string
	for _, status := range []Status{Refused, Wrong, Failed} {
		for _, w := range ways {
			if w.status != status {
				continue
			}
			r.Status, r.Reason, r.Route = status, w.err.Error(), w.route()
			if status == Wrong {
				inexact = append(inexact, r.Route)
			}
		}
	}
	if best == nil || r.Status == Failed {
		return r
	}
	r.Status, r.Reason, r.Route = OK, "", best.route()
	if len(inexact) > 0 {
		r.Reason = "left out as inexact: " + strings.Join(inexact, ", ")
	}
	r.Seconds, r.turns = median(best.times), best.times
	r.GFLOPS = operations(p) / r.Seconds / 1e9
	return r
}

// route is a peer's routine and types, or what one of the others says that it ran.
func (w *way) route() string {
	switch in := w.form.A.Type; {
	case w.peer != nil && in.Bits() == 16 && w.form.D.Type != in:
		return fmt.Sprintf("%s %s %v into %v", w.peer.Name, w.method, in, w.form.D.Type)
	case w.peer != nil:
		return fmt.Sprintf("%s %s %v", w.peer.Name, w.method, in)
	case w.status == OK || w.status == Wrong:
		out, _ := w.run(0, 0, 0) // the result stands without a route
		return out.Route
	default:
		return ""
	}
}
