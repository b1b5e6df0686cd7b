package main

import (
	"sync"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/blaslt"
	"github.com/blaslt/blaslt/descriptors"
)

// A request is one call's snapshot. It escapes to a backend, so a pool keeps calls from allocating.
type request struct {
	descriptors.Call
	preference backend.Preference
	library    *blaslt.Library
}

var requests = sync.Pool{New: func() any { return new(request) }}

// newRequest returns a request with empty arguments, which the caller puts back in the pool.
func newRequest(release abi.Release, handle backend.Addr) (*request, error) {
	current, err := libraryFor(release, handle)
	if err != nil {
		return nil, err
	}
	r := requests.Get().(*request)
	r.library, r.Args = current, backend.Args{}
	return r, nil
}

func (r *request) run(function string) error {
	call, err := r.library.Prepare(&r.Problem, &r.Args)
	if err != nil {
		return err
	}
	if log := &process().log; log.wants(logTrace) {
		log.write(logTrace, function, r.Problem.String()+" -> "+call.Route())
	}
	return r.library.Execute(call)
}

func matmul(release abi.Release, handle, desc, alpha, a, layoutA, b, layoutB, beta, c, layoutC, d, layoutD, algo, workspace backend.Addr,
	workspaceSize uint64, stream backend.Addr,
) error {
	r, err := newRequest(release, handle)
	if err != nil {
		return err
	}
	defer requests.Put(r)
	args := &r.Args
	args.A.Data, args.B.Data, args.C.Data, args.D.Data, args.Alpha, args.Beta, args.Stream = a, b, c, d, alpha, beta, stream
	if workspace != 0 {
		args.Workspace, args.WorkspaceSize = workspace, workspaceSize
	}
	if algo != 0 {
		args.Algo = *backend.At[abi.Algo](algo)
	}
	if err := r.ReadMatmul(desc, layoutA, layoutB, layoutC, layoutD); err != nil {
		return err
	}
	return r.run("cublasLtMatmul")
}

func transform(release abi.Release, handle, desc, alpha, a, layoutA, beta, b, layoutB, c, layoutC, stream backend.Addr) error {
	r, err := newRequest(release, handle)
	if err != nil {
		return err
	}
	defer requests.Put(r)
	args := &r.Args
	args.A.Data, args.C.Data, args.D.Data, args.Alpha, args.Beta, args.Stream = a, b, c, alpha, beta, stream
	if err := r.ReadTransform(desc, layoutA, layoutB, layoutC); err != nil {
		return err
	}
	return r.run("cublasLtMatrixTransform")
}
