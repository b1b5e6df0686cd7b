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
	peer *Candidate
	// Each route has made an offer, or has a reason.
	offers  [mostRoutes]*Candidate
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
		c = p.settle(key, p.askQuickly(key))
	}
	return c
}

// settle takes what askQuickly returned, and asks NVIDIA's library too unless a route of ours has won.
func (p *Plan) settle(key *gpu.Key, c *choice) *choice {
	if !c.isOurs() {
		c = p.ask(Request{Key: *key, earlier: c})
	}
	if c.failure == nil {
		p.choices.Put(key, c)
	}
	return c
}

// askQuickly weighs our routes against the time that NVIDIA's kernel is likely to take, since its heuristic takes longer
// than a small product. A long product must be clearly won. It returns nil where that time is no guide, as for a vector.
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
		return p.ask(Request{Key: *key, Best: likely})
	default:
		return nil
	}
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
		candidate, err := r.offerOf(i)
		if c.offers[i], c.reasons[i] = candidate, err; err != nil {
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
	c.Candidate, r.earlier = r.Best, nil
	return c
}

// offerOf spares a route a second search.
func (r *Request) offerOf(index int) (*Candidate, error) {
	if r.earlier != nil && r.earlier.offers[index] != nil {
		return r.earlier.offers[index], nil
	}
	return r.plan.routes[index].Propose(r)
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
			reasons = append(reasons, fmt.Sprintf("%s: %v", c.request.plan.routes[i].Name, cmp.Or(reason, error(errSlower))))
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
