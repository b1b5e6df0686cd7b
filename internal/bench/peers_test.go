package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
)

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], workerArguments) {
		m.Run()
	} else if err := Serve(); err != nil {
		panic(err)
	}
}

// standIn builds testdata/peer.c where SciPy keeps its OpenBLAS.
func standIn(t *testing.T) []string {
	t.Helper()
	if !dl.Available {
		t.Skip("SKIPPED: a peer needs cgo")
	}
	site := filepath.Join(t.TempDir(), "site [packages]")
	if err := os.MkdirAll(site+"/scipy.libs", 0o700); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "testdata/peer.c", "-o", site+"/scipy.libs/libscipy_openblas-1f.so")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return []string{site}
}

func TestAPeerStartsWithoutTheMachinesTuning(t *testing.T) {
	t.Setenv("OPENBLAS_CORETYPE", "Prescott")
	t.Setenv("OPENBLAS_NUM_THREADS", "1")
	t.Setenv("OMP_WAIT_POLICY", "passive")
	setup := Setup{Peers: standIn(t), Threads: 3}
	if c := open(t, setup, "peers")[0]; c.Hardware[1] != "peer: core= wait= threads=3" || len(c.Absent) != 2 {
		t.Errorf("got %q, without %v", c.Hardware, c.Absent)
	}
	setup.AVX2 = true
	if got := setup.workerEnvironment(); !slices.Contains(got, "OPENBLAS_CORETYPE=Haswell") || slices.Contains(got, "OPENBLAS_CORETYPE=Prescott") {
		t.Errorf("held to AVX2, got %q", got)
	}
}

func TestAPeersFastestRightWayCounts(t *testing.T) {
	contestants := open(t, Setup{Peers: standIn(t)}, "cpu", "openblas")
	for _, c := range []struct {
		problem       string
		status        Status
		route, reason string
	}{
		{"f32 TN 200x1x200", OK, "OpenBLAS sgemm f32", "left out as inexact: OpenBLAS sgemv f32"},
		{"f64 NN 8x8x8", Failed, "OpenBLAS dgemm f64", "the process of OpenBLAS ended: signal: killed"},
		{"bf16 NT 9x7x5 batch=3 a.ld=11 a.stride=0 epilogue=relu", OK, "OpenBLAS sgemm f32", ""},
		{"f32 NN 9x7x5 batch=3 mode=pointers a.order=row", OK, "OpenBLAS sgemm f32", ""},
		{"c32 NN 8x8x8", Refused, "OpenBLAS cgemm c32", "the library has no scipy_cgemm_"},
		{"transform f32 NN 8x8", Refused, "", "no peer here has this operation"},
	} {
		results := instant.Measure(backend.MustParse(c.problem), contestants)
		if r := results[1]; results[0].Status != OK || r.Status != c.status || r.Route != c.route || r.Reason != c.reason {
			t.Errorf("got %+v", results)
		}
	}
	for _, c := range contestants {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.libraries[0].runner.(*worker).process.Process.Pid))
		if !strings.Contains(string(stat), ") T ") {
			t.Errorf("%s is not stopped between its turns: %s, %v", c.Name, stat, err)
		}
	}
}

func TestEveryWayOfTheRealPeersIsRight(t *testing.T) {
	if os.Getenv("PEERS") == "" {
		t.Skip("SKIPPED: set PEERS to the folder of OpenBLAS, MKL and oneDNN")
	}
	c, right := open(t, Setup{Peers: filepath.SplitList(os.Getenv("PEERS"))}, "peers")[0], 0
	for _, text := range []string{
		"f32 NN 33x17x9", "f32 TT 33x1x9 b.ld=3", "f64 TN 33x1x9 batch=3", "f32 NT 5x6x7 batch=4 a.ld=8 d.ld=9", "c32 TN 9x1x8", "c64 NT 9x5x8",
		"bf16 TN 33x17x64 batch=2", "f16 NN 33x17x64",
	} {
		p := backend.MustParse(text)
		ways := c.ways(&p)
		load(ways, Timing{})
		for _, w := range ways {
			if w.check(); w.status == OK {
				right++
			} else if w.status != Refused {
				t.Errorf("%v by %s: %v", w.form, w.route(), w.err)
			}
		}
		for _, l := range c.libraries {
			l.forget()
		}
	}
	if t.Logf("%q: %d ways are right", c.Hardware, right); right == 0 {
		t.Error("none ran")
	}
}
