package route

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

// only is a backend that gives one variant of the portable GEMM all that the route takes.
func only(gemm *kernels.Portable, device gputest.Device) backend.Backend {
	forced := portable
	forced.Propose = func(r *Request) (*Candidate, error) {
		if _, err := portable.Propose(r); err != nil {
			return nil, err
		}
		if !gemm.General && !isPlain(r.Problem, &r.Key, gemm.Loop) {
			return nil, errNoKernel
		}
		return candidateOf(r.Problem, gemm, 0), nil
	}
	return listed{List{forced, generic}, device}
}

// typesOf lists factors that a variant loads, each with what else its problem needs.
func typesOf(gemm *kernels.Portable) []string {
	types := []string{gemm.Core.String() + " "}
	if gemm.Core == abi.F32 {
		types = append(types, "bf16 ", "f16 d=f32")
	}
	if gemm.General && (gemm.Core == abi.F32 || gemm.Core == abi.BF16) {
		types = append(types, "e4m3 b=e5m2 a.scale=outer b.scale=outer", "e5m2 a.scale=vec32 b.scale=vec32", "e2m1 d=f32 a.scale=vec16 b.scale=vec16 d.amax=1")
	}
	if gemm.General && gemm.Core == abi.F32 {
		types = append(types, "e4m3 a.scale=vec128 b.scale=vec128")
	}
	return types
}

func TestEveryVariantOfThePortableGEMM(t *testing.T) {
	device, cases, reach := gputest.Open(t), 16, 1
	if *gputest.Real && !testing.Short() {
		cases, reach = 40, 2
	}
	for _, variants := range kernels.Portables {
		for _, gemm := range variants {
			t.Run(gemm.String(), func(t *testing.T) {
				t.Parallel()
				if gemm.TensorCores && !kernels.HasTensorCores(device.Context, gemm.Core) {
					t.Skipf("SKIPPED: %s has no mma for that type", device.Name)
				}
				if gemm.SharedMemory > device.SharedMemory && *gputest.Real {
					t.Skipf("SKIPPED: %s has too little shared memory", device.Name)
				}
				random, ran := rand.New(rand.NewPCG(1, uint64(gemm.Side))), 0
				oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
				for i := range cases {
					options := []backendtest.Option{backendtest.TensorCores, backendtest.Seed(uint64(i))}
					step := int64(1)
					if i/4%2 == 0 { // whole pieces
						step, options = 16, append(options, backendtest.Aligned)
					}
					size := func(typical int64) int64 { return backend.RoundUp(1+random.Int64N(typical*int64(reach)*5/4), step) }
					factors, rest, _ := strings.Cut(oneOf(typesOf(gemm)...), " ")
					ops := [...]string{"NN", "NT", "TN", "TT"}[i%4]
					if gemm.Core == abi.I8 && !gemm.General {
						options = append(options, backendtest.Plain)
					} else if gemm.Core.IsComplex() {
						ops = strings.ReplaceAll(ops, "T", oneOf("T", "C"))
					} else if gemm.Core != abi.I8 {
						rest += oneOf("", " epilogue=bias", " epilogue=bias", " epilogue=gelu_bias")
					}
					text := fmt.Sprintf("%s %s %dx%dx%d %s %s", factors, ops, size(gemm.Side), size(gemm.Side), size(2*gemm.StageDepth()),
						rest, oneOf("", "", "batch=2", "d.order=row"))
					if route := backendtest.Check(t, only(gemm, device), device, backend.MustParse(text), options...); route == "portable: "+gemm.String() {
						ran++
					} else if strings.Contains(route, "failed") {
						t.Errorf("%s: %s", text, route)
					}
				}
				if ran < cases/3 { // the others have an alpha of 0, an address that splits an element, or another variant's epilogue
					t.Errorf("it ran only %d of %d products", ran, cases)
				}
			})
		}
	}
}
