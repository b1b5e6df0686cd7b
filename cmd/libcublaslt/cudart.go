package main

// #include <stdint.h>
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/cudart"
)

var hostRuntime = sync.OnceValues(func() (*cudart.Runtime, error) {
	const runtimesShare = 64 // of the bytes at tableRoot
	return cudart.Open(backend.At[backend.Addr](tableRoot().Plus(runtimesShare)), os.Stderr)
})

// blaslt_cudart serves the fronts in cudart/front.
//
//export blaslt_cudart
func blaslt_cudart(release int32, name *C.char, args *C.uintptr_t) int32 { //nolint:revive // a C name
	host, err := hostRuntime()
	if err != nil {
		return int32(cudart.OutOfMemory)
	}
	return int32(host.Call(abi.Release(release), C.GoString(name), unsafe.Slice((*uintptr)(unsafe.Pointer(args)), cudart.MaxArity)))
}
