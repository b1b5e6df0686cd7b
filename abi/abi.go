// Package abi holds the facts of the cuBLASLt C interface: its constants, its statuses and the few
// structs that cross it. The text files in tables/ are their one source; gen/ turns those into Go
// constants, headers, exports, the front and its version scripts.
package abi

import (
	"encoding/binary"
	"errors"
	"fmt"
)

//go:generate go run ./gen ..

// Release is the major version in a soname: 11, 12 or 13.
type Release int32

// Latest is the release that headers/ describes.
const Latest Release = 13

// Versions is what cublasLtGetVersion and cublasLtGetCudartVersion report when there is no NVIDIA
// library to ask: the last release of the line whose interface blaslt has in full.
func (r Release) Versions() (library, cudart uint64) {
	switch r {
	case 11:
		return 111103, 11080
	case 12:
		return 120902, 12080
	default:
		return 130300, 13000
	}
}

// SplitVersion takes apart a version such as 130300.
func SplitVersion(whole uint64) (major, minor, patch int) {
	return int(whole / 10000), int(whole / 100 % 100), int(whole % 100)
}

// Algo is cublasLtMatmulAlgo_t.
type Algo [8]uint64

// OwnAlgoMagic starts the algos that blaslt makes.
const OwnAlgoMagic = "blaslt"

// IsOwn reports whether blaslt made the algo.
func (a Algo) IsOwn() bool {
	return string(binary.LittleEndian.AppendUint64(nil, a[0])[:len(OwnAlgoMagic)]) == OwnAlgoMagic
}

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
