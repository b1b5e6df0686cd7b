package cuda

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// direct is one problem as NVIDIA's library takes it.
type direct struct {
	vendor     *Vendor
	problem    *backend.Problem
	heuristics gpu.Memo[question, []*algo]
	admitted   atomic.Pointer[admission]
	offered    atomic.Pointer[offered]

	describing  sync.Once
	described   *descriptors
	undescribed error
}

func newDirect(vendor *Vendor, p *backend.Problem) *direct {
	return &direct{vendor: vendor, problem: p}
}

func (d *direct) descriptors() (*descriptors, error) {
	d.describing.Do(func() { d.described, d.undescribed = d.vendor.describe(d.problem) })
	return d.described, d.undescribed
}

// An admission says whether NVIDIA's library is to be asked about the problem on one card.
type admission struct {
	context *driver.Context
	faults  faultSet
	// fault is the reason for err, if it is one.
	fault string
	err   error
}

func (d *direct) admit(c *driver.Context) *admission {
	a := d.admitted.Load()
	if a != nil && a.context == c {
		return a
	}
	a = &admission{context: c, faults: d.vendor.faultsFor(c, d.problem)}
	switch a.fault = a.faults.metBy(d.problem, nil); {
	case a.fault != "":
		a.err = gpu.Decline("it would meet NVIDIA's fault " + a.fault)
	case !trusted(d.problem):
		a.err = gpu.Decline("NVIDIA's library would ignore a setting, or compute something else")
	case d.problem.Grouped() && d.vendor.version < withGroups:
		a.err = gpu.Decline("this release of NVIDIA's library has no grouped batches")
	default:
		_, a.err = d.descriptors()
	}
	d.admitted.Store(a)
	return a
}

func (d *direct) faultOf(c *driver.Context, algo *algoConfig) string {
	return d.admit(c).faults.metBy(d.problem, algo)
}

// laterChoiceHandicap is how much slower than NVIDIA's first choice its next sound one tends to be.
const laterChoiceHandicap = 1.3

// Propose runs the algo that the caller asked for, or as near to it as is sound, and otherwise NVIDIA's best.
func (d *direct) Propose(r *route.Request) (*route.Candidate, error) {
	p, key := d.problem, &r.Key
	admitted := d.admit(key.Context)
	r.Avoided = cmp.Or(r.Avoided, admitted.fault)
	err := cmp.Or(admitted.err, checkAddresses(p, key))
	if err != nil {
		return nil, err
	}
	if p.Kind == backend.Transform {
		return d.candidate(key, nil), nil
	}
	if key.Algo != (abi.Algo{}) {
		if c, err := d.proposeAsked(r); c != nil || err != nil {
			return c, err
		}
	}
	var first, sound *algo
	own := d.ownStandard(key)
	if r.Offered != nil {
		sound = d.vendor.read(*r.Offered)
		first = sound
	} else if first, sound, err = d.best(key, own); first != nil && first != sound {
		r.Avoided = cmp.Or(r.Avoided, d.flawOf(key.Context, &own, &first.algoConfig))
	}
	if err != nil {
		return nil, err
	}
	c := d.candidate(key, sound)
	// NVIDIA has a fast kernel for some ragged calls: for some vectors, and where only the sizes are ragged.
	c.Aligned = p.A.Type.Bits() == 16 && c.Kernel.Alignment >= gpu.Aligned && sound.id == first.id
	if first != sound {
		c.PeerSeconds = first.kernel(p).Seconds(key.Partition, p)
	}
	if sound.id != first.id || sound.tile != first.tile {
		c.Seconds *= laterChoiceHandicap
	}
	return c, nil
}

// proposeAsked returns nothing if the caller's algo cannot run. One that does not split k keeps the others from doing so.
func (d *direct) proposeAsked(r *route.Request) (*route.Candidate, error) {
	key := &r.Key
	asked, avoided, err := d.asked(key)
	if gpu.IsDecline(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if r.Avoided = avoided; asked.suits(key) {
		if sound := d.amend(key, &standard{workspace: key.Workspace, maxCluster: math.MaxInt64}, asked); sound != nil {
			c := d.candidate(key, sound)
			c.Binding = true
			return c, nil
		}
	}
	if !asked.isSplit() {
		key.Forbidden = abi.ReduceAnyhow
	}
	return nil, nil
}

// candidate takes no algo for a transform.
func (d *direct) candidate(key *gpu.Key, a *algo) *route.Candidate {
	a = cmp.Or(a, new(algo))
	kernel := a.kernel(d.problem)
	seconds := kernel.Seconds(key.Partition, d.problem)
	return &route.Candidate{
		Seconds: seconds, PeerSeconds: seconds, Kernel: kernel, Scratch: int64(a.Workspace), Binding: d.problem.Kind == backend.Transform,
		Launch: func(q *driver.Queue, args *backend.Args) { d.launch(q, args, &a.Algo) },
	}
}

// Check passes a faulty algo too, which a call then amends.
func (d *direct) Check(key *gpu.Key) (abi.HeuristicResult, bool) {
	if d.admit(key.Context).err != nil || key.Algo == (abi.Algo{}) {
		return abi.HeuristicResult{}, false
	}
	result, err := d.check(key, key.Algo)
	return result, err == nil
}

func (d *direct) launch(q *driver.Queue, args *backend.Args, algo *abi.Algo) {
	handle, err := d.vendor.handle(q.Context)
	b := driver.Begin[boundCall](q)
	if q.Fail(cmp.Or(err, d.bind(b, args))); d.problem.Kind == backend.Matmul {
		b.algo = *algo
		q.CallVendor("cublasLtMatmul", d.vendor.matmul, handle, driver.Address(&b.operation), uintptr(args.Alpha), uintptr(args.A.Data), b.layout(backend.RoleA),
			uintptr(args.B.Data), b.layout(backend.RoleB), uintptr(args.Beta), uintptr(args.C.Data), b.layout(backend.RoleC), uintptr(args.D.Data), b.layout(backend.RoleD),
			driver.Address(&b.algo), uintptr(args.Workspace), uintptr(args.WorkspaceSize), uintptr(args.Stream))
		return
	}
	layoutC := b.layout(backend.RoleC)
	if args.C.Data == 0 {
		layoutC = 0
	}
	q.CallVendor("cublasLtMatrixTransform", d.vendor.transform, handle, driver.Address(&b.operation), uintptr(args.Alpha), uintptr(args.A.Data), b.layout(backend.RoleA),
		uintptr(args.Beta), uintptr(args.C.Data), layoutC, uintptr(args.D.Data), b.layout(backend.RoleD), uintptr(args.Stream))
}
