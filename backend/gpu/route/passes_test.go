package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
)

// The sizes give whole tiles, both kinds of edge, and several tiles to a job.
func TestTransformsOfEveryTypeAndOrder(t *testing.T) {
	device, random := gputest.Open(t), rand.New(rand.NewPCG(1, 2))
	types := strings.Fields("f64 f32 bf16 f16 e4m3 e5m2 e2m1 i8 i32")
	orders := strings.Fields("col col row row col32 col4_4r2_8c col32_2r_4r4")
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	for i := range len(types) * len(types) {
		text := fmt.Sprintf("transform %s %s %dx%d c=%s d=%s a.order=%s c.order=%s d.order=%s %s", types[i%len(types)], oneOf("NN", "NT", "TN", "TT"),
			130+random.IntN(40), 130+random.IntN(200), oneOf(types...), types[i/len(types)], oneOf(orders...), oneOf(orders...), oneOf(orders...),
			oneOf("", "", "batch=2", "pointers=vectors"))
		if route := backendtest.Check(t, listed{List{generic}, device}, device, backend.MustParse(text), backendtest.Seed(uint64(i))); route != "generic" {
			t.Errorf("%s: the route is %q", text, route)
		}
	}
}

func TestThePackAndTheEpilogueKernel(t *testing.T) {
	device := gputest.Open(t)
	for _, c := range []struct{ problem, step string }{
		{"bf16 TN 70x600x16 epilogue=dgelu_bgrad", "epilogue"},
		{"bf16 TN 70x600x16 epilogue=drelu_bgrad batch=2", "epilogue"},
		{"f64 TN 40x300x8 epilogue=dgelu_bgrad", "epilogue"},
		{"bf16 TN 75x300x16 epilogue=relu_aux_bias d.order=row", "epilogue"},
		{"bf16 TN 70x300x16 epilogue=gelu_aux d=e4m3 aux=e5m2 aux.scale=scalar aux.amax=1 d.amax=1 d.scale=scalar", "epilogue"},
		{"bf16 NT 70x40x300 epilogue=bgrada", "epilogue"},
		{"bf16 NN 40x70x300 epilogue=bgradb", "epilogue"},
		{"e4m3 TN 70x300x16 a.scale=outer b.scale=outer c=e4m3 c.scale=vec32", "epilogue"},
		{"bf16 TN 70x300x16 d=nvfp4", "epilogue"},
		{"bf16 TN 71x300x16 d=mxfp8 d.order=row", "epilogue"},
		{"nvfp4 NT 140x150x70", "pack A, pack B"},
		{"e4m3 NT 140x150x140 a.scale=block128 b.scale=vec128", "pack A, pack B"},
		{"i8 NT 140x150x70 a.order=col32 b.order=col32_2r_4r4", "pack A, pack B"},
	} {
		t.Run(c.problem, func(t *testing.T) {
			gputest.Set(t, &device.Capability, min(device.Capability, 80)) // whose GEMM leaves all this to those kernels
			checkStep(t, device, c.problem, c.step)
		})
	}
}

func checkStep(t *testing.T, device gputest.Device, text, step string) {
	ran := false
	for seed := range uint64(3) { // some have an alpha of 0
		route := backendtest.Check(t, listed{List{stagedAroundOwn, generic}, device}, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Seed(seed))
		ran = ran || strings.HasPrefix(route, "staged") && strings.Contains(route, step)
	}
	if !ran {
		t.Errorf("no call took the step %q", step)
	}
}
