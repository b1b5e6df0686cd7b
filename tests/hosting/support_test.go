// Package hosting tests the built libraries from outside: their symbols and headers, how they find and
// forward to NVIDIA's library, and hosts that are not C. `make test-loader` runs it.
package hosting

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	headers     = "../../headers"
	sources     = "../c/loader/"
	wantProduct = "19 43 22 50\n" // what product.c prints
)

var (
	libDir   = os.Getenv("BLASLT_TEST_LIB")
	compiler = cmp.Or(os.Getenv("CC"), "cc")
	releases = []string{"11", "12", "13"}
)

func TestMain(m *testing.M) {
	if libDir == "" {
		fmt.Println("SKIP: these tests need the built libraries; run `make test-loader`")
		return
	}
	m.Run()
}

func skip(t *testing.T, why string) {
	t.Helper()
	fmt.Printf("SKIP %s: %s\n", t.Name(), why)
	t.SkipNow()
}

func soname(release string) string { return "libcublasLt.so." + release }

func front(release string) string { return filepath.Join(libDir, soname(release)) }

// inToolkit is the folder of NVIDIA's release that holds file.
func inToolkit(t *testing.T, release, file string) string {
	t.Helper()
	variable := "CUDA" + release + "_HOME"
	home := os.Getenv(variable)
	if home == "" {
		skip(t, variable+" is not set")
	}
	for _, folder := range []string{"lib", "lib64", "include", "targets/*/include"} {
		if found, _ := filepath.Glob(filepath.Join(home, folder, file)); len(found) > 0 {
			return filepath.Dir(found[0])
		}
	}
	t.Fatalf("%s has no %s", variable, file)
	return ""
}

// output runs a command that must succeed, with env added to the environment.
func output(t *testing.T, env []string, command ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "BLASLT_VENDOR_LIBRARY=", "BLASLT_BACKEND=cpu", "CUBLASLT_LOG_LEVEL=0")
	cmd.Env = append(cmd.Env, env...)
	cmd.WaitDelay = time.Second
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, text)
	}
	return string(text)
}

func compile(t *testing.T, path string, args ...string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	output(t, nil, append(strings.Fields(compiler), append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-o", path}, args...)...)...)
	return path
}

func program(t *testing.T, args ...string) string {
	t.Helper()
	return compile(t, filepath.Join(t.TempDir(), "program"), args...)
}

// onBlaslt builds a program with our headers and library.
func onBlaslt(t *testing.T, args ...string) string {
	t.Helper()
	return program(t, append(args, "-I"+headers, front("13"), "-Wl,-rpath,"+libDir+",--disable-new-dtags", "-ldl")...)
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// preload is the environment that preloads a front. LD_PRELOAD itself cannot hold a path with a space.
func preload(release string) []string {
	return []string{"LD_LIBRARY_PATH=" + libDir, "LD_PRELOAD=" + soname(release)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func expectParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
