package cuda

import (
	"regexp"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// openHopper is for tests that launch nothing.
func openHopper(t *testing.T) (*Backend, gputest.Device, backend.Args) {
	b, device := open(t)
	if !*gputest.Real {
		device.PretendHopper(t)
	} else if device.Capability != 90 {
		t.Skip("SKIPPED: these choices are Hopper's")
	}
	buffer := device.Alloc(256)
	args := gputest.PlainArgs(buffer, buffer, buffer)
	args.Bias.Data, args.Workspace, args.WorkspaceSize = buffer, buffer, 32<<20
	return b, device, args
}

func planOf(b *Backend, text string) *route.Plan {
	plan, _ := b.Plan(backend.MustParse(text))
	return plan.(*route.Plan)
}

func wantRoute(t *testing.T, b *Backend, text string, args backend.Args, pattern string) {
	t.Helper()
	if got := planOf(b, text).Route(&args); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s: the route is %q, which does not match %q", text, got, pattern)
	}
}

func TestTheChoiceOfRoute(t *testing.T) {
	b, _, args := openHopper(t)
	for text, want := range map[string]string{
		"bf16 TN 194168x1x112": "^direct$", "bf16 TN 331592x1x64": "^direct$", "bf16 TN 924328x1x8": "^shallow",
		"bf16 TN 4096x4096x4096": "^direct$", "f16 NT 50304x8x768": "^direct$", "f64 TN 4095x4095x4095": "^direct$", "bf16 TN 64x63x64": "^direct$",
		"bf16 TN 50257x512x768": "^wgmma", "f32 TN 4095x4095x4095 compute=fast_tf32": "^staged: .*NVIDIA's GEMM", "i8 NN 4096x4096x4096": "^staged",
		"bf16 TN 63x63x63": "^ragged", "bf16 NN 1306x6x3441 epilogue=bias": "^ragged", "f16 TN 14929x15x2496": "^decoding",
		"bf16 TN 30522x2050x768 c.ld=30528 d.ld=30528": "^wgmma", "e4m3 NN 17x17x17": "^generic$", "f32 NN 8x8x0": "^generic$",
		"f32 NN 4x4x4 batch=500000": "^shallow", "f16 TN 9x9x9 batch=9000 mode=pointers": "^shallow", "f32 TN 1x1x2 batch=2000000": "^shallow",
		"bf16 TN 128x1000000x3": "^shallow", "f32 NN 1000000x2x2": "^shallow", "bf16 NT 8x8x2000000": "^deep.* in scratch", "f32 TN 768x16x3071": "^deep",
		"f32 TN 768x16x3072 epilogue=bias": "^decoding_f32",
		"bf16 TN 4096x4096x4096 c.ld=0":    "^wgmma.*avoids NVIDIA's fault 5845724",
	} {
		wantRoute(t, b, text, args, want)
	}
}

func TestASmallRaggedProductIsNotWorthAQuestionToNVIDIA(t *testing.T) {
	gputest.NeedEmulated(t)
	b, device, args := openHopper(t)
	wantRoute(t, b, "bf16 TN 250x77x250", args, "^ragged")
	if advice := planOf(b, "bf16 TN 250x78x250 epilogue=bias").Heuristic(&args, anyAlgo(1<<20), 1); !advice.Own || *device.VendorKnob("heuristics") != 0 {
		t.Errorf("the advice is %+v, after %d questions", advice, *device.VendorKnob("heuristics"))
	}
	if verdict := planOf(b, "bf16 NN 234x2244x12").Verdict(&args); verdict != backend.LeaveAlways || *device.VendorKnob("heuristics") != 0 {
		t.Errorf("the verdict is %d, after %d questions", verdict, *device.VendorKnob("heuristics"))
	}
	if planOf(b, "bf16 NN 234x2244x11").Verdict(&args); *device.VendorKnob("heuristics") != 1 {
		t.Errorf("an odd depth led to %d questions", *device.VendorKnob("heuristics"))
	}
}

