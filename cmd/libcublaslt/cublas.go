package main

/*
#include <stdint.h>

static inline int resend(uintptr_t resender, uintptr_t call, uintptr_t vendor) {
	return ((int (*)(uintptr_t, uintptr_t))resender)(call, vendor);
}
*/
import "C"

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/blaslt"
	"github.com/blaslt/blaslt/cublas"
	"github.com/blaslt/blaslt/cudart"
	"github.com/blaslt/blaslt/descriptors"
)

// A cublasRequest is one call from the libcublas front.
type cublasRequest struct {
	cublas.Call
	request  request
	products []cublas.Product
	calls    []blaslt.Call
}

var cublasRequests = sync.Pool{New: func() any { return new(cublasRequest) }}

var tf32Override = sync.OnceValue(func() string { return getenv("NVIDIA_TF32_OVERRIDE") })

// newCublasRequest returns a request that the caller puts back in the pool.
func newCublasRequest(arguments, settings uintptr) *cublasRequest {
	r := cublasRequests.Get().(*cublasRequest)
	r.Arguments, r.Settings = backend.At[cublas.Arguments](backend.Addr(arguments)), backend.At[cublas.Settings](backend.Addr(settings))
	r.TF32Override = tf32Override()
	return r
}

// Run computes one product of a call that we serve.
func (r *cublasRequest) Run(product *cublas.Product) error {
	r.request.Problem, r.request.Args = product.Problem, product.Args
	return r.request.run(r.Callee().Name)
}

// Guard checks the operands of a routine that is no product.
func (*cublasRequest) Guard(product *cublas.Product) error {
	return checkOperands(&product.Problem, &product.Args)
}

// Allocate takes from the host-memory runtime under --no-gpu, where a check would blame any other memory.
func (*cublasRequest) Allocate(bytes int64) (backend.Addr, func(), error) {
	if !noGPU {
		address, err := backend.Map(bytes)
		return address, func() { backend.Unmap(address, bytes) }, err
	}
	host, err := hostRuntime()
	result := new(uintptr)
	var pinner runtime.Pinner // the runtime takes its address as an integer
	defer pinner.Unpin()
	pinner.Pin(result)
	if err != nil || host.Call(abi.Latest, "cudaMalloc", []uintptr{uintptr(unsafe.Pointer(result)), uintptr(bytes)}) != cudart.Success {
		return 0, nil, abi.AllocFailed.Errorf("the host-memory runtime has no room for %d bytes", bytes)
	}
	return backend.Addr(*result), func() { host.Call(abi.Latest, "cudaFree", []uintptr{*result}) }, nil
}

// blaslt_cublas_serve does a call when NVIDIA's libcublas is not in use, and returns the function's result.
//
//export blaslt_cublas_serve
func blaslt_cublas_serve(release int32, arguments, settings uintptr) (result int64) { //nolint:revive // a C name
	r := newCublasRequest(arguments, settings)
	defer cublasRequests.Put(r)
	switch r.Callee().Routine {
	case cublas.StatusName:
		return int64(statusName(0, abi.Status(r.Value)))
	case cublas.StatusString:
		return int64(statusString(0, abi.Status(r.Value)))
	case cublas.CudartVersion:
		return int64(cudartVersion(abi.Release(release)))
	default:
		return int64(r.serve(abi.Release(release)))
	}
}

func (r *cublasRequest) serve(release abi.Release) (status int32) {
	name := r.Callee().Name
	defer guard(name, &status)
	traceCall(name)
	var err error
	switch r.Callee().Routine {
	case cublas.Version:
		return int32(report(name, deliver(r.C, "version", int32(version(release)))))
	case cublas.Property:
		return int32(report(name, property(release, int32(r.Value), r.C)))
	case cublas.Create:
		r.request.library, err = readSettings(release)
	default:
		r.request.library, err = library(release)
	}
	if err == nil {
		err = r.Serve(r)
	}
	return int32(report(name, err))
}

// What blaslt_cublas_offer returns for a call that the front is to give to NVIDIA's library.
const (
	leave       = -1
	leaveAlways = -2
)

