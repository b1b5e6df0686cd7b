package cuda

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/staged"
)

func needHopper(t *testing.T) (*Backend, gputest.Device) {
	if gputest.NeedReal(t).Capability != 90 {
		t.Skip("SKIPPED: the ragged GEMM runs only on Hopper")
	}
	return open(t)
}

// forceRagged sends the ragged GEMM all that it takes, in any of its ways.
func forceRagged(b *Backend, random *rand.Rand) {
	b.weigh = func(p *plan, s *staged.Situation, c choice) choice {
		if raggedTakes(&p.problem, s) {
			choices := slices.Collect(kernels.RaggedChoices(&p.problem))
			c = choice{ragged: &choices[random.IntN(len(choices))]}
		}
		return c
	}
}

func TestRaggedGEMM(t *testing.T) {
	b, device := needHopper(t)
	random := rand.New(rand.NewPCG(1, 2))
	forceRagged(b, random)
	watched := &spy{Backend: b}
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }
	ran := 0
	const cases = 600
	for seed := range uint64(cases) {
		text := fmt.Sprintf("%s %s %dx%dx%d %s %s %s", oneOf("bf16", "f16"), oneOf("NN", "NT", "TN", "TT"), size(8), size(8), size(12),
			oneOf("", "", "d=f32"), oneOf("", "epilogue=bias", "epilogue=relu", "epilogue=gelu_bias"),
			oneOf("", "", "batch=3", "batch=2 a.stride=0", "a.order=row", "d.order=row", "c.order=row b.order=row"))
		backendtest.Check(t, watched, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Seed(seed))
		if strings.HasPrefix(watched.route, "ragged") {
			ran++
		}
	}
	if ran < cases/2 { // the others have an alpha of 0, or an address that splits an element
		t.Errorf("only %d of %d products took the ragged GEMM", ran, cases)
	}
}

func TestSuiteOnTheRaggedGEMM(t *testing.T) {
	b, device := needHopper(t)
	forceRagged(b, rand.New(rand.NewPCG(3, 4)))
	device.Suite(t, b, backendtest.Vendor)
}
