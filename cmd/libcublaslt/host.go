// Command libcublaslt is the core of the shared library, built with -buildmode=c-shared. The fronts in front/
// load it and call its exports.
package main

import "C"

import (
	"runtime/debug"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/cmd/libcublaslt/guest"
)

func main() {}

// tableRoot is the address of 64 bytes, zero at first, that stay the same in forked children.
func tableRoot() backend.Addr { return backend.Addr(guest.TableRoot()) }

// guard, deferred by each export, keeps a panic from ending the host. Status is nil if the export has none.
func guard(function string, status *int32) {
	if cause := recover(); cause != nil {
		reported := report(function, panicError(cause))
		if status != nil {
			*status = int32(reported)
		}
	}
}

func panicError(cause any) error {
	if address, ok := backend.FaultAddress(cause); ok {
		return abi.InvalidValue.Errorf("an argument points to %#x, which cannot be read or written", address)
	}
	if backend.IsFirstPageFault(cause) {
		return abi.InvalidValue.Errorf("an argument points into the first page of memory")
	}
	return abi.InternalError.Errorf("a bug in blaslt: %v\n%s", cause, debug.Stack())
}

// blaslt_refuse logs why a call failed that the front took to NVIDIA's library.
//
//export blaslt_refuse
func blaslt_refuse(function *C.char, status int32, what, why *C.char) { //nolint:revive // a C name
	name := C.GoString(function)
	defer guard(name, nil)
	report(name, abi.Status(status).Errorf("%s: %s", C.GoString(what), C.GoString(why)))
}