// blaslt_cublas_offer takes a product from NVIDIA's libcublas and returns its status, or leaves it.
//
//export blaslt_cublas_offer
func blaslt_cublas_offer(release int32, arguments, settings, resender, vendor uintptr) (status int32) { //nolint:revive // a C name
	r := newCublasRequest(arguments, settings)
	defer cublasRequests.Put(r)
	name := r.Callee().Name
	defer guard(name, &status)
	traceCall(name)
	current, err := library(abi.Release(release))
	if err != nil {
		return leave
	}
	r.request.library = current
	r.products, _ = r.Products() // NVIDIA's library reports what is wrong
	verdict := r.offer()
	if verdict == backend.Take {
		if untouched, err := r.take(); err == nil || !untouched {
			return int32(report(name, err))
		}
	}
	if r.request.isWatched() {
		return int32(report(name, r.leaveInView(func() error {
			if status := abi.Status(C.resend(C.uintptr_t(resender), C.uintptr_t(arguments), C.uintptr_t(vendor))); status != abi.Success {
				return status.Errorf("NVIDIA's library returned %v", status)
			}
			return nil
		})))
	}
	if verdict != backend.LeaveAlways || process().cacheCapacity.Load() == 0 {
		return leave
	}
	descriptors.AllowReplays()
	return leaveAlways
}

// offer is Take only if it is for every group.
func (r *cublasRequest) offer() backend.Verdict {
	verdict := backend.Leave
	r.calls = r.calls[:0]
	for i := range r.products {
		product := &r.products[i]
		if !r.Offerable(product) {
			return backend.LeaveAlways
		}
		var call blaslt.Call
		if call, verdict = r.request.library.Offer(&product.Problem, &product.Args); verdict != backend.Take {
			break
		}
		r.calls = append(r.calls, call)
	}
	return verdict
}

// take reports, with an error, whether the inputs are as they were, so that NVIDIA's library can still do the call.
func (r *cublasRequest) take() (untouched bool, err error) {
	untouched = true
	for _, call := range r.calls {
		err = r.request.execute(r.Callee().Name, call)
		if status := abi.StatusOf(err); status == abi.NotSupported || status == abi.InvalidValue {
			break // a refusal changes nothing
		}
		if untouched = untouched && !call.Problem.ReadsC(call.Args); err != nil {
			break
		}
	}
	return untouched, err
}

// blaslt_cublas_record tells cublas/front/replay.c how to repeat a product that was taken.
//
//export blaslt_cublas_record
func blaslt_cublas_record(release int32, arguments, settings uintptr) unsafe.Pointer { //nolint:revive // a C name
	r := newCublasRequest(arguments, settings)
	defer cublasRequests.Put(r)
	defer guard(r.Callee().Name, nil)
	var err error
	if r.request.library, err = library(abi.Release(release)); err != nil {
		return nil
	}
	if r.products, _ = r.Products(); len(r.products) == 0 {
		return nil
	}
	r.request.Problem, r.request.Args = r.products[0].Problem, r.products[0].Args // before the offer aligns the workspace
	if r.offer() != backend.Take {
		return nil
	}
	return unsafe.Pointer(r.request.record())
}

// A vendorPlan is a call of NVIDIA's libcublas, as observers see it.
type vendorPlan func() error

func (run vendorPlan) Run(*backend.Args) error { return run() }
func (vendorPlan) Route(*backend.Args) string  { return "" }

// leaveInView makes NVIDIA's one call inside the observers of each of its groups.
func (r *cublasRequest) leaveInView(run vendorPlan) error {
	for i := range r.products {
		if product := &r.products[i]; product.Check() == nil {
			call := blaslt.Call{Problem: &product.Problem, Args: &product.Args, Plan: run, Backend: "cublas", OnDevice: true}
			product.Args.MantissaBits = 0 // that is NVIDIA's to write
			run = func() error { return r.request.execute(r.Callee().Name, call) }
		}
	}
	return run()
}
