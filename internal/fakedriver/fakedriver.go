// Package fakedriver gives tests a CUDA driver with memory and events, so that the tool's GPU paths run anywhere.
package fakedriver

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/blaslt/blaslt/backend/dl"
)

// CapturedStream is always being captured into a graph.
const CapturedStream = 7

//go:embed testdata/libcuda.c
var source string

// Load makes the fake this process's libcuda.so.1. It must come before the first gpu.Open.
func Load() error {
	folder, err := os.MkdirTemp("", "fakedriver")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "libcuda.so.1")
	compiler := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", path, "-xc", "-")
	compiler.Stdin = strings.NewReader(source)
	if complaints, err := compiler.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, complaints)
	}
	_, err = dl.Open(path)
	return err
}
