package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// likelyVendor stands for the direct route without a question to NVIDIA's heuristic. It has the time of the best of
// NVIDIA's usual tiles, or of its kernel for a vector.
func likelyVendor(p *backend.Problem, key *gpu.Key) *Candidate {
	alignment, least := vendorAlignment(p, key), math.Inf(1)
	for side := int64(32); side <= 128; side *= 2 {
		least = min(least, VendorKernel{TileRows: side, TileCols: side, Alignment: alignment}.Seconds(key.Partition, p))
	}
	if min(p.M(), p.N()) == 1 {
		least = min(least, VendorKernel{}.Seconds(key.Partition, p))
	}
	return &Candidate{Seconds: least, PeerSeconds: least, Aligned: alignment == gpu.Aligned && p.D.Batch == abi.BatchPointers && p.A.Type.Bits() == 16}
}

// vendorAlignment is what NVIDIA's kernels can count on.
func vendorAlignment(p *backend.Problem, key *gpu.Key) int64 {
	alignment := int64(gpu.Aligned)
	for _, role := range [...]backend.Role{backend.RoleA, backend.RoleB, backend.RoleD} {
		if m := p.Matrix(role); m.Batch == abi.BatchPointers { // libcublas takes the pointers of an array to be aligned
			alignment = min(alignment, int64(gpu.AlignmentOf(m.Type.Bytes(m.LD))))
		} else {
			alignment = min(alignment, key.Alignment(p, role))
		}
	}
	return alignment
}

// mayBeMuchSlower reports whether NVIDIA's kernel for a call with no epilogue may take enough longer than is likely to
// repay a question to its heuristic. Among the short products that were measured, only ragged ones did, and in 16 bits
// only batches and those with an odd leading dimension.
func mayBeMuchSlower(p *backend.Problem, key *gpu.Key, likely *Candidate) bool {
	const pair = 4 // bytes
	return likely.PeerSeconds >= leastStagedSeconds ||
		IsSlowForNVIDIA(p, key) && (p.A.Type.Bits() != 16 || p.Batch > 1 || vendorAlignment(p, key) < pair)
}
