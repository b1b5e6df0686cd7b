// Package gpu has what the GPU's routes share: the dispatch key, and the way to decline a call.
package gpu

import (
	"errors"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

const (
	// Aligned is the alignment, in bytes, that the fast kernels need of pointers and pitches.
	Aligned = 16
	// ScratchAlignment is that of each buffer in scratch memory, and of NVIDIA's workspace.
	ScratchAlignment = 256
)

// A Decline is the reason why something will never suit a problem and its key. Any other error may pass.
type Decline string

func (d Decline) Error() string { return string(d) }

// IsDecline reports whether err is a Decline.
func IsDecline(err error) bool {
	_, ok := errors.AsType[Decline](err)
	return ok
}

// A Key is all that the choice of a route depends on besides the problem.
type Key struct {
	driver.Partition
	Workspace uint64
	// Pool is how much scratch memory is to be had in the workspace's place. A graph capture has none.
	Pool int64
	// Algo and Forbidden are those of Args.
	Algo      abi.Algo
	Forbidden abi.Reductions
	// Failed has a bit for each route that has failed in this call.
	Failed uint32
	Align  [backend.RoleAux + 1]uint8 // of each operand's pointer, up to Aligned
	ReadsC bool
	// LooseScalars says that a scale, an amax or a coefficient on the device is not aligned.
	LooseScalars bool
	// ZeroAlpha and UnitAlpha say that alpha is on the host, and is 0 or 1.
	ZeroAlpha, UnitAlpha bool
	// Borrows says that NVIDIA's kernels may have their workspace from the pool.
	Borrows bool
}

// AlignmentOf is the largest power of two, up to Aligned, that divides x.
func AlignmentOf[T ~uintptr | ~int64 | ~uint32](x T) uint8 {
	return uint8((x | Aligned) & -(x | Aligned))
}

// largestWorkspace keeps sums of sizes from overflowing.
const largestWorkspace = 1 << 40

// KeyOf describes a call. It aligns the workspace in args, as NVIDIA's library demands.
func KeyOf(c *driver.Context, p *backend.Problem, args *backend.Args) Key {
	skipped := min(uint64(-args.Workspace%ScratchAlignment), args.WorkspaceSize)
	args.Workspace, args.WorkspaceSize = args.Workspace.Plus(int64(skipped)), args.WorkspaceSize-skipped
	k := Key{
		Partition: c.PartitionOf(args.Stream, p.Hints.SMCount), Workspace: min(args.WorkspaceSize, largestWorkspace), Pool: c.PoolLimit(),
		Algo: args.Algo, Forbidden: args.Forbidden, ReadsC: p.ReadsC(args), LooseScalars: !scalarsAligned(p, args), Borrows: args.DefaultWorkspace,
	}
	for role := range k.Align {
		k.Align[role] = AlignmentOf(args.Operand(backend.Role(role)).Data)
	}
	if p.PointerMode == abi.PointerHost {
		alpha := backend.LoadComplex(p.ScaleType, args.Alpha, 0)
		k.ZeroAlpha, k.UnitAlpha = alpha == 0, alpha == 1
	}
	return k
}

// LikelyKey describes the call that will follow a heuristic's answer, taking alpha to be 1 and beta 0.
func LikelyKey(c *driver.Context, p *backend.Problem, args *backend.Args, preference *backend.Preference) Key {
	k := Key{
		Partition: c.PartitionOf(0, p.Hints.SMCount), Workspace: min(preference.Workspace, uint64(c.ScratchLimit())), Pool: c.PoolLimit(),
		Forbidden: abi.ReduceAnyhow &^ (preference.ReductionMask & abi.ReduceInComputeType),
		ReadsC:    !p.PointerMode.BetaOnHost() && p.PointerMode != abi.PointerVectorBetaZero, UnitAlpha: p.PointerMode == abi.PointerHost,
	}
	for role, alignment := range preference.Align {
		k.Align[role] = AlignmentOf(alignment)
	}
	k.Align[backend.RoleBias], k.Align[backend.RoleAux] = AlignmentOf(args.Bias.Data), AlignmentOf(args.Aux.Data)
	return k
}

// MaySplit reports whether our kernels may split k. They add the parts in the compute type.
func (k *Key) MaySplit() bool { return k.Forbidden&abi.ReduceInComputeType == 0 }

// VendorWorkspace is how much NVIDIA's kernels may count on.
func (k *Key) VendorWorkspace() uint64 {
	const cublasDefault = 32 << 20
	if k.Borrows {
		return max(k.Workspace, uint64(min(k.Pool, cublasDefault)))
	}
	return k.Workspace
}

// Alignment is that of every run of a matrix. Behind an array of pointers, only an element's is known.
func (k *Key) Alignment(p *backend.Problem, role backend.Role) int64 {
	m := p.Matrix(role)
	unit := m.Unit()
	if m.Batch != abi.BatchStrided {
		return unit.Bytes(1)
	}
	steps := m.Stride
	if role != backend.RoleBias {
		steps |= m.LD
	}
	if steps*unit.Bits()%8 != 0 {
		return 0
	}
	return int64(min(k.Align[role], AlignmentOf(unit.Bytes(steps)|m.Plane)))
}

// ErrSplitElement declines a call for which SplitsElements holds.
const ErrSplitElement = Decline("an operand is not aligned to the size of its elements")

// SplitsElements reports whether some element's address is not a multiple of its size.
func (k *Key) SplitsElements(p *backend.Problem) bool {
	for role, m := range p.Matrices() {
		if k.Alignment(p, role) < m.Unit().Bytes(1) {
			return true
		}
	}
	return false
}

// scalarsAligned reports whether scales, amaxes and coefficients on the device have the alignment
// that fast kernels assume.
func scalarsAligned(p *backend.Problem, args *backend.Args) bool {
	aligned := func(address backend.Addr, size int64, isVector, isArrayOfPointers bool) bool {
		switch {
		case isVector:
			size = Aligned
		case isArrayOfPointers:
			size = max(size, 8)
		}
		return int64(address)&(size-1) == 0
	}
	for role, m := range p.Matrices() {
		if !aligned(args.Operand(role).Scale, 4, !m.Scale.IsUniform(), m.Scale == backend.ScalePerBatch) {
			return false
		}
	}
	size, vectors := p.ScaleType.Bytes(1), p.PointerMode.AlphaIsVector()
	return aligned(args.OutScale, 4, p.OutScale != backend.ScaleNone, false) && (args.AmaxD|args.AmaxAux)%4 == 0 &&
		(p.PointerMode == abi.PointerHost || aligned(args.Alpha, size, vectors, p.AlphaPerBatch)) &&
		(p.PointerMode.BetaOnHost() || aligned(args.Beta, size, vectors, p.BetaPerBatch))
}
