package cuda

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
)

func TestEachFaultHasItsReleasesCardsAndCalls(t *testing.T) {
	const grouped = "bf16 TN 0x0x0 mode=grouped batch=2"
	fast, slow := algoConfig{id: nvjet, splits: 1, stages: 35, cluster: 2}, algoConfig{id: 24, splits: 1}
	cases := map[string]struct {
		first, last, fixed uint64 // versions; 0 where none is known
		capability, other  int    // a card that has it, and one that has not
		problem, neighbour string // the neighbour is sound with the same algo
		algo, soundAlgo    *algoConfig
	}{
		"6580689":     {120603, 130700, 130800, 90, 80, "bf16 NT 64x64x4801", "bf16 NT 64x64x4800", &algoConfig{id: nvjet, splits: 3, stages: 35}, &algoConfig{id: nvjet, splits: 4, stages: 35}},
		"CUB-9572":    {120603, 130201, 130300, 100, 120, "bf16 TN 8x8x8 d.ld=1073741824", "bf16 TN 8x8x8 d.ld=1073741816", &fast, &slow},
		"far-split":   {0, 130801, 0, 80, 0, "bf16 NN 504x14x16 a.ld=268435456", "bf16 NN 504x14x16", &algoConfig{id: 11, splits: 2}, &algoConfig{id: 11, splits: 1}},
		"sm-target-1": {0, 130801, 0, 90, 80, "f16 TN 8x8x8 sm_count=1", "f16 TN 8x8x8 sm_count=2", nil, nil},
		"6862950":     {120603, 130801, 0, 90, 100, "bf16 TN 8x8x8", "", &algoConfig{id: nvjet, splits: 1, cluster: 6}, &algoConfig{id: nvjet, splits: 1, cluster: 3}},
		"5845724":     {0, 130201, 130300, 70, 0, "f32 NN 8x8x8 c.ld=0", "f32 NN 8x8x8", nil, nil},
		"CUB-9942":    {0, 130501, 130600, 80, 0, "bf16 TN 8x8x8 d=f32 compute=fast_tf32", "bf16 TN 8x8x8 d=f32", nil, nil},
		"CUB-8874":    {0, 130001, 130002, 80, 0, "i8 TN 16x16x16", "i8 TN 16x16x16 d=i8", nil, nil},
		"5104822":     {0, 120803, 120804, 80, 0, "f32 NN 8x1x8 epilogue=relu_bias", "f32 NN 8x2x8 epilogue=bias", nil, nil},
		"4910924":     {0, 120604, 120803, 80, 0, "f32 NN 8x8x8 epilogue=bgradb d.order=row", "f32 NN 8x8x8 epilogue=bgradb", nil, nil},
		"4751576":     {0, 120602, 120603, 80, 0, "i8 TN 16x16x16 d=i8", "f16 TN 16x16x16", &algoConfig{id: 21, splits: 2}, &slow},
		"4941052":     {0, 120603, 120604, 90, 89, "e4m3 TN 16x16x16 d=e4m3 c=bf16 d.amax=1", "e4m3 TN 16x16x16", &fast, &slow},
		"CUB-7596":    {0, 120603, 120604, 90, 89, "e4m3 TN 16x16x16 epilogue=gelu_aux aux.amax=1", "e4m3 TN 16x16x16 epilogue=gelu_aux", &fast, &slow},
		"6681084":     {130400, 130700, 130800, 90, 100, grouped, "bf16 TN 8x8x8", nil, nil},
		"CUB-9529":    {130200, 130201, 130300, 110, 90, grouped, "bf16 TN 8x8x8", nil, nil},
		"6798616":     {130700, 130800, 130801, 120, 80, grouped, "bf16 TN 8x8x8", nil, nil},
		"CUB-10066":   {130002, 130501, 130600, 100, 90, "i8 TN 16x16x16 epilogue=relu", "i8 TN 16x16x16", nil, nil},
		"CUB-9577":    {0, 130201, 130300, 103, 100, "e2m1 TN 96x64x64", "e2m1 TN 128x96x64", nil, nil},
		"6059292":     {130400, 130400, 130401, 100, 120, "e2m1 TN 64x64x64 d=e2m1 c=bf16 d.scale=scalar", "e2m1 TN 64x64x64", &fast, &slow},
		"CUB-10573":   {130501, 130700, 130800, 103, 100, "e2m1 TN 64x64x64", "bf16 TN 64x64x64", &algoConfig{id: nvjet, splits: 1, stages: 38}, &fast},
		"CUB-10445":   {130600, 130600, 130601, 121, 100, "f32 TN 3145681x1x8", "f32 TN 3145680x1x8", nil, nil},
		"5720478":     {130100, 130201, 130300, 90, 0, "c64 NN 65536x32768x8 compute=emulated_64f", "c64 NN 65536x32768x8", nil, nil},
	}
	page, _ := os.ReadFile("../../docs/gpu-faults.md") // a copied binary has no docs
	for _, f := range faults {
		c, tested := cases[f.ID]
		if !tested || page != nil && !bytes.Contains(page, []byte(f.ID)) {
			t.Errorf("%s has no case here, or no row in the docs", f.ID)
			continue
		}
		meets := func(version uint64, capability int, text string, algo *algoConfig) bool {
			p, context := backend.MustParse(text), &driver.Context{Capability: capability, PartOfMPS: f.onlyUnderMPS}
			return (&Vendor{version: version}).faultsFor(context, &p).metBy(&p, algo) == f.ID
		}
		for what, wrong := range map[string]bool{
			"its first version":      !meets(max(c.first, 111103), c.capability, c.problem, c.algo),
			"its last version":       !meets(c.last, c.capability, c.problem, c.algo),
			"the version before":     c.first > 0 && meets(c.first-1, c.capability, c.problem, c.algo),
			"the version with a fix": c.fixed > 0 && meets(c.fixed, c.capability, c.problem, c.algo),
			"another card":           c.other > 0 && meets(c.last, c.other, c.problem, c.algo),
			"another problem":        c.neighbour != "" && meets(c.last, c.capability, c.neighbour, c.algo),
			"another algo":           c.algo != nil && meets(c.last, c.capability, c.problem, c.soundAlgo),
		} {
			if wrong {
				t.Errorf("%s is misjudged for %s", f.ID, what)
			}
		}
	}
}

