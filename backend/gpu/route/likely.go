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
	alignment := int64(gpu.Aligned)
	for _, role := range [...]backend.Role{backend.RoleA, backend.RoleB, backend.RoleD} {
		if m := p.Matrix(role); m.Batch == abi.BatchPointers { // libcublas takes the pointers of an array to be aligned
			alignment = min(alignment, int64(gpu.AlignmentOf(m.Type.Bytes(m.LD))))
		} else {
			alignment = min(alignment, key.Alignment(p, role))
		}
	}
	least := math.Inf(1)
	for side := int64(32); side <= 128; side *= 2 {
		least = min(least, VendorKernel{TileRows: side, TileCols: side, Alignment: alignment}.Seconds(key.Partition, p))
	}
	if min(p.M(), p.N()) == 1 {
		least = min(least, VendorKernel{}.Seconds(key.Partition, p))
	}
	return &Candidate{Seconds: least, PeerSeconds: least, Aligned: alignment == gpu.Aligned && p.D.Batch == abi.BatchPointers && p.A.Type.Bits() == 16}
}