func TestARouteThatHasLostOnceDoesNotSearchAgain(t *testing.T) {
	b, _, args := openHopper(t)
	b.Routes = route.All.Only("direct", "ragged")
	searches, propose := 0, b.Routes[1].Propose
	b.Routes[1].Propose = func(r *route.Request) (*route.Candidate, error) {
		searches++
		return propose(r)
	}
	for name, ask := range map[string]func(*route.Plan){
		"a verdict":   func(p *route.Plan) { p.Verdict(&args) },
		"a heuristic": func(p *route.Plan) { p.Heuristic(&args, anyAlgo(1<<20), 1) },
		"a call":      func(p *route.Plan) { p.Route(&args) },
	} {
		searches = 0
		if ask(planOf(b, "bf16 NN 234x2244x11")); searches != 1 {
			t.Errorf("%s took %d searches", name, searches)
		}
	}
}

func TestArraysOfPointersToScalarsMustBeAligned(t *testing.T) {
	b, _, aligned := openHopper(t)
	b.Routes = route.All.Only("wgmma", "generic")
	buffer := aligned.A.Data
	aligned.Alpha, aligned.Beta, aligned.A.Scale, aligned.D.Scale = buffer, buffer, buffer, buffer
	for setting, pointer := range map[string]func(*backend.Args) *backend.Addr{
		"alpha.per_batch=1": func(args *backend.Args) *backend.Addr { return &args.Alpha },
		"beta.per_batch=1":  func(args *backend.Args) *backend.Addr { return &args.Beta },
		"a.scale=per_batch": func(args *backend.Args) *backend.Addr { return &args.A.Scale },
		"d.scale=per_batch": func(args *backend.Args) *backend.Addr { return &args.D.Scale },
	} {
		text, args := "e4m3 TN 512x512x512 batch=2 pointers=device "+setting, aligned
		*pointer(&args) += 8
		wantRoute(t, b, text, args, "^wgmma")
		*pointer(&args) += 4
		wantRoute(t, b, text, args, "^generic")
	}
}

func TestEachRouteSaysWhyItDeclined(t *testing.T) {
	b, device := open(t)
	x := newProbe(t, device, "bf16 TN 15x9x16 fill=lower")
	if err := x.plan(b).Run(&x.args); err != nil {
		t.Fatal(err)
	}
	if reasons := x.args.Report.Declined(); !strings.Contains(reasons, "ragged: it does not support a fill mode") || !strings.Contains(reasons, "direct: NVIDIA's library would ignore") {
		t.Errorf("the reasons are %q", reasons)
	}
}

func TestPedanticTypesStayOffOurTensorCoreKernels(t *testing.T) {
	b, _, args := openHopper(t)
	for _, text := range []string{"bf16 TN 63x63x63", "bf16 TN 2047x2047x2047", "bf16 TN 2047x2047x2047 fill=lower", "e4m3 NN 2047x2047x2047"} {
		wantRoute(t, b, text+" compute=32f_pedantic", args, "^(direct|generic|staged.*(NVIDIA's GEMM|fma_f32))")
		b.Routes = route.All.WithoutVendor()
		wantRoute(t, b, text+" compute=32f_pedantic", args, "^(generic|(portable|staged).*fma_f32)")
		b.Routes = route.All
	}
}

func TestSplitKCanBeForbidden(t *testing.T) {
	b, _, args := openHopper(t)
	const deep = "bf16 TN 33x5x4097"
	wantRoute(t, b, deep, args, `^(ragged|deep).* split (4|8|\d\d) ways`)
	preference := anyAlgo(32 << 20)
	if advice := planOf(b, deep).Heuristic(&args, preference, 1); !advice.Own {
		t.Error("the heuristic does not offer our algo")
	}
	preference.ReductionMask = 0
	advice := planOf(b, deep).Heuristic(&args, preference, 1)
	if advice.Own || len(advice.Algos) != 1 || b.Vendor.read(advice.Algos[0]).isSplit() {
		t.Fatalf("with no reduction allowed, the advice is %+v", advice)
	}
	args.Forbidden = abi.ReduceAnyhow
	b.Routes = route.All.Only("deep", "ragged", "generic")
	wantRoute(t, b, deep, args, "split 1 ways")
}

