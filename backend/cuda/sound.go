package cuda

import (
	"cmp"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// A standard is what an algo must meet, besides having no known fault.
type standard struct {
	workspace  uint64
	maxCluster int64
	forbidden  abi.Reductions
	// roundsOnce rules out the split-K that would round to 16 bits before the end.
	roundsOnce bool
}

const roundingReductions = abi.ReduceInPlace | abi.ReduceInOutputType

// ownStandard is for an algo that we choose. An aligned call with no bias may round as NVIDIA's library does, and keep its bits.
func (d *direct) ownStandard(key *gpu.Key) standard {
	p := d.problem
	s := standard{workspace: key.VendorWorkspace(), maxCluster: math.MaxInt64, forbidden: key.Forbidden}
	s.roundsOnce = p.D.Type.Bits() == 16 && p.Compute.Accumulator() == abi.F32 && (p.Epilogue.AddsBias() || route.IsSlowForNVIDIA(p, key))
	if s.roundsOnce {
		s.forbidden |= roundingReductions
	}
	if key.IsGreen() {
		s.maxCluster = key.MaxCluster
	}
	return s
}

func (d *direct) meets(c *driver.Context, s *standard, a *algoConfig) bool {
	forbidden := a.isSplit() && (s.forbidden == abi.ReduceAnyhow || a.reduction&s.forbidden != 0)
	return !forbidden && a.fitsCluster(s.maxCluster) && d.flawOf(c, s, a) == ""
}

// flawOf names what would make an algo's result wrong, or less accurate than the standard allows. It is empty if nothing would.
func (d *direct) flawOf(c *driver.Context, s *standard, a *algoConfig) string {
	fault := d.faultOf(c, a)
	if fault == "" && s.roundsOnce && a.isSplit() && d.roundsPartWay(c, a) {
		return "split-rounding"
	}
	return fault
}

// The kernels from before Hopper, which ragged calls get there too, round a split sum before they add a bias.
func (d *direct) roundsPartWay(c *driver.Context, a *algoConfig) bool {
	isOld := c.Capability < 90 || a.kernel(d.problem).Alignment < gpu.Aligned
	return a.reduction&roundingReductions != 0 || d.problem.Epilogue.AddsBias() && isOld && a.splits > 1
}

// amend returns the algo itself if it meets the standard, or else the nearest config of it that does, or nil.
// One split fewer takes the same time and drops no term, and so does adding the parts in f32.
func (d *direct) amend(key *gpu.Key, s *standard, given *algo) *algo {
	if d.meets(key.Context, s, &given.algoConfig) {
		return given
	}
	const noCluster, attempts = 2, 4
	next := given.algoConfig
	if key.PartOfMPS || !next.fitsCluster(s.maxCluster) {
		next.cluster = noCluster
	}
	if next.reduction&s.forbidden != 0 {
		next.reduction = abi.ReduceInComputeType
	}
	splits, checks := given.splits, 0
	for step := int64(0); step < 2*attempts && checks < attempts; step++ {
		if next.splits = splits - step; step > 0 && next.splits < 2 { // below 2 it would be no split at all
			if next.splits = splits + 2 - next.splits; splits < 2 {
				break
			}
		}
		if !d.meets(key.Context, s, &next) {
			continue
		}
		checks++
		bytes, err := d.vendor.reconfigured(given, &next)
		if err != nil {
			break
		}
		result, err := d.check(key, bytes)
		switch {
		case err != nil:
		case result.Workspace <= s.workspace:
			return &algo{result, next}
		case next.splits > 2: // the workspace is the parts, so as many fewer will fit
			splits, step = max(2, int64(float64(next.splits)*float64(s.workspace)/float64(result.Workspace))), -1
		}
	}
	return nil
}

// best returns NVIDIA's first choice for the operands as they are, and the best algo that meets the standard.
func (d *direct) best(key *gpu.Key, s standard) (first, sound *algo, err error) {
	const more = 16
	for _, q := range [...]struct {
		reductions abi.Reductions
		count      int
	}{{abi.ReduceAnyhow, 1}, {abi.ReduceAnyhow, more}, {0, more}} {
		if s.forbidden == abi.ReduceAnyhow && q.reductions != 0 {
			continue
		}
		offers, err := d.heuristic(key, d.preference(key, q.reductions), abi.Algo{}, q.count)
		if err != nil {
			return nil, nil, err
		}
		for _, offer := range offers {
			if first = cmp.Or(first, offer); sound == nil {
				sound = d.amend(key, &s, offer)
			}
		}
		if sound != nil {
			return first, sound, nil
		}
	}
	return first, nil, gpu.Decline("none of NVIDIA's algos is sound")
}

// asked returns the caller's algo, which may be any bytes, if NVIDIA's library takes it for the problem.
// It names a fault that the algo meets, or that the heuristic has amended it to avoid.
func (d *direct) asked(key *gpu.Key) (a *algo, avoided string, err error) {
	if o := d.offered.Load(); o != nil && *o == (offered{key.Context, key.Align[backend.RoleBias], key.Align[backend.RoleAux], o.algo, o.avoided}) && o.algo.Algo == key.Algo {
		return o.algo, o.avoided, nil
	}
	result, err := d.check(key, key.Algo)
	if err != nil {
		return nil, "", err
	}
	a = d.vendor.read(result)
	return a, d.faultOf(key.Context, &a.algoConfig), nil
}

// suits reports whether an algo can run on the call's addresses and workspace.
func (a *algo) suits(key *gpu.Key) bool {
	for role, alignment := range alignments(key) {
		if alignment < gpu.Aligned && a.align[role] > int64(alignment) {
			return false
		}
	}
	return a.Workspace <= key.Workspace
}

// offered is the heuristic's last first answer, which the call that follows need not check.
type offered struct {
	context             *driver.Context
	alignBias, alignAux uint8
	algo                *algo
	avoided             string
}

// Offers amends each of NVIDIA's algos that needs it, and drops those that cannot be.
func (d *direct) Offers(key *gpu.Key, preference *backend.Preference, within abi.Algo, count int) (sound []abi.HeuristicResult, avoided string, err error) {
	if admitted := d.admit(key.Context); admitted.err != nil {
		return nil, admitted.fault, admitted.err
	}
	offers, err := d.heuristic(key, *preference, within, count)
	callers := *key
	callers.Workspace, callers.Forbidden = preference.Workspace, abi.ReduceAnyhow&^preference.ReductionMask
	s := d.ownStandard(&callers)
	for i, offer := range offers {
		amended := d.amend(key, &s, offer)
		if i == 0 && amended != offer {
			avoided = d.flawOf(key.Context, &s, &offer.algoConfig)
		}
		if amended == nil && i == 0 && preference.Search == abi.SearchBestFit && s.forbidden != abi.ReduceAnyhow {
			break // the later ones may be far slower, which the dispatcher weighs
		}
		if amended != nil {
			if sound = append(sound, amended.HeuristicResult); i == 0 {
				d.offered.Store(&offered{key.Context, key.Align[backend.RoleBias], key.Align[backend.RoleAux], amended, avoided})
			}
		}
	}
	return sound, avoided, err
}

// WouldBeWrong relies on libcublas making the heuristic's first choice, as it does.
func (d *direct) WouldBeWrong(key *gpu.Key) (wrong, atRisk bool, err error) {
	p, faults := d.problem, d.vendor.faultsFor(key.Context, d.problem)
	if faults.metBy(p, nil) != "" {
		return true, false, nil
	}
	if !faults.someAlgoIsFaulty(key.Context, p) || !trusted(p) {
		return false, false, nil
	}
	preference := d.preference(key, abi.ReduceAnyhow&^key.Forbidden)
	if p.D.Batch != abi.BatchStrided {
		preference.Align = [4]uint32{fullAlignment, fullAlignment, fullAlignment, fullAlignment}
	}
	offers, err := d.heuristic(key, preference, abi.Algo{}, 1)
	if gpu.IsDecline(err) {
		return false, false, nil
	} else if err != nil {
		return false, false, err
	}
	first := &offers[0].algoConfig
	return faults.metBy(p, first) != "", first.id == nvjet && first.splits > 1 && p.D.Batch == abi.BatchStrided, nil
}
