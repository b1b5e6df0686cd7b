package backend

import (
	"runtime"
	"strings"
)

// FaultAddress returns the address behind a recovered panic, if it is a memory fault that has one.
func FaultAddress(cause any) (address uintptr, ok bool) {
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		return fault.Addr(), true
	}
	return 0, false
}

// IsFirstPageFault reports the fault for which Go gives no address: that of NULL or a small integer.
func IsFirstPageFault(cause any) bool {
	fault, ok := cause.(runtime.Error)
	return ok && strings.Contains(fault.Error(), "invalid memory address")
}
