package cuda

import (
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

func open(t testing.TB) (*Backend, gputest.Device) {
	device := gputest.Open(t)
	vendor, err := OpenVendor(abi.Latest, device.VendorLibrary)
	if err != nil {
		t.Fatal(err)
	}
	return New(device.Driver, vendor), device
}

// openStaging has only the staged route around NVIDIA's GEMM, and the generic one for what that declines.
func openStaging(t testing.TB) (*Backend, gputest.Device) {
	b, device := open(t)
	b.Routes = slices.DeleteFunc(route.All.Only("staged", "generic"), func(r route.Route) bool { return r.Name == "staged" && !r.UsesVendor })
	b.Routes[0].Propose = binding(b.Routes[0].Propose)
	return b, device
}

// binding makes a route run whenever it has an offer.
func binding(propose func(*route.Request) (*route.Candidate, error)) func(*route.Request) (*route.Candidate, error) {
	return func(r *route.Request) (*route.Candidate, error) {
		c, err := propose(r)
		if err == nil {
			c.Binding = true
		}
		return c, err
	}
}

func withWorkspace(t testing.TB, device gputest.Device, bytes int64) backendtest.Option {
	workspace := device.Alloc(bytes + 16)
	t.Cleanup(func() { device.Free(workspace) })
	return backendtest.WithArgs(func(args *backend.Args) { args.Workspace, args.WorkspaceSize = workspace.Plus(16), uint64(bytes) })
}

// limitScratch makes the device seem small, so that small problems run in chunks.
func limitScratch(t testing.TB, device gputest.Device, bytes int64) {
	gputest.Set(t, &device.Memory, 32*bytes)
}

func TestSuite(t *testing.T) {
	b, device := open(t)
	device.Suite(t, b, backendtest.Vendor)
}

func TestSuiteAligned(t *testing.T) {
	b, device := open(t)
	device.Suite(t, b, backendtest.Vendor, backendtest.Aligned, withWorkspace(t, device, 8<<20))
}

func TestSuiteStagedInChunks(t *testing.T) {
	b, device := openStaging(t)
	limitScratch(t, device, 100<<10)
	device.Suite(t, b, backendtest.Vendor)
}

var stagedProblems = map[string]string{
	"bf16 TN 203x72x136":                                    "realign D",
	"bf16 TN 200x72x131":                                    "realign A, realign B",
	"f16 NT 203x77x136 epilogue=bias batch=3":               "realign A, realign B",
	"f32 NN 130x70x99 d.order=row c.order=row":              "realign",
	"bf16 NN 99x70x101 mode=pointers batch=3":               "realign A, realign B, NVIDIA's GEMM, realign D",
	"e4m3 NN 144x160x272 a.scale=scalar b.scale=scalar":     "transpose A",
	"e4m3 NT 150x131x277 batch=2 a.stride=0":                "transpose A, transpose B",
	"i8 TT 131x150x277":                                     "transpose B",
	"e4m3 TN 160x144x256 a.scale=vec32 b.scale=vec32":       "widen A, widen B",
	"e2m1 TN 160x144x256 a.scale=vec16 b.scale=vec16":       "widen A, widen B",
	"e4m3 NT 160x144x256 a.scale=vec32 b.scale=vec32":       "pack A, pack B",
	"bf16 TN 203x72x136 epilogue=dgelu_bgrad bias=f32":      "epilogue",
	"c32 CN 70x90x80 a.order=col32":                         "pack A, pack B, NVIDIA's GEMM, epilogue",
	"e4m3 TN 160x144x256 d=e2m1 c=bf16 out.scale=vec16":     "epilogue",
	"bf16 TN 160x144x256 fill=lower epilogue=relu_aux_bias": "epilogue",
}

func TestOnlyTheOperandsThatNeedItAreStaged(t *testing.T) {
	b, device := openStaging(t)
	for text, steps := range stagedProblems {
		ran := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.Vendor, backendtest.Plain)
		if !strings.HasPrefix(ran, "staged") || !strings.Contains(ran, steps) {
			t.Errorf("%s: the route is %q, not one with %q", text, ran, steps)
		}
	}
}

// fillCard leaves no memory for the pool. A real card only seems to have none.
func fillCard(t *testing.T, device gputest.Device) {
	if *gputest.Real {
		limitScratch(t, device, 0)
	} else {
		gputest.Set(t, device.Knob("full_card"), 1)
	}
}

func TestStagingWithLittleMemory(t *testing.T) {
	b, device := openStaging(t)
	for name, prepare := range map[string]func(t *testing.T) backendtest.Option{
		"in chunks": func(t *testing.T) backendtest.Option {
			limitScratch(t, device, 40<<10)
			return backendtest.Vendor
		},
		"in the workspace alone": func(t *testing.T) backendtest.Option {
			fillCard(t, device)
			return withWorkspace(t, device, 60<<10)
		},
		"with none": func(t *testing.T) backendtest.Option {
			fillCard(t, device)
			return backendtest.Vendor
		},
	} {
		t.Run(name, func(t *testing.T) {
			option, seed := prepare(t), uint64(len(name))
			for text := range stagedProblems {
				backendtest.Check(t, b, device, backend.MustParse(text), backendtest.Vendor, backendtest.Seed(seed+uint64(len(text))), option)
			}
		})
	}
}

func TestLargeRaggedProducts(t *testing.T) {
	gputest.NeedReal(t)
	b, device := open(t)
	for _, text := range []string{
		"bf16 TN 50257x512x768", "f16 NN 768x512x50257", "bf16 NT 768x30522x1024", "bf16 TN 2730x4096x1024 epilogue=gelu_bias",
		"f32 TN 2001x2001x2001 compute=fast_tf32", "i8 NN 2001x2001x2001", "e4m3 NT 2048x2048x2048", "f32 NN 10x655360x10 epilogue=bias",
	} {
		backendtest.Check(t, b, device, backend.MustParse(text), backendtest.Vendor, backendtest.Aligned)
	}
}
