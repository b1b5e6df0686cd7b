package cuda

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

// A Recipe is a call to NVIDIA's cublasLtMatmul, for the C front to repeat while the caller repeats
// its own call exactly. Its layout is that of struct recipe in cmd/libcublaslt/front/replay.c.
type Recipe struct {
	contextID, pointerAttributes, matmul dl.Function
	handle                               uintptr
	scalarBytes                          int64
	workspace                            backend.Addr
	workspaceSize                        uint64
	algo                                 abi.Algo
	descriptors                          descriptors
}

// WriteRecipe fills in the recipe if a plan of this backend would run args directly, and could still
// take another route after a failure.
func WriteRecipe(of backend.Plan, args *backend.Args, recipe *Recipe) {
	p := of.(*plan)
	context, err := p.backend.driver.Enter(args.D.Data)
	if err != nil {
		return
	}
	defer context.Leave()
	problem, vendor, s := &p.problem, p.backend.Vendor, staged.Situate(context, &p.problem, args)
	c := p.choose(s, args.Algo)
	if !c.direct || c.staged != nil || problem.PointerMode != abi.PointerHost || problem.Hints.Emulated != 0 || overwritesInput(&s, args) {
		return
	}
	bound := new(boundCall)
	if handle, err := vendor.handle(context); err == nil && bound.bind(vendor, p.direct.descriptors, problem, args) == nil {
		contextID, pointerAttributes := context.Queries()
		*recipe = Recipe{
			contextID, pointerAttributes, vendor.matmul, handle, problem.ScaleType.Bytes(1), args.Workspace, args.WorkspaceSize, c.algo, bound.descriptors,
		}
	}
}
