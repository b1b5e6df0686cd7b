package gputest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
)

// BuildEmulator compiles libcuda.so.1 and vendor.so into a folder.
func BuildEmulator(folder string) error {
	_, here, _, _ := runtime.Caller(0)
	sources := filepath.Dir(here)
	for _, library := range [...]struct{ source, file, soname string }{
		{"driver.cpp", "libcuda.so.1", "libcuda.so.1"}, {"vendor.cpp", "vendor.so", "libcublasLt.so.13"},
	} {
		build := exec.Command("g++", "-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-fno-strict-aliasing",
			"-fcf-protection=none", "-fPIC", "-shared", "-Wl,-Bsymbolic,--default-symver,-soname,"+library.soname,
			"-I", filepath.Join(sources, "../kernels/src"), filepath.Join(sources, "testdata", library.source), "-o", filepath.Join(folder, library.file))
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
	}
	return nil
}
