package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

// openDecoding sends the decoding GEMM all that it takes, with any tile and any split.
func openDecoding(t *testing.T, random *rand.Rand) (backend.Backend, gputest.Device) {
	device := gputest.NeedReal(t)
	if device.Capability != 90 {
		t.Skip("SKIPPED: the decoding GEMM runs only on Hopper")
	}
	anyWay := decoding
	anyWay.Propose = func(r *Request) (*Candidate, error) {
		if err := checkDecoding(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		how := kernels.Decoding{Weights: weightsOf(r.Problem), Splits: 1 + random.Int64N(kernels.MostDecodingSplits)}
		how.DecodingTile = &kernels.DecodingTiles(r.Problem, how.Weights)[random.IntN(2)][random.IntN(3)]
		c := candidateOf(r.Problem, how, 0)
		c.Binding = true
		return c, nil
	}
	return listed{List{anyWay, generic}, device}, device
}

func TestDecodingGEMM(t *testing.T) {
	for seed, form := range []string{
		"bf16 TN %s", "f16 TN %s", "bf16 NN %s", "f16 NN %s d=f32", "e4m3 TN %s a.scale=scalar b.scale=scalar", "e4m3 TN %s d=f16 a.scale=outer b.scale=outer",
		"e4m3 TN %s b=bf16 a.scale=outer", "mxfp8 TN %s", "mxfp8 TN %s b=bf16 b.scale=none", "nvfp4 TN %s", "nvfp4 TN %s b=bf16 b.scale=none",
		"e4m3 TN %s b=f16 d=f16 b.scale=outer", "e5m2 TN %s b=bf16 a.scale=scalar", "mxfp4 TN %s b=bf16 b.scale=none",
	} {
		t.Run(strings.ReplaceAll(form, " %s", ""), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			b, device := openDecoding(t, random)
			oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
			size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }
			const cases = 40
			ran := 0
			for i := range uint64(cases) {
				m, n, k := 32+size(9), size(5), 32*size(8)
				if strings.Contains(form, "NN") {
					m = backend.RoundUp(m, 8)
				} else if i%4 == 0 && !strings.Contains(form, " b=") {
					m, n = n, m
				}
				text := fmt.Sprintf(form, fmt.Sprintf("%dx%dx%d %s %s", m, n, k, oneOf("", "epilogue=bias", "epilogue=relu", "epilogue=gelu_aux_bias"),
					oneOf("", "", "batch=3", "batch=2 a.stride=0", "d.order=row", "pointers=device")))
				route := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Aligned, backendtest.Seed(i))
				if strings.Contains(route, "failed") {
					t.Errorf("%s: %s", text, route)
				} else if strings.HasPrefix(route, "decoding") {
					ran++
				}
			}
			if ran < cases/2 { // the others have an alpha of 0
				t.Errorf("only %d of %d products took the decoding GEMM", ran, cases)
			}
		})
	}
}
