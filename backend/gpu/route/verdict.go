package route

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// Verdict judges a call that was meant for NVIDIA's libcublas.
func (p *Plan) Verdict(args *backend.Args) (verdict backend.Verdict) {
	_ = p.with(args, func(key gpu.Key) error { // NVIDIA's library reports what fails
		verdict = p.judge(&key, args)
		return nil
	})
	return verdict
}

func (p *Plan) judge(key *gpu.Key, args *backend.Args) backend.Verdict {
	if p.vendor == nil {
		return backend.Take
	}
	c, known := p.choices.Get(key)
	if !known {
		if c = p.askQuickly(key); c.isOurs() {
			p.settle(key, c)
		}
	}
	if c.isOurs() && c.request.bounded && !c.needsPool(key) {
		return backend.Take
	}
	wrong, atRisk, err := p.vendor.WouldBeWrong(key)
	switch {
	// What libcublas picks cannot be seen. To run the algo that has just been checked gives the same bits if that
	// is the one, and spares a second heuristic.
	case wrong, atRisk && !args.DefaultWorkspace:
		return backend.Take
	case err != nil:
		return backend.Leave
	case !p.contested(key):
		return backend.LeaveAlways
	}
	switch {
	case p.features&PointerArrays != 0: // cuBLASLt's heuristic does not speak for libcublas here
		c = p.ask(Request{Key: *key, Best: likelyVendor(&p.problem, key)})
	case known || c.isOurs():
		c = p.forStream(c, key, args.Stream)
	case c == nil || mayBeMuchSlower(&p.problem, key, c.peer):
		c = p.forStream(p.settle(key, c), key, args.Stream)
	}
	switch {
	case c.failure != nil:
		return backend.Leave
	case c.isOurs() && c.peer != nil && c.Seconds < c.peer.PeerSeconds:
		return backend.Take
	case key.Pool == 0 || key.IsGreen():
		return backend.Leave
	default:
		return backend.LeaveAlways
	}
}
