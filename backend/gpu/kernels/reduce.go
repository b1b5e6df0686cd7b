package kernels

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

var reduceKernel = &driver.Kernel{Module: variantFor("reduce", "90").Module, Name: "reduce", Threads: threads, Overlaps: true}

// PartBytes is the scratch memory for the f32 sums over one part of the depth.
func PartBytes(p *backend.Problem) int64 { return backend.RoundUp(4*p.M()*p.N(), 16) }

// inParts has a GEMM write a batch of parts to the workspace, and then adds them and applies the epilogue.
func inParts(q *driver.Queue, o output, parts int64, p *backend.Problem, args *backend.Args, multiply func(to output)) {
	sums := term{data: args.Workspace, down: 4, across: 4 * o.rows, stride: PartBytes(p)}
	q.ToScratch = true
	multiply(output{d: sums, alpha: coefficient{re: 1}, part: int64(abi.F32), rows: o.rows, cols: o.cols})
	q.ToScratch = false
	addParts(q, sums.data, sums.stride, parts, o)
}

func addParts(q *driver.Queue, sums backend.Addr, stride, parts int64, o output) {
	*driver.Begin[reduction](q) = reduction{sums, stride, parts, o}
	q.Launch(reduceKernel, driver.Grid{X: backend.CeilDiv(o.rows*o.cols, reducedPerBlock), Y: 1})
}
