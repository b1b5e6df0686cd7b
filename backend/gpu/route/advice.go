package route

import (
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// Heuristic gives NVIDIA's sound algos. If a route of ours would win, blaslt's own algo comes before them, and
// asks for that route's scratch memory. So a caller who takes one of NVIDIA's gets just that.
func (p *Plan) Heuristic(args *backend.Args, preference *backend.Preference, count int) (advice backend.Advice) {
	context, err := p.driver.Enter(0)
	if err != nil {
		return backend.Advice{Own: true, Unsure: true}
	}
	defer context.Leave()
	key := gpu.LikelyKey(context, &p.problem, args, preference)
	particular := !key.MaySplit() || preference.ImplMask != ^uint64(0) || preference.Search != abi.SearchBestFit
	r := Request{Key: key}
	if !particular && count == 1 {
		if r.earlier = p.askQuickly(&key); r.earlier.isOurs() {
			return p.adviseOwn(advice, key, r.earlier)
		}
	}
	if p.vendor != nil && p.features&^direct.Supports == 0 {
		advice.Algos, r.Avoided, err = p.vendor.Offers(&key, preference, args.Algo, count)
		advice.Unsure = err != nil && !gpu.IsDecline(err)
	}
	if len(advice.Algos) > 0 {
		if particular || !p.contested(&key) {
			return advice
		}
		r.Offered, advice.Workspace = &advice.Algos[0], advice.Algos[0].Workspace // in case ours fails
	}
	c := p.ask(r)
	if r.Offered != nil && c.Candidate != nil && c.isDirect() {
		return advice
	}
	return p.adviseOwn(advice, key, c)
}

func (p *Plan) adviseOwn(advice backend.Advice, key gpu.Key, c *choice) backend.Advice {
	if advice.Own = true; c.Candidate == nil || c.failure != nil {
		advice.Workspace, advice.Unsure = key.Workspace, true
		return advice
	}
	advice.Workspace = max(advice.Workspace, min(uint64(c.Scratch), key.Workspace))
	key.Workspace = advice.Workspace
	p.choices.Put(&key, c) // for the call that follows
	return advice
}

// contested reports whether some route of ours may beat NVIDIA's kernel.
func (p *Plan) contested(key *gpu.Key) bool {
	return slices.ContainsFunc(p.routes, func(r Route) bool {
		return r.Contests != nil && p.features&^r.Supports == 0 && r.Contests(&p.problem, key)
	})
}

// Check reports whether args.Algo is one of NVIDIA's and suits the problem.
func (p *Plan) Check(args *backend.Args) (abi.HeuristicResult, bool) {
	if p.vendor == nil || p.features&^direct.Supports != 0 {
		return abi.HeuristicResult{}, false
	}
	context, err := p.driver.Enter(0)
	if err != nil {
		return abi.HeuristicResult{}, false
	}
	defer context.Leave()
	key := gpu.LikelyKey(context, &p.problem, args, new(backend.Preference))
	key.Algo = args.Algo
	return p.vendor.Check(&key)
}

// VendorIsSound reports whether NVIDIA's library is there, and is known to have no fault that this call would meet.
func (p *Plan) VendorIsSound(args *backend.Args) (sound bool) {
	return p.vendor != nil && p.with(args, func(key gpu.Key) error {
		wrong, _, err := p.vendor.WouldBeWrong(&key)
		sound = !wrong
		return err
	}) == nil && sound
}
