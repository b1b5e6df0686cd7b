package route

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend/gpu"
)

// A choice is the best candidate for a key. It is the call's backend.Report.
type choice struct {
	*Candidate // nil when every route has declined
	routes     List
	index      int
	// peerSeconds is the time of NVIDIA's own choice, or 0 if it has none.
	peerSeconds   float64
	peerIsAligned bool
	avoided       string
	reasons       []error // by route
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
		if c = p.askQuickly(key); c == nil {
			c = p.ask(&Request{Key: *key})
		}
		if c.failure == nil {
			p.choices.Put(key, c)
		}
	}
	return c
}

// askQuickly returns a route of ours that beats even the best kernel that NVIDIA's heuristic could pick, or nil.
// For a small product, asking that heuristic would take longer than the product.
func (p *Plan) askQuickly(key *gpu.Key) *choice {
	if p.vendor == nil || key.Failed != 0 || key.Algo != (abi.Algo{}) || !p.contested(key) {
		return nil
	}
	seconds := leastVendorSeconds(&p.problem, key)
	if seconds >= leastStagedSeconds {
		return nil
	}
	bound := &Candidate{Seconds: seconds, PeerSeconds: seconds}
	if c := p.ask(&Request{Key: *key, Best: bound}); c.Candidate != bound {
		return c
	}
	return nil
}

// ask weighs the routes. If the request already has a candidate to beat, that stands for the direct route.
func (p *Plan) ask(r *Request) *choice {
	r.Problem, r.Vendor, r.plan = &p.problem, p.vendor, p
	c := &choice{routes: p.routes, reasons: make([]error, len(p.routes))}
	if r.Best != nil {
		c.peerSeconds, r.bounded = r.Best.PeerSeconds, true
	}
	for i := range p.routes {
		if c.reasons[i] = p.bar(i, r, c); c.reasons[i] != nil {
			continue
		}
		candidate, err := p.routes[i].Propose(r)
		if c.reasons[i] = cmp.Or(err, error(errSlower)); err != nil {
			if !gpu.IsDecline(err) {
				c.failure = err
			}
			continue
		}
		c.peerSeconds, c.peerIsAligned = max(c.peerSeconds, candidate.PeerSeconds), c.peerIsAligned || candidate.Aligned
		if r.Best == nil || candidate.Binding || candidate.Seconds < r.Best.Seconds {
			r.Best, c.index = candidate, i
		}
	}
	c.Candidate, c.avoided = r.Best, r.Avoided
	return c
}

// bar says why a route is not to be asked.
func (p *Plan) bar(index int, r *Request, c *choice) error {
	switch route := &p.routes[index]; {
	case p.features&^route.Supports != 0:
		return unsupported(p.features &^ route.Supports)
	case r.Key.Failed&(1<<index) != 0:
		return errFailed
	case r.bounded && route.UsesVendor:
		return errSlower
	case r.Best != nil && r.Best.Binding:
		return errNotReached
	case c.peerSeconds > 0 && (route.Contests == nil || c.peerIsAligned && !route.BeatsAligned || !route.Contests(r.Problem, &r.Key)):
		return errNoContest
	}
	return nil
}

func (c *choice) isDirect() bool { return c.PeerSeconds > 0 }

func (c *choice) needsPool(key *gpu.Key) bool {
	return c.Candidate != nil && uint64(c.Scratch) > key.Workspace
}

func (c *choice) Route() string {
	if c.Candidate == nil {
		return "none"
	}
	text := c.routes[c.index].Name
	if c.Steps != nil {
		text += ": " + c.Steps.String()
	}
	if c.avoided != "" {
		text += " (avoids NVIDIA's fault " + c.avoided + ")"
	}
	return text
}

func (c *choice) Declined() string {
	var reasons []string
	for i, reason := range c.reasons {
		if c.Candidate == nil || i != c.index {
			reasons = append(reasons, fmt.Sprintf("%s: %v", c.routes[i].Name, reason))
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