// openFaulty skips on a real library that has not the fault.
func openFaulty(t *testing.T, open func(testing.TB) (*Backend, gputest.Device), id string) (*Backend, gputest.Device) {
	b, device := open(t)
	if !*gputest.Real {
		gputest.Set(t, &device.Capability, 90)
		*device.VendorKnob("faulty") = 1
	}
	if !slices.ContainsFunc(b.Vendor.Faults(device.Context), func(f Fault) bool { return f.ID == id }) {
		t.Skipf("SKIPPED: this library has not fault %s on this card", id)
	}
	return b, device
}

const dropsTermsID, workspaceBytes = "6580689", 32 << 20

func firstAlgo(b *Backend, device gputest.Device, p *backend.Problem) (first *algo) {
	device.Must(func() error {
		key := gpu.LikelyKey(device.Context, p, new(backend.Args), anyAlgo(workspaceBytes))
		offers, err := newDirect(b.Vendor, p).heuristic(&key, *anyAlgo(workspaceBytes), abi.Algo{}, 1)
		first = offers[0]
		return err
	})
	return first
}

// droppers finds products in which the heuristic's split-K drops terms. They differ from card to card.
func droppers(t *testing.T, b *Backend, device gputest.Device) (texts []string) {
	for _, shape := range []string{"bf16 NT 64x64x%d", "bf16 NT 8x16x%d", "bf16 TN 16x8x%d epilogue=bias"} {
		for k := int64(1024 + 8); ; k += 64 {
			if k > 1<<17 {
				t.Fatalf("no depth of %s meets the fault", shape)
			}
			p := backend.MustParse(fmt.Sprintf(shape, k))
			if first := firstAlgo(b, device, &p); b.Vendor.faultsFor(device.Context, &p).metBy(&p, &first.algoConfig) == dropsTermsID {
				texts = append(texts, p.String())
				break
			}
		}
	}
	return texts
}

func TestNoTermIsDropped(t *testing.T) {
	b, device := openFaulty(t, open, dropsTermsID)
	b.Routes = b.Routes.Only("direct", "generic") // others would win some of these
	for _, text := range droppers(t, b, device) {
		x := newProbe(t, device, text).withWorkspace(t, workspaceBytes)
		if _, err := x.run(x.plan(Direct(device.Driver, b.Vendor))); err != nil || x.all(8) {
			t.Errorf("%s: NVIDIA's library alone is right, so this tests nothing; error %v", text, err)
		}
		plan := x.plan(b)
		offers := plan.(backend.Tunable).Heuristic(&x.args, anyAlgo(workspaceBytes), 4).Algos
		if len(offers) == 0 || b.Vendor.read(offers[0]).splits < 2 {
			t.Fatalf("%s: the heuristic's first algo has no split", text)
		}
		for source, algo := range map[string]abi.Algo{"no algo": {}, "the heuristic's": offers[0].Algo, "the caller's own": firstAlgo(b, device, &x.problem).Algo} {
			x.args.Algo = algo
			if ran := x.mustRun(t, plan); ran != "direct (avoids NVIDIA's fault 6580689)" {
				t.Errorf("%s with %s: the route is %q", text, source, ran)
			}
			if !*gputest.Real && *device.VendorKnob("splits") < 2 {
				t.Errorf("%s with %s: k was not split", text, source)
			}
		}
		for _, offer := range offers {
			x.args.Algo = offer.Algo
			x.mustRun(t, x.plan(Direct(device.Driver, b.Vendor)))
		}
	}
}

