package libs

/*
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t word;

// Both of our ABIs pass integers and pointers in whole words, and let a callee ignore the spare ones.
static int call(void *f, const word *w) {
	return ((int (*)(word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word))f)(
		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15]);
}

// They also give floating-point arguments registers of their own, wherever those stand in the list.
#define CALL_SCALED(name, real) \
	static int name(void *f, const word *w) { \
		return ((int (*)(real, real, word, word, word, word, word, word, word, word, word, word, word, word, word, word, \
			word, word))f)(1, 0, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], \
			w[14], w[15]); \
	}
CALL_SCALED(call_float, float)
CALL_SCALED(call_double, double)
*/
import "C"

import (
	"unsafe"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
)

type word = C.word

// words are the integer and pointer arguments of a call.
type words [16]word

type sharedObject struct{ library dl.Library }

func dlopen(path string) (sharedObject, error) {
	library, err := dl.Open(path)
	return sharedObject{library}, err
}

// A function is the address of a C function, or nil.
type function struct{ address unsafe.Pointer }

func (o sharedObject) find(symbol string) function {
	return function{backend.Addr(o.library.Function(symbol)).Pointer()}
}

func (f function) call(args *words) int { return int(C.call(f.address, &args[0])) }

// callScaled also passes an alpha of 1 and a beta of 0.
func (f function) callScaled(double bool, args *words) int {
	if double {
		return int(C.call_double(f.address, &args[0]))
	}
	return int(C.call_float(f.address, &args[0]))
}

func goString(address word) string { return C.GoString(backend.At[C.char](backend.Addr(address))) }

// allocate returns a copy of the values in C memory.
func allocate[T any](values ...T) word {
	address := backend.Addr(C.malloc(C.size_t(len(values)) * C.size_t(unsafe.Sizeof(values[0]))))
	copy(backend.Slice[T](address, len(values)), values)
	return word(address)
}

func free(address word) { C.free(backend.Addr(address).Pointer()) }
