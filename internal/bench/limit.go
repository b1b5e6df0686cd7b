package bench

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// cardLimit is a contestant that runs nothing.
const cardLimit = "limit"

// limitOf is the least time in which a Hopper card could do a problem: a launch, and then the longer of its
// arithmetic and its bytes, each at the best rate that any library reaches there.
func limitOf(p *backend.Problem, c *driver.Context) Result {
	const launchSeconds, bandwidthShare, bf16PerCycle = 1.5e-6, 0.875, 0.75 * 4096
	r := Result{Problem: p.String(), Status: OK, Route: "memory"}
	if c.Capability != 90 || p.Grouped() {
		r.Status, r.Route, r.Reason = Refused, "", "it is known only on Hopper, and only for sizes that the problem holds"
		return r
	}
	inputs, outputs := sizes(p)
	r.Seconds = float64(inputs+outputs) / (bandwidthShare * c.Bandwidth)
	if arithmetic := operations(p) / (bf16PerCycle * rateOverBF16(p) * float64(c.SMs) * c.Clock); arithmetic > r.Seconds {
		r.Seconds, r.Route = arithmetic, "arithmetic"
	}
	r.Seconds += launchSeconds
	r.GFLOPS = operations(p) / r.Seconds / 1e9
	return r
}

func rateOverBF16(p *backend.Problem) float64 {
	switch part := p.A.Type.Real(); {
	case part == abi.F64:
		return 1.0 / 12
	case part == abi.F32 && !route.UsesTensorCores(p): // six products of bf16 parts
		return 1.0 / 6
	case part.Bits() == 8 && p.B.Type.Bits() == 8 && p.A.Scale.Depth() != 32:
		return 2
	default:
		return min(16/float64(part.Bits()), 1)
	}
}
