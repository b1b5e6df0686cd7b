// Package abi holds the facts of the cuBLASLt C interface: its constants, its statuses and the few
// structs that cross it. The text files in tables/ are their one source; gen/ turns those into Go
// constants, headers, exports, the front and its version scripts.
package abi

import (
	"errors"
	"fmt"
)

//go:generate go run ./gen ..

// Release is the major version in a soname: 11, 12 or 13.
type Release int32

// Latest is the release that headers/ describes.
const Latest Release = 13

// Version is what cublasLtGetVersion reports when there is no NVIDIA library to ask: the last
// release of the line whose interface blaslt has in full.
func (r Release) Version() (major, minor, patch int) {
	switch r {
	case 11:
		return 11, 11, 3
	case 12:
		return 12, 9, 2
	default:
		return 13, 3, 0
	}
}

// CudartVersion is the CUDA runtime that goes with Version.
func (r Release) CudartVersion() int {
	switch r {
	case 11:
		return 11080
	case 12:
		return 12080
	default:
		return 13000
	}
}

// Algo is cublasLtMatmulAlgo_t.
type Algo [8]uint64

// HeuristicResult is cublasLtMatmulHeuristicResult_t.
type HeuristicResult struct {
	Algo      Algo
	Workspace uint64
	State     Status
	Waves     float32
	_         [4]int32
}

// Error is a refusal or a failure: the status that the C caller gets, and why.
type Error struct {
	Status Status
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Errorf returns an Error with this status.
func (s Status) Errorf(format string, args ...any) error {
	return &Error{s, fmt.Sprintf(format, args...)}
}

// StatusOf is the status that reports err to a C caller.
func StatusOf(err error) Status {
	if err == nil {
		return Success
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Status
	}
	return InternalError
}

// nameIn spells an enum's value, or its number if it has no name.
func nameIn[T ~int32](names map[T]string, value T) string {
	if name, ok := names[value]; ok {
		return name
	}
	return fmt.Sprint(int32(value))
}
