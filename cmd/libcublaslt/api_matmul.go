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

// newRequest returns a request, which the caller puts back in the pool.
func newRequest(release abi.Release, handle backend.Addr) (*request, error) {
	current, err := libraryFor(release, handle)
	if err != nil {
		return nil, err
	}
	r := requests.Get().(*request)
	r.library = current
	return r, nil
}

func (r *request) run(function string) error {
	call, err := r.library.Prepare(&r.Problem, &r.Args)
	if err != nil {
		return err
	}
	return r.execute(function, call)
}

// execute logs the call once it is known what ran.
func (r *request) execute(function string, call blaslt.Call) error {
	if r.mayReplay(call) {
		descriptors.AllowReplays()
	}
	err := r.library.Execute(call)
	log := &process().log
	if log.wants(logTrace) {
		log.write(logTrace, function, call.Problem.String()+" -> "+call.Route())
	}
	if call.Args.Report != nil && log.wants(logInfo) {
		log.write(logInfo, function, "not taken: "+call.Args.Report.Declined())
	}
	return err
}

// matmulArguments are those of cublasLtMatmul, in its order.
type matmulArguments struct {
	handle, desc, alpha, a, layoutA, b, layoutB, beta, c, layoutC, d, layoutD, algo, workspace backend.Addr
	workspaceSize                                                                              uint64
	stream                                                                                     backend.Addr
}

func (m *matmulArguments) with(release abi.Release, use func(*request) error) error {
	r, err := newRequest(release, m.handle)
	if err != nil {
		return err
	}
	defer requests.Put(r)
	if err := r.ReadMatmul(m.desc, m.layoutA, m.layoutB, m.layoutC, m.layoutD); err != nil {
		return err
	}
	args := &r.Args
	args.A.Data, args.B.Data, args.C.Data, args.D.Data, args.Alpha, args.Beta, args.Stream = m.a, m.b, m.c, m.d, m.alpha, m.beta, m.stream
	if m.workspace != 0 {
		args.Workspace, args.WorkspaceSize = m.workspace, m.workspaceSize
	}
	if m.algo != 0 {
		args.Algo = *backend.At[abi.Algo](m.algo)
	}
	return use(r)
}

func matmul(release abi.Release, handle, desc, alpha, a, layoutA, b, layoutB, beta, c, layoutC, d, layoutD, algo, workspace backend.Addr,
	workspaceSize uint64, stream backend.Addr,
) error {
	arguments := matmulArguments{handle, desc, alpha, a, layoutA, b, layoutB, beta, c, layoutC, d, layoutD, algo, workspace, workspaceSize, stream}
	return arguments.with(release, func(r *request) error { return r.run("cublasLtMatmul") })
}

func transform(release abi.Release, handle, desc, alpha, a, layoutA, beta, b, layoutB, c, layoutC, stream backend.Addr) error {
	r, err := newRequest(release, handle)
	if err != nil {
		return err
	}
	defer requests.Put(r)
	r.Args = backend.Args{Alpha: alpha, Beta: beta, Stream: stream}
	r.Args.A.Data, r.Args.C.Data, r.Args.D.Data = a, b, c
	if err := r.ReadTransform(desc, layoutA, layoutB, layoutC); err != nil {
		return err
	}
	return r.run("cublasLtMatrixTransform")
}
