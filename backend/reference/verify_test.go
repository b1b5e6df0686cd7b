package reference_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu"
	"github.com/blaslt/blaslt/backend/reference"
)

func compute(t *testing.T, p backend.Problem, args backend.Args) {
	t.Helper()
	b, err := cpu.New(cpu.Options{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := b.Plan(p)
	if err == nil {
		err = plan.Run(&args)
	}
	if err != nil {
		t.Fatal(p, err)
	}
}

// A fault spoils a call: before the run by changing what the backend is told, or after it.
type fault struct {
	problem, complaint string
	before, after      func(p *backend.Problem, args *backend.Args)
}

func flip(at backend.Addr, bits byte) { *backend.At[byte](at) ^= bits }

var faults = map[string]fault{
	"a lost term in a long sum": {problem: "f32 TN 9x9x4000", complaint: "D(",
		before: func(p *backend.Problem, _ *backend.Args) { p.A.Rows--; p.B.Rows-- }},
	"one unit in bf16's last place": {problem: "bf16 NN 9x9x9", complaint: "D(2, 0)",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.D.Data+4, 1) }},
	"f64 rounded to f32": {problem: "f64 NN 9x9x900", complaint: "D(0, 0)",
		after: func(_ *backend.Problem, args *backend.Args) {
			backend.Store(abi.F64, args.D.Data, 0, float64(float32(backend.Load(abi.F64, args.D.Data, 0))))
		}},
	"a write to padding": {problem: "f32 NN 3x3x3 d.ld=4", complaint: "not an output",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.D.Data+12, 1) }},
	"a write to an input": {problem: "f32 NN 3x3x3", complaint: "B: byte",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.B.Data, 1) }},
	"a mask bit past row m": {problem: "f32 NN 3x3x3 epilogue=relu_aux", complaint: "aux: byte",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.Aux.Data, 8) }},
	"a wrong mask bit": {problem: "f32 NN 3x3x3 epilogue=relu_aux", complaint: "aux(1, 0)",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.Aux.Data, 2) }},
	"the other triangle": {problem: "f32 NN 3x3x3 fill=lower", complaint: "not an output",
		before: func(p *backend.Problem, _ *backend.Args) { p.Fill = abi.FillFull }},
	"a forgotten scale": {problem: "e4m3 TN 9x9x64 b.scale=vec32", complaint: "D(",
		before: func(p *backend.Problem, _ *backend.Args) { p.B.Scale = backend.ScaleNone }},
	"a wrong output scale": {problem: "f32 NN 40x2x9 d=e4m3 out.scale=vec32", complaint: "the output scales(1, 0)",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.OutScale+1, 1) }},
	"a wrong amax": {problem: "f32 NN 9x9x9 d.amax=1", complaint: "amax",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.AmaxD+1, 1) }},
	"a wrong bias gradient": {problem: "f32 NN 9x9x9 epilogue=dgelu_bgrad", complaint: "bias(1, 0)",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.Bias.Data+6, 1) }},
	"a tile that is not zeroed": {problem: "transform f32 NN 3x3 d.order=col32", complaint: "C(0, 3)",
		after: func(_ *backend.Problem, args *backend.Args) { flip(args.D.Data+15, 64) }},
	"an unwritten element outside the sample": {problem: "f32 NN 1500x1500x8", complaint: "D(700, 700)",
		after: func(_ *backend.Problem, args *backend.Args) { *backend.At[int32](args.D.Data + 4*700*1501) = -1 }},
}

func TestVerifyFindsFaults(t *testing.T) {
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			p := backend.MustParse(f.problem)
			call := reference.NewCall(p, reference.Host, reference.Options{Plain: true})
			defer call.Free()
			compute(t, p, call.Args)
			if err := call.Verify(); err != nil {
				t.Fatal("without the fault:", err)
			}
			call.Reset()
			if f.before != nil {
				f.before(&p, &call.Args)
			}
			compute(t, p, call.Args)
			if f.after != nil {
				f.after(&p, &call.Args)
			}
			if err := call.Verify(); err == nil || !strings.Contains(err.Error(), f.complaint) {
				t.Errorf("got %v, want a complaint about %s", err, f.complaint)
			}
		})
	}
}

func TestObserveJudgesAsTheOwnerDoes(t *testing.T) {
	caught := 0
	for seed := range uint64(150) {
		p, options := reference.RandomProblem(seed), reference.Options{Seed: seed, Budget: 1 << 18}
		call := reference.NewCall(p, reference.Host, options)
		seen, err := reference.Observe(p, &call.Args, reference.Host, options)
		if err != nil {
			t.Fatal(p, err)
		}
		if seen.Verify() != nil {
			caught++
		}
		compute(t, p, call.Args)
		if err := seen.Verify(); err != nil {
			t.Errorf("seed %d: %v\n%v", seed, p, err)
		}
		call.Free()
	}
	if caught < 120 { // the rest are empty, or in place with nothing to add
		t.Errorf("only %d calls that had not run were caught", caught)
	}
}

