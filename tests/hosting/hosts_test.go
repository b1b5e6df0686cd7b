package hosting

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPreloadingStartsNoThread(t *testing.T) {
	expectParts(t, output(t, preload("13"), "cat", "/proc/self/status", "/proc/self/maps"), "\nThreads:\t1\n", soname("13"))
}

// The library does not depend on ours, so the loader runs its constructor first.
func TestCallFromAnEarlierConstructor(t *testing.T) {
	early := compile(t, t.TempDir()+"/early.so", "-shared", "-fPIC", "-DAS_CONSTRUCTOR", "-I"+headers, sources+"product.c")
	empty := program(t, writeFile(t, t.TempDir()+"/main.c", "int main(void) {}\n"), "-Wl,--no-as-needed,--allow-shlib-undefined", early)
	expect(t, output(t, preload("13"), empty), wantProduct)
}

func TestCoreIsFoundThroughALink(t *testing.T) {
	client, folder := program(t, "-I"+headers, sources+"product.c", front("13")), t.TempDir()
	must(t, os.Symlink(front("13"), filepath.Join(folder, soname("13"))))
	expect(t, output(t, []string{"LD_LIBRARY_PATH=" + folder}, client), wantProduct)
}

func TestMissingCoreIsNamed(t *testing.T) {
	client, folder := program(t, "-I"+headers, sources+"product.c", front("13")), t.TempDir()
	writeFile(t, filepath.Join(folder, soname("13")), readFile(t, front("13")))
	log := output(t, []string{"LD_LIBRARY_PATH=" + folder}, "sh", "-c", `"$0"; echo exit $?`, client)
	expectParts(t, log, "blaslt: cannot start", "/libblaslt-core.so", "exit 1")
}

func TestGoHost(t *testing.T) {
	host := filepath.Join(t.TempDir(), "host")
	output(t, nil, "go", "build", "-buildvcs=false", "-o", host, "./testdata/gohost")
	expect(t, output(t, nil, host, front("13")), "ok\n")
}

func TestPythonMultiprocessing(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		skip(t, "there is no python3")
	}
	expect(t, output(t, nil, "python3", "-Wignore", "testdata/pool.py", front("13")), strings.Repeat("ok\n", 3))
}
