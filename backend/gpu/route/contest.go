package route

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

const (
	// A route of ours counts its predicted time this many times over, which covers the model's error.
	margin, raggedMargin, splitMargin         = 1.5, 1.3, 1.1
	shallowMargin, deepMargin, skinnyHandicap = 1.24, 1.12, 0.3e-6
	// The time of NVIDIA's kernels for one vector is harder to foresee, and often near the memory's.
	vectorMargin = 1.15
	// The ragged GEMM's launch takes the host half the time of NVIDIA's, which decides among the smallest products.
	raggedHeadStart = 0.5e-6
	// NVIDIA's smallest f32 kernels are up to this much faster than the model says.
	splitHandicap = 1.3e-6
)

// IsSlowForNVIDIA reports whether the call misses NVIDIA's best tensor-core kernels, by its alignment or, in int8, its form.
func IsSlowForNVIDIA(p *backend.Problem, key *gpu.Key) bool {
	if !UsesTensorCores(p) {
		return false
	}
	for role := backend.RoleA; role <= backend.RoleD; role++ {
		m := p.Matrix(role)
		length, _ := m.Runs()
		if key.Alignment(p, role) < gpu.Aligned || m.Type.Bytes(length)%gpu.Aligned != 0 {
			return true
		}
	}
	return key.Align[backend.RoleBias] < gpu.Aligned || p.A.Type == abi.I8 && p.D.Type == abi.I32 && !isTN(p)
}

func isTN(p *backend.Problem) bool { return p.DepthMajor(backend.RoleA) && p.DepthMajor(backend.RoleB) }

// UsesTensorCores reports whether NVIDIA's kernels would.
func UsesTensorCores(p *backend.Problem) bool {
	switch p.Compute {
	case abi.ComputeFastTF32, abi.ComputeFast16F, abi.ComputeFast16BF:
		return !p.A.Type.IsComplex()
	case abi.Compute16F, abi.Compute32F, abi.Compute32I:
		return p.A.Type.Bits() <= 16 && !p.A.Type.IsComplex()
	default:
		return false
	}
}
