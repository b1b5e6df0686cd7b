package main

// #include <stdlib.h>
import "C"

import (
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

func versions(release abi.Release) (own, cudart uint64) {
	if current, err := library(release); err == nil {
		return current.Versions()
	}
	return release.Versions()
}

func version(release abi.Release) uint64 {
	own, _ := versions(release)
	return own
}

func cudartVersion(release abi.Release) uint64 {
	_, cudart := versions(release)
	return cudart
}

func property(release abi.Release, kind int32, value backend.Addr) error {
	if !abi.Property(kind).Known() {
		return abi.InvalidValue.Errorf("property %d is unknown", kind)
	}
	major, minor, patch := abi.SplitVersion(version(release))
	parts := [...]int{abi.MajorVersion: major, abi.MinorVersion: minor, abi.PatchLevel: patch}
	return deliver(value, "value", int32(parts[kind]))
}

var statusTexts = map[abi.Status]struct{ name, meaning string }{
	abi.Success:         {"CUBLAS_STATUS_SUCCESS", "success"},
	abi.NotInitialized:  {"CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
	abi.AllocFailed:     {"CUBLAS_STATUS_ALLOC_FAILED", "memory could not be allocated"},
	abi.InvalidValue:    {"CUBLAS_STATUS_INVALID_VALUE", "an argument has an invalid value"},
	abi.ArchMismatch:    {"CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature that the call needs"},
	abi.MappingError:    {"CUBLAS_STATUS_MAPPING_ERROR", "device memory could not be accessed"},
	abi.ExecutionFailed: {"CUBLAS_STATUS_EXECUTION_FAILED", "the operation failed to run"},
	abi.InternalError:   {"CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
	abi.NotSupported:    {"CUBLAS_STATUS_NOT_SUPPORTED", "the operation is not supported"},
	abi.LicenseError:    {"CUBLAS_STATUS_LICENSE_ERROR", "a license check failed"},
}

func statusName(_ abi.Release, status abi.Status) backend.Addr {
	return lastingText(statusTexts[status].name)
}

func statusString(_ abi.Release, status abi.Status) backend.Addr {
	return lastingText(statusTexts[status].meaning)
}

var lastingTexts sync.Map

// lastingText returns a C string that callers may keep for ever.
func lastingText(text string) backend.Addr {
	if text == "" {
		text = "unrecognized status"
	}
	kept, ok := lastingTexts.Load(text)
	if !ok {
		kept = backend.Addr(unsafe.Pointer(C.CString(text)))
		lastingTexts.Store(text, kept)
	}
	return kept.(backend.Addr)
}
