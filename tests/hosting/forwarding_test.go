package hosting

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeVendor builds a stand-in for NVIDIA's library, as folder/libcublasLt.so.13, with the symbol version of release.
func fakeVendor(t *testing.T, folder, release string, number int) string {
	t.Helper()
	return compile(t, filepath.Join(folder, soname("13")), "-shared", "-fPIC", "-I"+headers, fmt.Sprint("-DNUMBER=", number),
		sources+"fake_vendor.c", "-Wl,-soname,"+soname(release)+",--default-symver,-Bsymbolic")
}

func fakeCublas(t *testing.T, path string) string {
	t.Helper()
	return compile(t, path, "-shared", "-fPIC", "-I"+headers, sources+"fake_cublas.c", front("13"))
}

func TestCallsOfNVIDIAsLibrariesAreForwarded(t *testing.T) {
	for _, name := range []string{"libcublas.so.13", "libcublas-0a1b2c3d.so.13.1", "libcusolver.so.12"} {
		t.Run(name, func(t *testing.T) { checkForwarding(t, name) })
	}
}

func checkForwarding(t *testing.T, caller string) {
	folder := t.TempDir()
	fakeVendor(t, folder, "13", 101)
	client := onBlaslt(t, sources+"forwarding.c", fakeCublas(t, filepath.Join(folder, caller)))
	expect(t, output(t, []string{"LD_LIBRARY_PATH=" + folder}, client), `matmul 99
create 0
version 130099
tail call 99
private 2870
private 2870
core 0
application's garbage 7
application's create 0
application's destroy 0
`)
	missing := []string{"BLASLT_VENDOR_LIBRARY=" + folder + "/missing"}
	expect(t, output(t, missing, client), "matmul 15\ncreate 15\n")
	expectParts(t, output(t, append(missing, "CUBLASLT_LOG_LEVEL=1"), client), "[cublasLtMatmul]", folder+"/missing")
}

func TestSearchOrder(t *testing.T) {
	root := t.TempDir()
	identify := onBlaslt(t, sources+"identify.c")
	in := func(folder string) string { return filepath.Join(root, folder) }
	extension := compile(t, in("site-packages/numpy/core.so"), "-shared", "-xc", os.DevNull)

	// Each place is added to those before it, and must win over them.
	env, opened := []string{"VIRTUAL_ENV=", "CONDA_PREFIX=", "LD_LIBRARY_PATH="}, []string{identify}
	for i, place := range []struct{ folder, variable, open string }{
		{folder: "toolkit/lib64", variable: "CUDA_HOME=" + in("toolkit")},
		{folder: "conda/lib", variable: "CONDA_PREFIX=" + in("conda")},
		{folder: "venv/lib/python3.12/site-packages/nvidia/cublas/lib", variable: "VIRTUAL_ENV=" + in("venv")},
		{folder: "with space", variable: "LD_LIBRARY_PATH=" + libDir + ":" + in("with space")},
		{folder: "site-packages/nvidia/cu13/lib", open: extension},
		{folder: "mapped", open: in("mapped/" + soname("13"))},
		{folder: "beside", open: fakeCublas(t, in("beside/libcublas.so.13"))},
		{folder: "chosen folder", variable: "BLASLT_VENDOR_LIBRARY=" + in("chosen folder")},
		{folder: "chosen file", variable: "BLASLT_VENDOR_LIBRARY=" + in("chosen file/"+soname("13"))},
	} {
		fakeVendor(t, in(place.folder), "13", 100+i)
		if place.open != "" {
			opened = append(opened, place.open)
		} else {
			env = append(env, place.variable)
		}
		if got := strings.TrimSpace(output(t, env, opened...)); got != fmt.Sprint(100+i) {
			t.Errorf("the copy in %q is number %d, but %s answered", place.folder, 100+i, got)
		}
	}
}

func TestSearchRefusesImpostors(t *testing.T) {
	identify := onBlaslt(t, sources+"identify.c")
	for path, reason := range map[string]string{
		front("13"): "it is blaslt",
		writeFile(t, t.TempDir()+"/"+soname("13"), readFile(t, front("13"))): "it is blaslt",
		fakeVendor(t, t.TempDir(), "12", 112):                                "another release",
		writeFile(t, t.TempDir()+"/text", strings.Repeat("%s%n", 100)):       "invalid ELF header",
	} {
		log := output(t, []string{"BLASLT_VENDOR_LIBRARY=" + path, "CUBLASLT_LOG_LEVEL=1"}, identify)
		expectParts(t, log, "[cublasLtCtxInit]", path, reason, "15\n")
	}
}

func TestNVIDIAsCublasAnswersAsWithoutUs(t *testing.T) {
	client := program(t, sources+"real_cublas.c", "-ldl")
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			name := "libcublas.so." + release
			cublas := filepath.Join(inToolkit(t, release, name), name)
			answers, _, _ := strings.Cut(output(t, nil, client, cublas), "\n")
			expectParts(t, answers, "release "+release)
			expect(t, output(t, preload(release), client, cublas), answers+"\n"+front(release)+"\n")
		})
	}
}
