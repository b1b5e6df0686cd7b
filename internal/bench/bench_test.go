package bench

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/reference"
)

var instant = Timing{Budget: time.Nanosecond}

func open(t *testing.T, setup Setup, names ...string) []*Contestant {
	t.Helper()
	contestants, err := setup.Contestants(names)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Close(contestants) })
	return contestants
}

// openOnDevice is the CPU backend with its operands in device memory, which it works on through copies.
func openOnDevice(t *testing.T) (*Contestant, *local) {
	t.Helper()
	gputest.Open(t)
	c := open(t, Setup{}, "cpu")[0]
	l := c.libraries[0].runner.(*local)
	var err error
	if c.place, err = newDevice(); err != nil {
		t.Fatal(err)
	}
	l.place = c.place
	return c, l
}

// builtLibrary is our libcublasLt. Opening it sets variables, which the test puts back.
func builtLibrary(t *testing.T) string {
	t.Helper()
	if os.Getenv("BLASLT_TEST_LIB") == "" {
		t.Skip("SKIPPED: needs the built library; run `make test-bench`")
	}
	for _, name := range []string{"BLASLT_BACKEND", "BLASLT_CPU_ISA", "BLASLT_THREADS"} {
		t.Setenv(name, os.Getenv(name))
	}
	return os.Getenv("BLASLT_TEST_LIB") + "/libcublasLt.so.13"
}

func measureRandomProblems(t *testing.T, contestants ...*Contestant) {
	t.Helper()
	for seed := range uint64(80) {
		p, want := reference.RandomProblem(seed), OK
		if p.Grouped() {
			want = Refused
		}
		for i, r := range instant.Measure(p, contestants) {
			if r.Status != want || want == OK && r.Route == "" {
				t.Errorf("%v, contestant %d: %s by route %q: %s", p, i, r.Status, r.Route, r.Reason)
			}
		}
	}
}

func TestEveryKindOfProblemGetsOperands(t *testing.T) {
	onDevice, _ := openOnDevice(t)
	measureRandomProblems(t, onDevice, open(t, Setup{}, "cpu")[0])
}

func TestEveryKindOfProblemGoesThroughTheCABI(t *testing.T) {
	contestants := open(t, Setup{Library: builtLibrary(t)}, "cpu", "cpu:portable")
	measureRandomProblems(t, contestants[0])
	if r := instant.Measure(backend.MustParse("f32 NN 8x8x8"), contestants)[1]; !strings.HasPrefix(r.Route, "portable") {
		t.Errorf("got %+v", r)
	}
}

func measureOnGPU(t *testing.T, setup Setup, names ...string) (routes []string) {
	t.Helper()
	t.Setenv("BLASLT_VENDOR_LIBRARY", gputest.Open(t).VendorLibrary)
	contestants := open(t, setup, names...)
	for i, problem := range []string{"f16 TN 32x16x24 epilogue=bias", "e4m3 NN 17x5x9"} {
		timing := Timing{Budget: time.Nanosecond, Cold: true, Paired: true}
		for _, r := range timing.Measure(backend.MustParse(problem), contestants) {
			want := OK
			if r.Backend == "nvidia" && i == 1 {
				want = Refused
			}
			if routes = append(routes, r.Route); r.Status != want || want == OK && (r.Seconds <= 0 || r.Route == "") {
				t.Errorf("got %+v", r)
			}
		}
	}
	return routes
}

func TestGPUContestants(t *testing.T) {
	if routes := measureOnGPU(t, Setup{}); len(routes) != 2*len(Kinds) {
		t.Errorf("got the routes %q", routes)
	}
}

func TestGPUContestantsTakeTheSameRoutesThroughTheCABI(t *testing.T) {
	library := builtLibrary(t)
	for _, ours := range []string{"ptx", "cuda"} {
		want := measureOnGPU(t, Setup{}, ours, "nvidia")
		if got := measureOnGPU(t, Setup{Library: library}, ours, "nvidia"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", ours, got, want)
		}
	}
	if _, err := (Setup{Library: library}).Contestants([]string{"ptx", "cuda"}); err == nil {
		t.Error("one library was opened as two backends")
	}
}

