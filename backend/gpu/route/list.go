// Package route decides how a GPU runs a call. Each route of one list answers a problem with a candidate, or with
// its reason for declining. One dispatcher picks a candidate, runs it, falls back when it fails, and reports what ran.
package route

import (
	"fmt"
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// All is every route, in the order in which they are asked. Of two with the same predicted time, the earlier runs.
var All = List{
	direct, merged, shallow, deep, decodingF32, decoding, chained, split, ragged, wgmma, stagedAroundVendor, portable, stagedAroundOwn, generic,
}

// A List holds up to mostRoutes routes.
type List []Route

const mostRoutes = 16

// A Route is one way to run calls.
type Route struct {
	Name string
	// Supports has the features that it can run. It is not asked about a problem that has any other.
	Supports Features
	// UsesVendor says that it needs NVIDIA's library.
	UsesVendor bool
	// Contests reports whether it may beat NVIDIA's kernel. If not, or if this is nil, it is asked only where
	// NVIDIA's library cannot run the call, and so the call keeps NVIDIA's bits.
	Contests func(p *backend.Problem, key *gpu.Key) bool
	// BeatsAligned says that it may win even where NVIDIA has one of its fast 16-bit kernels, which need alignment.
	BeatsAligned bool
	// Propose launches nothing. It returns a gpu.Decline, or another error if asking again may help.
	Propose func(r *Request) (*Candidate, error)
}

// A Request is a call, as a route sees it.
type Request struct {
	Problem *backend.Problem
	Key     gpu.Key
	// Vendor is nil under ptx, where an element's bits must not depend on m, n or the batch.
	Vendor Vendor
	// Offered is the algo that NVIDIA's heuristic has just given for this call, if it has been asked.
	Offered *abi.HeuristicResult
	// Best is the candidate to beat, or nil.
	Best *Candidate
	// Avoided receives the id of a fault of NVIDIA's that the call would have met.
	Avoided string

	plan    *Plan
	bounded bool    // Best began as a bound on the time of NVIDIA's kernel
	earlier *choice // if not nil, the same call has been weighed against such a bound
}

// A Candidate is a route's offer to run a call.
type Candidate struct {
	// Steps says what runs, after the route's name. It may be nil.
	Steps fmt.Stringer
	// Seconds is the predicted time, with a margin for the model's error.
	Seconds float64
	// Binding says that it runs whatever the others' times, because its bits are promised.
	Binding bool
	// Scratch is how many bytes Launch needs at args.Workspace. If the caller's workspace has fewer, they come from the pool.
	Scratch int64
	// Launch adds the launches to a queue. They must depend on args only through the key, the values of alpha and
	// beta, and addresses plus fixed offsets, so that a record of them can be moved.
	Launch func(q *driver.Queue, args *backend.Args)

	// PeerSeconds is set by the direct route: the time of what NVIDIA's library would run by itself.
	PeerSeconds float64
	// Kernel is set by it too, and Aligned if that is one of its fast 16-bit kernels.
	Kernel  VendorKernel
	Aligned bool
}

// A Vendor is NVIDIA's library, for one problem.
type Vendor interface {
	// Multiplier is its GEMM, for the middle of the staged pipeline.
	staged.Multiplier
	// Propose is the direct route.
	Propose(r *Request) (*Candidate, error)
	// Offers is its heuristic, with no faulty algo. It names a fault that it has avoided.
	Offers(key *gpu.Key, preference *backend.Preference, within abi.Algo, count int) (offers []abi.HeuristicResult, avoided string, err error)
	// Check is its cublasLtMatmulAlgoCheck.
	Check(key *gpu.Key) (abi.HeuristicResult, bool)
	// WouldBeWrong reports whether its libcublas may meet a known fault in this call.
	// It is at risk if it splits k with a kernel that has such a fault for other splits.
	WouldBeWrong(key *gpu.Key) (wrong, atRisk bool, err error)
}

// direct is NVIDIA's kernel on the operands as they are. The vendor knows what it can be trusted with.
var direct = Route{
	Name: "direct", Supports: Known &^ Empty, UsesVendor: true,
	Propose: func(r *Request) (*Candidate, error) { return r.Vendor.Propose(r) },
}

// Only returns the routes with these names.
func (l List) Only(names ...string) List {
	return slices.DeleteFunc(slices.Clone(l), func(r Route) bool { return !slices.Contains(names, r.Name) })
}

// WithoutVendor returns the routes that need only the driver.
func (l List) WithoutVendor() List {
	return slices.DeleteFunc(slices.Clone(l), func(r Route) bool { return r.UsesVendor })
}