// observed judges a product whose every row of A is these terms, and whose B is all ones times a factor.
func observed(t *testing.T, rows int, term func(l int64) float64, factor float64, lose int64) error {
	t.Helper()
	p := backend.MustParse(fmt.Sprintf("f32 TN %dx2x4096 d.amax=1", rows))
	call := reference.NewCall(p, reference.Host, reference.Options{Plain: true})
	defer call.Free()
	for i := range p.M() * p.K() {
		backend.Store(abi.F32, call.Args.A.Data, i, term(i%p.K()))
		backend.Store(abi.F32, call.Args.B.Data, i%(p.K()*p.N()), factor)
	}
	seen, err := reference.Observe(p, &call.Args, reference.Host, reference.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if lose > 0 {
		backend.Store(abi.F32, call.Args.A.Data, lose, 0)
	}
	compute(t, p, call.Args)
	return seen.Verify()
}

func TestObserveAllowsWhatF32DoesToAProgramsOwnData(t *testing.T) {
	alternating := func(l int64) float64 { return float64(1 - 2*(l%2)) }
	absorbed := func(l int64) float64 { return cmp.Or(map[int64]float64{0: 1, 4095: -1}[l], 5e-8) }
	for name, err := range map[string]error{
		"small terms that a large one absorbs": observed(t, 4, absorbed, 1, 0),
		"underflow":                            observed(t, 4, func(int64) float64 { return 1e-23 }, 1e-23, 0),
		"overflow":                             observed(t, 4, func(l int64) float64 { return 1e30 * cmp.Or(map[int64]float64{0: 1}[l], -1) }, 1e30, 0),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	const rows = 1100 // more than the judge holds at once
	if err := observed(t, rows, alternating, 1, 1000*4096+7); err == nil || !strings.Contains(err.Error(), "D(1000, 0)") {
		t.Errorf("a lost term: %v", err)
	}
}

func TestObserveAllowsFP8SumsOfOneSignToTruncate(t *testing.T) {
	for _, c := range []struct {
		settings  string
		tolerance reference.Tolerance
		got       float64 // of 2048
		allowed   bool
	}{
		{"fast_accum=1", reference.TensorCores, 1993, true}, {"fast_accum=1", reference.TensorCores, 1700, false}, {"fast_accum=1", reference.Strict, 2047, false},
		{"", reference.TensorCores, 2040, true}, {"", reference.TensorCores, 1993, false},
	} {
		p := backend.MustParse("e4m3 TN 1x1x2048 d=f32 " + c.settings)
		call := reference.NewCall(p, reference.Host, reference.Options{Plain: true})
		for i := range p.K() {
			backend.Store(abi.E4M3, call.Args.A.Data, i, 1)
			backend.Store(abi.E4M3, call.Args.B.Data, i, 1)
		}
		seen, err := reference.Observe(p, &call.Args, reference.Host, reference.Options{Tolerance: c.tolerance})
		if err != nil {
			t.Fatal(err)
		}
		backend.Store(abi.F32, call.Args.D.Data, 0, c.got)
		if err := seen.Verify(); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
		call.Free()
	}
}

func TestRandomProblemsUseEveryFeature(t *testing.T) {
	var all strings.Builder
	for seed := range uint64(600) {
		all.WriteString(" " + reference.RandomProblem(seed).String() + " ")
	}
	wanted := []string{" transform ", "a.ld=0 ", ".plane=", ".stride=-", " alpha.per_batch=1", " out.scale=vec16", " out.scale=vec32",
		" c.scale=vec", " aux.amax=1", " d.amax=1", " fill=lower", " fill=upper", " mode=grouped", " mode=pointers", " alpha.stride="}
	add := func(prefix string, usual bool, name string) {
		if !usual {
			wanted = append(wanted, prefix+name+" ")
		}
	}
	for kind, name := range abi.DataTypeNames {
		add(" ", kind == abi.UE8M0, name)
	}
	for epilogue, name := range abi.EpilogueNames {
		add(" epilogue=", epilogue == abi.EpilogueNone, name)
	}
	for scale, name := range backend.ScaleNames {
		add(" a.scale=", scale == backend.ScaleNone, name)
	}
	for order, name := range abi.OrderNames {
		add(" d.order=", order == abi.OrderCol, name)
	}
	for mode, name := range abi.PointerModeNames {
		add(" pointers=", mode == abi.PointerHost, name)
	}
	for _, feature := range wanted {
		if !strings.Contains(all.String(), feature) {
			t.Errorf("no problem has %q", feature)
		}
	}
}
