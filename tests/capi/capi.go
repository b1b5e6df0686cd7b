// Package capi calls a shared library through its C ABI, knowing nothing of it but names.
package capi

import (
	"fmt"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
)

// A Library is a shared library that stays loaded.
type Library struct{ library dl.Library }

// Open loads a library by its path or soname.
func Open(path string) (*Library, error) {
	library, err := dl.Open(path)
	if err != nil {
		return nil, err
	}
	return &Library{library}, nil
}

// Call calls a function that returns a status, and panics if there is none of that name. An argument may be
// uintptr(unsafe.Pointer(p)), written out in the call.
//
//go:uintptrescapes
func (l *Library) Call(function string, args ...uintptr) int32 {
	found := l.library.Function(function)
	if found == 0 {
		panic(fmt.Errorf("the library has no %s", function))
	}
	return int32(found.Call(args...))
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
