package bench

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/reference"
)

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "bf16 TN 64x16x64\nf32 NN 8x8x8 epilogue=relu\n"
	want := []backend.Problem{backend.MustParse("bf16 TN 64x16x64"), backend.MustParse("f32 NN 8x8x8 epilogue=relu")}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":    clean,
		"Windows":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":  strings.ReplaceAll(clean, "\n", "\r"),
		"repeated": clean + clean,
		"UTF-16":   utf16,
		"capitals": strings.ToUpper(clean),
		"by hand":  "\n# mine\n  bf16\ttn\u00a064×16×64 # twice\n \nf32 NN 8x8x8 epilogue=relu",
		"a log": "[2027-01-01 10:00:00][cublasLt][7][Api][cublasLtCreate] handle=0x1\n" +
			"[2027-01-01 10:00:00][cublasLt][7][Trace][cublasLtMatmul] bf16 TN 64x16x64 -> cuda staged\n" +
			"f32 NN 8x8x8 epilogue=relu -> cpu avx2 f32 16x6\n",
	} {
		var got Set
		if err := got.Read(name, strings.NewReader(text)); err != nil || !slices.Equal(got.Problems, want) {
			t.Errorf("%s: got %v, %v", name, got.Problems, err)
		}
	}
}

func openCPU(t *testing.T) *Contestant {
	t.Helper()
	c, err := Open("cpu")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// openOnDevice is the CPU backend with its operands in device memory, which it works on through copies.
func openOnDevice(t *testing.T) *Contestant {
	t.Helper()
	gputest.Open(t)
	c := openCPU(t)
	var err error
	if c.place, err = newDevice(); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryKindOfProblemGetsOperands(t *testing.T) {
	contestants := []*Contestant{openOnDevice(t), openCPU(t)}
	for seed := range uint64(80) {
		p, want := reference.RandomProblem(seed), OK
		if p.Grouped() {
			want = Refused
		}
		for i, r := range Measure(p, contestants, time.Nanosecond) {
			if r.Status != want {
				t.Errorf("%v, contestant %d: %s: %s", p, i, r.Status, r.Reason)
			}
		}
	}
}

func TestGPUContestants(t *testing.T) {
	t.Setenv("BLASLT_VENDOR_LIBRARY", gputest.Open(t).VendorLibrary)
	contestants, err := Contestants(nil)
	if err != nil || len(contestants) != len(Kinds) {
		t.Fatalf("got %d contestants, %v", len(contestants), err)
	}
	for problem, nvidia := range map[string]Status{"f16 TN 33x16x24 epilogue=bias": OK, "e4m3 NN 17x5x9": Refused} {
		for _, r := range Measure(backend.MustParse(problem), contestants, time.Nanosecond) {
			if r.Backend == "nvidia" && r.Status != nvidia || r.Backend != "nvidia" && (r.Status != OK || r.Seconds <= 0) {
				t.Errorf("got %+v", r)
			}
		}
	}
}

func TestAnIdleContestantIsWrongAfterOneThatWorked(t *testing.T) {
	working, idle := openOnDevice(t), openCPU(t)
	idle.place = working.place
	idle.prepare = func(*backend.Problem, *backend.Args) (func() error, func() string, error) {
		return func() error { return nil }, func() string { return "idle" }, nil
	}
	results := Measure(backend.MustParse("bf16 TN 40x30x20"), []*Contestant{working, idle}, time.Nanosecond)
	if results[0].Status != OK || results[1].Status != Wrong || results[1].Seconds != 0 {
		t.Errorf("got %+v", results)
	}
}

func TestTheSummaryLeavesOutWhatTheBaselineRefused(t *testing.T) {
	report := NewReport([]*Contestant{{Name: "ours"}, {Name: "theirs"}})
	for problem, theirs := range map[string]float64{"fast": 8, "slow": 0.5, "even": 2, "refused": 0} {
		report.Add([]Result{{Problem: problem, Backend: "ours", Seconds: 1}, {Problem: problem, Backend: "theirs", Seconds: theirs}})
	}
	if s := report.Summary[0]; len(report.Summary) != 1 || s.Problems != 3 || math.Abs(s.GeometricMean-2) > 1e-12 || s.Minimum != 0.5 || s.MinimumProblem != "slow" {
		t.Errorf("got %+v", report.Summary)
	}
}
