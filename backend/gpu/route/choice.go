package route

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend/gpu"
)

// A choice is the best candidate for a request. It is the call's backend.Report.
type choice struct {
	*Candidate // nil when every route has declined
	request    Request
	index      int
	// peer is the direct route's offer, or what stands for it, or nil.
	peer    *Candidate
	reasons [mostRoutes]error
	// failure is that of a route which may have an offer next time.
	failure error
}

const (
	errFailed     = gpu.Decline("it has failed")
	errNoContest  = gpu.Decline("NVIDIA's kernel is as fast")
	errNotReached = gpu.Decline("an earlier route is binding")
	errSlower     = gpu.Decline("it is predicted to be slower")
)

// choose remembers each choice that no passing failure has shaped.
func (p *Plan) choose(key *gpu.Key) *choice {
	c, known := p.choices.Get(key)
	if !known {
		if c = p.askQuickly(key); !c.isOurs() {
			c = p.ask(Request{Key: *key})
		}
		p.remember(key, c)
	}
	return c
}

func (p *Plan) remember(key *gpu.Key, c *choice) {
	if c.failure == nil {
		p.choices.Put(key, c)
	}
}

// askQuickly weighs our routes against the time that NVIDIA's kernel is likely to take, since its heuristic takes longer
// than a small product. It returns nil if a long product is not clearly won, and for a vector, whose time is hard to foresee.
func (p *Plan) askQuickly(key *gpu.Key) *choice {
	if p.vendor == nil || key.Failed != 0 || key.Algo != (abi.Algo{}) || min(p.problem.M(), p.problem.N()) == 1 || !p.contested(key) {
		return nil
	}
	const leastShare = 0.6 // NVIDIA's kernel takes less than this of the likely time in one case of twenty
	switch likely := likelyVendor(&p.problem, key); {
	case likely.Seconds < leastStagedSeconds:
		return p.ask(Request{Key: *key, Best: likely})
	case !IsSlowForNVIDIA(&p.problem, key): // or staging around NVIDIA's GEMM may be best
		likely.Seconds *= leastShare
		if c := p.ask(Request{Key: *key, Best: likely}); c.isOurs() {
			return c
		}
	}
	return nil
}

// ask weighs the routes. If the request already has a candidate to beat, that stands for the direct route.
func (p *Plan) ask(request Request) *choice {
	c := &choice{request: request, peer: request.Best}
	r := &c.request
	r.Problem, r.Vendor, r.plan, r.bounded = &p.problem, p.vendor, p, r.Best != nil
	for i := range p.routes {
		if c.reasons[i] = c.bar(i); c.reasons[i] != nil {
			continue
		}
		candidate, err := p.routes[i].Propose(r)
		if c.reasons[i] = cmp.Or(err, error(errSlower)); err != nil {
			if !gpu.IsDecline(err) {
				c.failure = err
			}
			continue
		}
		if candidate.PeerSeconds > 0 {
			c.peer = candidate
		}
		if r.Best == nil || candidate.Binding || candidate.Seconds < r.Best.Seconds {
			r.Best, c.index = candidate, i
		}
	}
	c.Candidate = r.Best
	return c
}

// bar says why a route is not to be asked.
func (c *choice) bar(index int) error {
	r := &c.request
	switch route, features := &r.plan.routes[index], r.plan.features; {
	case features&^route.Supports != 0:
		return unsupported(features &^ route.Supports)
	case r.Key.Failed&(1<<index) != 0:
		return errFailed
	case r.bounded && route.UsesVendor:
		return errSlower
	case r.Best != nil && r.Best.Binding:
		return errNotReached
	case c.peer != nil && (route.Contests == nil || c.peer.Aligned && !route.BeatsAligned || !route.Contests(r.Problem, &r.Key)):
		return errNoContest
	}
	return nil
}

// isOurs reports whether there is a choice, and a route of ours has won it.
func (c *choice) isOurs() bool { return c != nil && c.Candidate != nil && !c.isDirect() }

func (c *choice) isDirect() bool { return c.PeerSeconds > 0 }

func (c *choice) needsPool(key *gpu.Key) bool {
	return c.Candidate != nil && uint64(c.Scratch) > key.Workspace
}

func (c *choice) Route() string {
	if c.Candidate == nil {
		return "none"
	}
	text := c.request.plan.routes[c.index].Name
	if c.Steps != nil {
		text += ": " + c.Steps.String()
	}
	if c.request.Avoided != "" {
		text += " (avoids NVIDIA's fault " + c.request.Avoided + ")"
	}
	return text
}

func (c *choice) Declined() string {
	var reasons []string
	for i, reason := range c.reasons[:len(c.request.plan.routes)] {
		if c.Candidate == nil || i != c.index {
			reasons = append(reasons, fmt.Sprintf("%s: %v", c.request.plan.routes[i].Name, reason))
		}
	}
	return strings.Join(reasons, "; ")
}

// A fallback reports a choice that ran because another failed.
type fallback struct {
	*choice
	from  string
	cause error
}

func (f fallback) Route() string {
	return fmt.Sprintf("%s (after %s failed: %v)", f.choice.Route(), f.from, f.cause)
}