func TestASplitThatRoundsIsAmendedAndNamed(t *testing.T) {
	gputest.NeedEmulated(t)
	b, device := open(t)
	b.Routes = b.Routes.Only("direct")
	for _, throughHeuristic := range []bool{false, true} {
		x := newProbe(t, device, "bf16 NT 15x9x2050").withWorkspace(t, 1<<20)
		plan := x.plan(b)
		if throughHeuristic {
			x.args.Algo = plan.(backend.Tunable).Heuristic(&x.args, anyAlgo(1<<20), 1).Algos[0].Algo
		}
		if ran := x.mustRun(t, plan); ran != "direct (avoids NVIDIA's fault split-rounding)" || *device.VendorKnob("splits") < 2 {
			t.Errorf("the route is %q, with %d splits", ran, *device.VendorKnob("splits"))
		}
	}
}

func TestStagingDropsNoTerm(t *testing.T) {
	gputest.NeedEmulated(t)
	b, device := openFaulty(t, openStaging, dropsTermsID)
	x := newProbe(t, device, "bf16 TN 7x8x4613") // padded to a depth of 4616, in 9 parts
	if ran := x.mustRun(t, x.plan(b)); !strings.Contains(ran, "NVIDIA's GEMM") || *device.VendorKnob("splits") != 7 && *device.VendorKnob("splits") != 8 {
		t.Errorf("the route is %q, with %d parts", ran, *device.VendorKnob("splits"))
	}
}

func TestALibraryWithTheFixIsLeftAlone(t *testing.T) {
	gputest.NeedEmulated(t)
	b, device := openFaulty(t, open, dropsTermsID)
	b.Vendor.version, b.Routes = 130800, b.Routes.Only("direct", "generic")
	x := newProbe(t, device, "bf16 NT 16x8x2049").withWorkspace(t, workspaceBytes)
	if ran, err := x.run(x.plan(b)); err != nil || ran != "direct" || *device.VendorKnob("splits") != 4 {
		t.Errorf("the route is %q, with %d parts; error %v", ran, *device.VendorKnob("splits"), err)
	}
}

func TestLeadingDimensionsPast2GiB(t *testing.T) {
	b, device := openFaulty(t, open, "CUB-9572")
	for _, text := range []string{"bf16 TN 8x64x64 a.ld=1073741888", "bf16 TN 64x2x64 b.ld=1073741888", "bf16 TN 64x2x64 c.ld=1073741888 d.ld=1073741888"} {
		t.Run(text, func(t *testing.T) {
			x := newProbe(t, device, text)
			x.mustRun(t, x.plan(b)) // a route of ours may win before NVIDIA's is asked
			b := *b
			b.Routes = b.Routes.Only("direct", "staged", "portable", "generic")
			if ran := x.mustRun(t, x.plan(&b)); !strings.Contains(ran, "CUB-9572") {
				t.Errorf("the route is %q", ran)
			}
		})
	}
}

func TestClustersStaySmallUnderMPS(t *testing.T) {
	device := gputest.NeedEmulated(t)
	gputest.Set(t, &device.PartOfMPS, true)
	b, device := openFaulty(t, open, "6862950")
	x := newProbe(t, device, "bf16 TN 16x16x64")
	if ran := x.mustRun(t, x.plan(b)); !strings.Contains(ran, "6862950") || abi.ClusterSize(*device.VendorKnob("cluster")) != 1 {
		t.Errorf("the route is %q, with cluster shape %d", ran, *device.VendorKnob("cluster"))
	}
}

func TestTheTypesOfBiasAndAuxAreSetOutright(t *testing.T) {
	gputest.NeedEmulated(t)
	b, _ := open(t)
	for text, want := range map[string][2]abi.DataType{
		"e4m3 TN 16x16x16 d=e4m3 c=f16 epilogue=gelu_aux_bias aux=e4m3": {abi.F16, abi.E4M3},
		"bf16 TN 16x16x16 epilogue=dgelu_bgrad":                         {abi.BF16, abi.BF16},
	} {
		p := backend.MustParse(text)
		d, err := b.Vendor.describe(&p) // the stand-in keeps an attribute in the word of its number
		if got := [2]abi.DataType{abi.DataType(d.operation[abi.MatmulBiasType]), abi.DataType(d.operation[abi.MatmulAuxType])}; err != nil || got != want {
			t.Errorf("%s: NVIDIA's library is told %v; error %v", text, got, err)
		}
	}
}

func TestAnEditedDescriptionIsThatOfAFreshOne(t *testing.T) {
	b, _ := open(t)
	for _, texts := range [][2]string{
		{"bf16 TN 16x24x32 epilogue=bias", "bf16 TN 40x8x32 epilogue=bias a.ld=48"},
		{"f32 NT 16x24x32 batch=3", "f32 NT 7x9x11 batch=3 b.stride=0"},
		{"f32 NT 16x24x32 batch=3", "f32 NT 16x24x32 batch=4"},
		{"bf16 NN 16x24x32 epilogue=gelu_aux", "bf16 NN 32x24x32 epilogue=gelu_aux"},
	} {
		describe := func(text string) descriptors {
			p := backend.MustParse(text)
			d, err := b.Vendor.describe(&p)
			if err != nil {
				t.Fatal(err)
			}
			return *d
		}
		describe(texts[0])
		edited := describe(texts[1])
		if b.Vendor.lastDescribed.Store(nil); edited != describe(texts[1]) {
			t.Errorf("%s differs after %s", texts[1], texts[0])
		}
	}
}
