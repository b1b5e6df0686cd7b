package dl

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t word;
typedef struct { word w[16]; } words;

// A callee ignores the arguments that it does not have.
static word call(word function, words a) {
	typedef word any(word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word);
	return ((any*)function)(a.w[0], a.w[1], a.w[2], a.w[3], a.w[4], a.w[5], a.w[6], a.w[7],
		a.w[8], a.w[9], a.w[10], a.w[11], a.w[12], a.w[13], a.w[14], a.w[15]);
}
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
)

// Available says whether Open can succeed.
const Available = true

// Open loads a library.
func Open(name string) (Library, error) {
	runtime.LockOSThread() // dlerror belongs to the thread
	defer runtime.UnlockOSThread()
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	if handle := C.dlopen(cName, C.RTLD_NOW|C.RTLD_LOCAL); handle != nil {
		return Library(handle), nil
	}
	return 0, errors.New(C.GoString(C.dlerror()))
}

// Function finds a function by its name.
func (l Library) Function(name string) Function {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return Function(C.dlsym(backend.Addr(l).Pointer(), cName))
}

func (f Function) call(args *[16]uintptr) uintptr {
	if f == 0 {
		return Missing
	}
	return uintptr(C.call(C.word(f), *(*C.words)(unsafe.Pointer(args))))
}
