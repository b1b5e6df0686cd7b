package main

import (
	"runtime/debug"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

func guardedStatus(body func()) (status int32) {
	defer guard("cublasLtTest", &status)
	body()
	return int32(abi.Success)
}

func TestGuardTurnsPanicsIntoStatuses(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var none []int
	for name, c := range map[string]struct {
		body func()
		want abi.Status
	}{
		"no panic":       {func() {}, abi.Success},
		"panic":          {func() { panic("a broken invariant") }, abi.InternalError},
		"bad index":      {func() { none[len(none)]++ }, abi.InternalError},
		"the first page": {func() { *backend.At[int](8) = 1 }, abi.InvalidValue},
		"unmapped":       {func() { *backend.At[int](0x2000) = 1 }, abi.InvalidValue},
	} {
		if got := abi.Status(guardedStatus(c.body)); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
