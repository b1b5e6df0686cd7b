// Command gohost is a Go program that calls blaslt: two Go runtimes in one process.
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

// Returns the status of making a layout at the given address, or at a good one.
static int create_layout(void* library, unsigned long address) {
  int (*create)(void**, int, long, long, long) = dlsym(library, "cublasLtMatrixLayoutCreate");
  int (*destroy)(void*) = dlsym(library, "cublasLtMatrixLayoutDestroy");
  void* layout;
  int status = create(address ? (void**)address : &layout, 0, 2, 2, 2);
  return status ? status : destroy(layout);
}
*/
import "C"

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
)

func main() {
	library := C.dlopen(C.CString(os.Args[1]), C.RTLD_NOW)
	if library == nil {
		log.Fatal(C.GoString(C.dlerror()))
	}
	const invalidValue, unmapped = 7, 0x2000
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for i := range 500 {
				if C.create_layout(library, 0) != 0 || C.create_layout(library, unmapped) != invalidValue || !ownFaultPanics() {
					log.Fatal("a call or a fault went to the wrong runtime")
				}
				if i%100 == 0 {
					runtime.GC() // preempts the other threads with signals
				}
			}
		})
	}
	callers.Wait()
	fmt.Println("ok")
}

var nowhere *int

func ownFaultPanics() (panicked bool) {
	defer func() { panicked = recover() != nil }()
	*nowhere = 1
	return false
}
