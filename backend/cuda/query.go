package cuda

import (
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A question is everything that NVIDIA's heuristic looks at besides the problem.
type question struct {
	context             *driver.Context
	preference          backend.Preference
	count               int
	alignBias, alignAux uint8
	within              abi.Algo // when the search is limited to one id
}

const errNoKernel = gpu.Decline("NVIDIA's library has no kernel for it")

// query runs one of NVIDIA's functions that take a handle and the descriptors, and read no operand.
// A refusal is a decline, and any other status a failure that may pass.
//
//go:uintptrescapes
func (d *direct) query(key *gpu.Key, function string, rest ...uintptr) error {
	handle, err := d.vendor.handle(key.Context)
	if err != nil {
		return err
	}
	dummy := func(used bool, alignment uint8) backend.Addr {
		if !used {
			return 0
		}
		return 1<<20 + backend.Addr(alignment%gpu.Aligned)
	}
	p := d.problem
	args := backend.Args{OutScale: dummy(p.OutScale != backend.ScaleNone, 0), AmaxD: dummy(p.AmaxD, 0), AmaxAux: dummy(p.AmaxAux, 0)}
	args.Bias.Data, args.Aux.Data = dummy(p.Epilogue.HasBias(), key.Align[backend.RoleBias]), dummy(p.Epilogue.HasAux(), key.Align[backend.RoleAux])
	for role, m := range p.Matrices() {
		operand, array := args.Operand(role), dummy(p.Grouped(), 0)
		operand.Scale, operand.Rows, operand.Cols, operand.LD = dummy(m.Scale != backend.ScaleNone, 0), array, array, array
	}
	b := boundCalls.Get().(*boundCall)
	defer boundCalls.Put(b)
	if err := d.bind(b, &args); err != nil {
		return err
	}
	all := append(append(make([]uintptr, 0, 16), handle, driver.Address(&b.operation), b.layout(backend.RoleA), b.layout(backend.RoleB), b.layout(backend.RoleC), b.layout(backend.RoleD)), rest...)
	err = key.OutsideCapture(func() error { return d.vendor.call(function, all...) })
	if status := abi.StatusOf(err); status == abi.NotSupported || status == abi.InvalidValue || status == abi.ArchMismatch {
		return errNoKernel
	}
	return err
}

var boundCalls = sync.Pool{New: func() any { return new(boundCall) }}

// maxResults bounds what one question holds. NVIDIA's heuristic gives far fewer.
const maxResults = 256

// heuristic returns at least one algo, or an error.
func (d *direct) heuristic(key *gpu.Key, preference backend.Preference, within abi.Algo, count int) ([]*algo, error) {
	q := question{key.Context, preference, min(count, maxResults), key.Align[backend.RoleBias], key.Align[backend.RoleAux], within}
	offers, known := d.heuristics.Get(&q)
	if !known {
		results, found := make([]abi.HeuristicResult, q.count), int32(0)
		results[0].Algo = within
		described, err := d.vendor.describePreference(&preference)
		if err == nil {
			err = d.query(key, "MatmulAlgoGetHeuristic", uintptr(unsafe.Pointer(&described.words)), uintptr(len(results)), uintptr(unsafe.Pointer(&results[0])), uintptr(unsafe.Pointer(&found)))
		}
		if err != nil && !gpu.IsDecline(err) {
			return nil, err
		}
		for _, result := range results[:found] {
			if err == nil && result.State == abi.Success {
				offers = append(offers, d.vendor.read(result))
			}
		}
		d.heuristics.Put(&q, offers)
	}
	if len(offers) == 0 {
		return nil, errNoKernel
	}
	return offers, nil
}

func (d *direct) check(key *gpu.Key, bytes abi.Algo) (result abi.HeuristicResult, err error) {
	err = d.query(key, "MatmulAlgoCheck", uintptr(unsafe.Pointer(&bytes)), uintptr(unsafe.Pointer(&result)))
	if result.Algo = bytes; err == nil && result.State != abi.Success {
		err = errNoKernel
	}
	return result, err
}

// alignments are what a kernel may assume of A, B, C and D. It reads the bias as it writes D.
func alignments(key *gpu.Key) (align [4]uint32) {
	for role := range align {
		align[role] = uint32(key.Align[role])
	}
	align[backend.RoleD] = min(align[backend.RoleD], uint32(key.Align[backend.RoleBias]), uint32(key.Align[backend.RoleAux]))
	return align
}

// fullAlignment is the most that a preference speaks of. No kernel needs more than gpu.Aligned.
const fullAlignment = 256

// preference asks for any algo that suits the operands as they are.
func (d *direct) preference(key *gpu.Key, reductions abi.Reductions) backend.Preference {
	preference := backend.Preference{Workspace: key.VendorWorkspace(), ImplMask: ^uint64(0), ReductionMask: reductions, Align: alignments(key)}
	for role, alignment := range preference.Align {
		if m := d.problem.Matrix(backend.Role(role)); m.Batch != abi.BatchStrided {
			preference.Align[role] = uint32(m.Type.Bytes(1))
		} else if alignment == gpu.Aligned {
			preference.Align[role] = fullAlignment
		}
	}
	return preference
}