func TestACallersAlgoIsWhatRuns(t *testing.T) {
	b, _, args := openHopper(t)
	preference := anyAlgo(0)
	preference.ReductionMask = 0
	args.Algo = planOf(b, "bf16 TN 2001x2048x4097").Heuristic(&args, preference, 1).Algos[0].Algo
	for _, n := range []string{"2048", "64", "5"} {
		wantRoute(t, b, "bf16 TN 2001x"+n+"x4097", args, "^direct$")
	}
}

func TestTheHeuristicAsksForOurScratchMemory(t *testing.T) {
	b, _, args := openHopper(t)
	const buffers = 2 * 2 * 2047 * 2047 // A and B
	for limit, least := range map[uint64]uint64{0: 0, 1 << 20: 1 << 20, 1 << 30: buffers} {
		advice := planOf(b, "bf16 TN 2047x2047x2047").Heuristic(&args, anyAlgo(limit), 1)
		if !advice.Own || advice.Workspace < least || advice.Workspace > min(limit, 2*buffers) {
			t.Errorf("within %d bytes, the advice is %+v", limit, advice)
		}
	}
	if advice := planOf(b, "bf16 TN 2048x2048x2048").Heuristic(&args, anyAlgo(1<<30), 1); advice.Own || len(advice.Algos) != 1 {
		t.Errorf("for an aligned product, the advice is %+v", advice)
	}
}

func TestClustersFitAGreenContext(t *testing.T) {
	gputest.NeedEmulated(t)
	b, _, args := openHopper(t)
	b.Routes = route.All.Only("ragged", "generic")
	args.WorkspaceSize = 0
	wantRoute(t, b, "bf16 TN 33x5x6553", args, "split (8|16) ways")
	args.Stream = gputest.GreenStream
	wantRoute(t, b, "bf16 TN 33x5x6553", args, `split ([12] ways|\d+ ways in scratch)`)
}

func TestAKernelThatFillsTheCardKeepsToTheSMTarget(t *testing.T) {
	device := gputest.NeedEmulated(t)
	b, _ := open(t)
	b.Routes = route.All.Only("generic")
	widths := map[int32]int64{}
	for _, target := range []int32{0, 1} {
		x := newProbe(t, device, "bf16 TN 256x256x8")
		x.problem.Hints.SMCount, *device.Knob("widest_grid") = target, 0
		x.mustRun(t, x.plan(b))
		widths[target] = *device.Knob("widest_grid")
	}
	if widths[0] != int64(device.SMs)*widths[1] {
		t.Errorf("the grids by target are %v", widths)
	}
}

func TestVerdictsOnPlainCuBLASCalls(t *testing.T) {
	b, device, args := openHopper(t)
	args.Workspace, args.WorkspaceSize, args.DefaultWorkspace = 0, 0, true
	for text, want := range map[string]backend.Verdict{
		"bf16 TN 4096x4096x4096": backend.LeaveAlways, "f64 NN 63x63x63": backend.LeaveAlways, "bf16 NT 16x8x2050 batch=0": backend.LeaveAlways,
		"bf16 NT 160x80x2048": backend.LeaveAlways, "bf16 TN 63x63x63 mode=pointers batch=9": backend.LeaveAlways,
		droppers(t, b, device)[0]: backend.Take, "bf16 TN 50257x512x768": backend.Take, "bf16 TN 63x63x63": backend.Take,
	} {
		if got := planOf(b, text).Verdict(&args); got != want {
			t.Errorf("%s: the verdict is %d, not %d", text, got, want)
		}
	}
}
