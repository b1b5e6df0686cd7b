package cuda

import (
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

func TestABatchThatSharesAWeightIsOneProduct(t *testing.T) {
	b, _, args := openHopper(t)
	for text, want := range map[string]string{
		"bf16 NN 4096x1x4096 batch=384 a.stride=0":                "^merged: one product .direct",
		"bf16 TN 4096x3x1024 batch=64 a.stride=0":                 "^merged",
		"bf16 TN 1x4096x1024 batch=64 b.stride=0":                 "^merged",
		"f32 NN 4096x1x4096 batch=384 a.stride=0 compute=tf32":    "^merged: one product .split",
		"bf16 TN 4096x2048x1024 batch=8 a.stride=0":               "^direct",
		"bf16 TN 4096x64x1024 batch=64 a.stride=0 b.stride=70000": "^direct",
	} {
		wantRoute(t, b, text, args, want)
	}
}

func TestMergedProductsAreRight(t *testing.T) {
	b, device := open(t)
	b.Routes = route.All.Only("merged", "portable", "generic")
	b.Routes[0].Propose = binding(b.Routes[0].Propose)
	for seed, text := range []string{
		"bf16 NN 40x1x24 batch=9 a.stride=0", "f16 TN 33x3x17 batch=5 a.stride=0 epilogue=gelu_bias bias.stride=0",
		"f32 TN 1x33x40 batch=7 b.stride=0", "f32 NT 33x1x9 batch=7 a.stride=0 pointers=device", "i8 TN 20x2x32 batch=6 a.stride=0",
	} {
		if ran := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Seed(uint64(seed))); !strings.HasPrefix(ran, "merged") {
			t.Errorf("%s took the route %q", text, ran)
		}
	}
}