// pretend makes a contestant call run in place of its library.
func pretend(l *local, run func(*backend.Args) error) {
	l.prepare = func(_ string, _ *backend.Problem, copies []backend.Args) (call, error) {
		return &goCall{copies, run, func(*backend.Args) string { return "idle" }}, nil
	}
}

func TestAnIdleContestantIsWrongAfterOneThatWorked(t *testing.T) {
	working, _ := openOnDevice(t)
	idle, l := openOnDevice(t)
	idle.place, l.place = working.place, working.place
	pretend(l, func(*backend.Args) error { return nil })
	results := instant.Measure(backend.MustParse("bf16 TN 40x30x20"), []*Contestant{working, idle})
	if results[0].Status != OK || results[1].Status != Wrong || results[1].Seconds != 0 {
		t.Errorf("got %+v", results)
	}
}

func TestColdOperandsComeBackOnlyAfterTheCacheHasTurnedOver(t *testing.T) {
	onDevice, _ := openOnDevice(t)
	onHost := open(t, Setup{}, "cpu")[0]
	for _, c := range []*Contestant{onDevice, onHost} {
		const bytes = 3 * 4 * 32 * 32
		var calls int64
		lastUse, soonest := map[backend.Addr]int64{}, int64(math.MaxInt64)
		pretend(c.libraries[0].runner.(*local), func(args *backend.Args) error {
			if calls++; lastUse[args.A.Data] > 0 && calls < 2*int64(len(lastUse)) {
				soonest = min(soonest, calls-lastUse[args.A.Data])
			}
			lastUse[args.A.Data] = calls
			return nil
		})
		Timing{Budget: 20 * time.Millisecond, Cold: true}.Measure(backend.MustParse("f32 NN 32x32x32"), []*Contestant{c})
		if c.place.cache <= 0 || soonest > calls || soonest*bytes < min(c.place.cache, maxCopies*bytes/2) {
			t.Errorf("operands came back after %d of %d calls, with a cache of %d bytes", soonest, calls, c.place.cache)
		}
	}
}

func TestTheCheckOfAHugeBatchReachesItsLastMatrix(t *testing.T) {
	c := open(t, Setup{}, "cpu")[0]
	p, l := backend.MustParse("f32 NN 2x2x2 batch=300000"), c.libraries[0].runner.(*local)
	if r := instant.Measure(p, []*Contestant{c})[0]; r.Status != OK {
		t.Errorf("got %+v", r)
	}
	whole := l.prepare
	l.prepare = func(method string, p *backend.Problem, copies []backend.Args) (call, error) {
		short := *p
		short.Batch--
		return whole(method, &short, copies)
	}
	if r := instant.Measure(p, []*Contestant{c})[0]; r.Status != Wrong || !strings.Contains(r.Reason, "batch 299999") {
		t.Errorf("got %+v", r)
	}
}

func TestTheCardsLimit(t *testing.T) {
	h200 := &driver.Context{Capability: 90, SMs: 132, Clock: 1.98e9, Bandwidth: 4.8e12}
	for text, microseconds := range map[string]float64{
		"bf16 TN 4096x4096x4096": 172.7, "f32 TN 4096x4096x4096": 1028.6, "e4m3 TN 4096x4096x4096": 87.1, "bf16 TN 14336x8x4096": 29.5,
		"bf16 NN 4096x1x4096 batch=384 a.stride=0": 17.5,
	} {
		if p := backend.MustParse(text); math.Abs(limitOf(&p, h200).Seconds*1e6-microseconds) > 0.1 {
			t.Errorf("%s: got %+v", text, limitOf(&p, h200))
		}
	}
}
