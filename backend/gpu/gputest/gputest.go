// Package gputest gives tests a GPU. With the flag -gpu it is the real one. Without, it is an
// emulated one, which runs the portable kernels' source on the CPU beside a small stand-in for
// NVIDIA's library.
package gputest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
	"github.com/blaslt/blaslt/backend/gpu"
)

// Real is the flag -gpu.
var Real = flag.Bool("gpu", false, "use the real GPU and NVIDIA's library, not emulated ones")

// A Device is a GPU, and the suite's Memory on it.
type Device struct {
	*gpu.Context
	// VendorLibrary is the path of the library that goes with it, or "" for the usual search.
	VendorLibrary string
}

// Open skips the test when it can neither use nor emulate a GPU.
func Open(t testing.TB) Device {
	t.Helper()
	vendor := os.Getenv("BLASLT_VENDOR_LIBRARY")
	if !*Real {
		if _, err := exec.LookPath("g++"); err != nil || !dl.Available {
			t.Skip("SKIPPED: emulating a GPU needs g++ and cgo")
		}
		var err error
		if vendor, err = emulate(); err != nil {
			t.Fatal(err)
		}
	}
	driver, err := gpu.Open()
	if err != nil {
		t.Fatal(err)
	}
	context, err := driver.Enter(0)
	if err != nil {
		t.Fatal(err)
	}
	context.Leave()
	return Device{context, vendor}
}

// NeedReal is Open for a test that only hardware can run.
func NeedReal(t testing.TB) Device {
	t.Helper()
	if !*Real {
		t.Skip("SKIPPED: needs a GPU; run `make test-gpu`")
	}
	return Open(t)
}

// emulate loads both stand-ins. A later dlopen of libcuda.so.1 then finds this one by its soname.
var emulate = sync.OnceValues(func() (vendor string, err error) {
	folder, err := os.MkdirTemp("", "blaslt-gpu")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // a leftover temporary folder fails no test
	_, source, _, _ := runtime.Caller(0)
	for _, library := range [...][2]string{{"driver.cpp", "libcuda.so.1"}, {"vendor.cpp", "libcublasLt-fake.so"}} {
		vendor = filepath.Join(folder, library[1])
		build := exec.Command("g++", "-std=c++17", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-fno-strict-aliasing", "-fcf-protection=none",
			"-fPIC", "-shared", "-Wl,-Bsymbolic,-soname,"+library[1], "-I../../kernels/src", library[0], "-o", vendor)
		build.Dir = filepath.Join(filepath.Dir(source), "testdata")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
		if _, err := dl.Open(vendor); err != nil {
			return "", err
		}
	}
	return filepath.Base(vendor), nil
})

// Must runs a step with the context current, and panics if it fails.
func (d Device) Must(step func() error) {
	context, err := d.Enter(0)
	if err == nil {
		defer context.Leave()
		err = step()
	}
	if err != nil {
		panic(err)
	}
}

// Alloc returns device memory.
func (d Device) Alloc(bytes int64) (address backend.Addr) {
	d.Must(func() (err error) {
		address, err = d.Allocate(bytes)
		return err
	})
	return address
}

// Free releases it.
func (d Device) Free(address backend.Addr) { d.Must(func() error { return d.Context.Free(address) }) }

func (d Device) Write(to backend.Addr, data []byte) {
	d.Must(func() error { return d.Context.Write(to, data, 0) })
}

func (d Device) Read(from backend.Addr, data []byte) {
	d.Must(func() error { return d.Context.Read(from, data, 0) })
}
