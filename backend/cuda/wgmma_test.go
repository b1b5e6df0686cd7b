package cuda

import (
	"bytes"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/reference"
)

func TestWhoTakesALargeProduct(t *testing.T) {
	b, _, args := openHopper(t)
	args.Aux.Data = args.D.Data
	for text, want := range map[string]string{
		"bf16 TN 2047x2049x2051": "^wgmma: realign A, realign B", "f16 TN 3077x8192x768 epilogue=gelu_bias": `^wgmma: \d+x128 tiles$`,
		"bf16 TN 77x4096x40 batch=160": "^wgmma: 96x128 tiles$", "i8 TN 4096x4096x4096 d=bf16": "^wgmma", "i8 TN 512x512x131072 d=bf16": "^staged: pack",
		"bf16 NN 3072x8192x768 epilogue=dgelu_bgrad": "^wgmma", "bf16 NN 3072x8192x768 epilogue=drelu": "^wgmma",
	} {
		wantRoute(t, b, text, args, want)
	}
	if *gputest.Real { // the stand-in refuses these
		wantRoute(t, b, "bf16 NN 3072x8192x768 epilogue=dgelu", args, "^direct$")
		wantRoute(t, b, "bf16 NN 256x256x8192 epilogue=drelu_bgrad", args, "^direct$")
		wantRoute(t, b, "f16 NN 2688x6784x1408 epilogue=dgelu_bgrad", args, "^wgmma")
		wantRoute(t, b, "f16 NN 2698x2875x2362", args, "^wgmma: realign A, realign B")
	}
}

func TestBitsDoNotDependOnTheMemoryAtHand(t *testing.T) {
	gputest.NeedReal(t)
	b, device, _ := openHopper(t)
	for _, text := range []string{"bf16 TN 1701x1703x1705 d=f32", "f16 NT 1601x2001x1501 epilogue=gelu_bias"} {
		p := backend.MustParse(text)
		call := reference.NewCall(p, device, reference.Options{Plain: true})
		defer call.Free()
		run := func(t *testing.T, steps string) []byte {
			args, plan := call.Args, planOf(b, text)
			call.Reset()
			if err := plan.Run(&args); err != nil || !strings.Contains(plan.Route(&args), steps) {
				t.Fatalf("%s: the route is %q, not one with %q: %v", text, plan.Route(&args), steps, err)
			}
			d := make([]byte, p.D.Type.Bytes(p.M()*p.N()))
			device.Read(args.D.Data, d)
			return d
		}
		realigned := run(t, "wgmma: realign")
		t.Run(text, func(t *testing.T) {
			if limitScratch(t, device, 0); !bytes.Equal(run(t, "A and B copied"), realigned) {
				t.Error("the bits differ in place")
			}
		})
	}
}
