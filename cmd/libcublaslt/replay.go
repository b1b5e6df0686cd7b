package main

import "C"

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cuda"
	"github.com/blaslt/blaslt/blaslt"
)

// mayReplay reports whether nothing needs to see each repeat of a call.
func (r *request) mayReplay(call blaslt.Call) bool {
	return call.Backend == "cuda" && !r.library.Observed() && !process().log.wants(logTrace) && process().cacheCapacity.Load() > 0
}

// blaslt_recipe tells front/replay.c how to repeat a matmul, and runs nothing. It leaves the recipe
// as it is for a call that must keep coming to the core.
//
//export blaslt_recipe
func blaslt_recipe(release int32, recipe, arguments uintptr) { //nolint:revive // a C name
	defer guard("cublasLtMatmul", nil)
	_ = backend.At[matmulArguments](backend.Addr(arguments)).with(abi.Release(release), func(r *request) error { // the call itself reports its error
		call, err := r.library.Prepare(&r.Problem, &r.Args)
		if err == nil && r.mayReplay(call) {
			cuda.WriteRecipe(call.Plan, &r.Args, backend.At[cuda.Recipe](backend.Addr(recipe)))
		}
		return err
	})
}
