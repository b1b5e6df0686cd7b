// Package capi calls a shared library through its C ABI, knowing nothing of it but names.
package capi

/*
#cgo CFLAGS: -Wall -Wextra -Werror -Wno-unused-parameter
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Every argument here is an integer or a pointer, and on Linux a function ignores surplus ones.
typedef uintptr_t W;
static W call(void *function, const W *a) {
	return ((W (*)(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W))function)(
		a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
)

// A Library is a shared library that stays loaded.
type Library struct{ handle unsafe.Pointer }

// Open loads a library by its path or soname.
func Open(path string) (*Library, error) {
	runtime.LockOSThread() // dlerror is per thread
	defer runtime.UnlockOSThread()
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	handle := C.dlopen(name, C.RTLD_NOW)
	if handle == nil {
		return nil, errors.New(C.GoString(C.dlerror()))
	}
	return &Library{handle}, nil
}

// Call calls a function that returns a status, and panics if there is none of that name. An argument may be
// uintptr(unsafe.Pointer(p)), written out in the call.
//
//go:uintptrescapes
func (l *Library) Call(function string, args ...uintptr) int32 {
	name := C.CString(function)
	defer C.free(unsafe.Pointer(name))
	address := C.dlsym(l.handle, name)
	if address == nil {
		panic(fmt.Errorf("the library has no %s", function))
	}
	var words [16]C.W
	for i, arg := range args {
		words[i] = C.W(arg)
	}
	return int32(C.call(address, &words[0]))
}

// DeviceMemory is a reference.Memory on top of a CUDA runtime.
type DeviceMemory struct{ Runtime *Library }

const hostToDevice, deviceToHost = 1, 2

func must(function string, status int32) {
	if status != 0 {
		panic(fmt.Errorf("%s returned %d", function, status))
	}
}

// Alloc is cudaMalloc.
func (m DeviceMemory) Alloc(bytes int64) (address backend.Addr) {
	must("cudaMalloc", m.Runtime.Call("cudaMalloc", uintptr(unsafe.Pointer(&address)), uintptr(bytes)))
	return address
}

// Free is cudaFree.
func (m DeviceMemory) Free(address backend.Addr) {
	must("cudaFree", m.Runtime.Call("cudaFree", uintptr(address)))
}

func (m DeviceMemory) Write(to backend.Addr, data []byte) {
	must("cudaMemcpy", m.Runtime.Call("cudaMemcpy", uintptr(to), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), hostToDevice))
}

func (m DeviceMemory) Read(from backend.Addr, data []byte) {
	must("cudaMemcpy", m.Runtime.Call("cudaMemcpy", uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(from), uintptr(len(data)), deviceToHost))
}
