package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/bench/libs"
)

// An entry is one contestant's way to run one problem.
type entry struct {
	*contestant
	turn
	samples samples
	seconds float64 // the best turn so far: noise only ever adds time
	out     bool    // unsupported or inexact
}

func (e *entry) String() string {
	return fmt.Sprintf("%s %s %v", e.Name, e.Method, e.Problem.A.Type)
}

// A row is our entry and the peers' entries that it is measured against.
type row struct {
	heat
	typeName string
	ours     *entry
	rivals   []*entry
}

// best returns the fastest exact rival that passes the test, or nil.
func (r *row) best(test func(*entry) bool) *entry {
	rivals := slices.DeleteFunc(slices.Clone(r.rivals), func(e *entry) bool { return e.out || !test(e) })
	if len(rivals) == 0 {
		return nil
	}
	return slices.MinFunc(rivals, func(a, b *entry) int { return cmp.Compare(a.seconds, b.seconds) })
}

func anyPeer(*entry) bool      { return true }
func inF32(e *entry) bool      { return e.Problem.A.Type == abi.F32 }
func byOpenBLAS(e *entry) bool { return e.Library == libs.OpenBLAS }

// ratio is our speed over that of the best rival that passes the test, or NaN when there is none.
func (r *row) ratio(test func(*entry) bool) float64 {
	if best := r.best(test); best != nil {
		return best.seconds / r.ours.seconds
	}
	return math.NaN()
}

// A track runs heats.
type track struct {
	operands *arena
	ours     *contestant
	peers    []*contestant
	rounds   int
	inexact  map[string]bool // peers' methods that gave a wrong answer

	entries []*entry // of the current heat
}

// A heat stops early once it has had this many rounds and this long for each round asked for.
const (
	fewestRounds = 3
	roundBudget  = 700 * time.Millisecond
)

func (t *track) race(h heat) ([]*row, error) {
	t.operands.reset()
	t.entries = nil
	var rows []*row
	for _, typeName := range h.types {
		r, err := t.enterRow(h, typeName)
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	start, rounds := time.Now(), t.rounds
	if h.shape == fusedShape { // a difference of a few per cent needs more turns to show
		rounds *= 4
	}
	for round := range rounds {
		if round >= fewestRounds && time.Since(start) > time.Duration(rounds)*roundBudget {
			break
		}
		for _, e := range t.entries {
			if e.out || round >= fewestRounds && !contends(e, rows) {
				continue
			}
			if err := t.run(e); err != nil {
				return nil, fmt.Errorf("%s, %v: %w", e.Name, e.Problem, err)
			}
		}
	}
	return rows, nil
}

// contends reports whether more turns for this entry could change a figure. A short product always
// could, because one unlucky placing of its threads spoils a whole turn.
func contends(e *entry, rows []*row) bool {
	return e.seconds < turnLength.Seconds() || byOpenBLAS(e) || slices.ContainsFunc(rows, func(r *row) bool {
		sameType := func(other *entry) bool { return other.Problem.A.Type == e.Problem.A.Type }
		return e == r.ours || slices.Contains(r.rivals, e) && e.seconds < 1.3*r.best(sameType).seconds &&
			(inF32(e) || e.seconds < 1.3*r.best(anyPeer).seconds)
	})
}

func (t *track) run(e *entry) error {
	e.samples.spoil()
	seconds, err := e.take(e.turn)
	if errors.Is(err, libs.ErrUnsupported) && e.contestant != t.ours {
		e.out = true
		return nil
	}
	if err != nil {
		return err
	}
	e.seconds = min(e.seconds, seconds)
	if err = e.samples.check(); err != nil && e.contestant != t.ours {
		e.out, t.inexact[e.String()] = true, true
		return nil
	}
	return err
}

// enterRow pits a problem against the peers' bare product in its own type, with D in that type or
// in f32, and against their f32 product unless the problem is in f64.
func (t *track) enterRow(h heat, typeName string) (*row, error) {
	p := h.problem(typeName)
	ours, err := t.enter(t.ours, p)
	if err != nil {
		return nil, err
	}
	r := &row{heat: h, typeName: typeName, ours: ours[0]}
	bare := p.A.Type.String() + " " + h.shape
	forms := []string{bare}
	if p.A.Type.Bits() == 16 {
		forms = append(forms, bare+" d=f32")
	}
	if p.A.Type != abi.F64 && p.A.Type != abi.F32 {
		forms = append(forms, "f32 "+h.shape)
	}
	for _, form := range forms {
		for _, peer := range t.peers {
			rivals, err := t.enter(peer, backend.MustParse(form))
			if err != nil {
				return nil, err
			}
			r.rivals = append(r.rivals, rivals...)
		}
	}
	return r, nil
}

// enter returns a contestant's entries for a problem, and makes those that the heat lacks.
func (t *track) enter(c *contestant, p backend.Problem) ([]*entry, error) {
	var entries []*entry
	for _, method := range c.Methods(&p) {
		at, err := t.operands.place(&p)
		if err != nil {
			return nil, err
		}
		e := &entry{contestant: c, turn: turn{p, method, at}, seconds: math.Inf(1)}
		if i := slices.IndexFunc(t.entries, func(old *entry) bool { return old.contestant == c && old.turn == e.turn }); i >= 0 {
			e = t.entries[i]
		} else {
			e.samples = takeSamples(&p, t.operands.resolve(at))
			t.entries = append(t.entries, e)
		}
		entries = append(entries, e)
	}
	return entries, nil
}
