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

// openWGMMA sends the wgmma GEMM all that it takes, in any of its ways, and on any number of SMs.
func openWGMMA(t *testing.T, random *rand.Rand) (backend.Backend, gputest.Device) {
	device := needHopper(t)
	anyWay := wgmma
	anyWay.Propose = func(r *Request) (*Candidate, error) {
		if err := checkWGMMA(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		how := plainWGMMA(r.Problem, &r.Key)
		how.TileRows, how.LeastSlots = kernels.ChunkRows*(1+random.Int64N(how.MostRows/kernels.ChunkRows)), 3+random.Int64N(3)
		return wgmmaCandidate(r.Problem, how, 0), nil
	}
	return listed{List{anyWay, generic}, device}, device
}

type chooser struct{ *rand.Rand }

func (c chooser) oneOf(texts ...string) string { return texts[c.IntN(len(texts))] }

// shape is aligned half of the time.
func (c chooser) shape() string {
	multiple := 1 + 15*c.IntN(2)
	size := func(bits int) int { return backend.RoundUp(1+c.IntN(1<<(bits-c.IntN(4))), multiple) }
	return fmt.Sprintf("%dx%dx%d", size(9), size(9), size(9))
}

// checkOnWGMMA requires that many of the products ran there. The others have an alpha of 0, or an address that splits an element.
func checkOnWGMMA(t *testing.T, draw func(chooser) string) {
	const shards, cases = 4, 60
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			c, ran := chooser{rand.New(rand.NewPCG(1, shard))}, 0
			b, device := openWGMMA(t, c.Rand)
			t.Parallel()
			for seed := shard * cases; seed < (shard+1)*cases; seed++ {
				text := draw(c) + c.oneOf("", " sm_count=2", " sm_count=5")
				options := []backendtest.Option{backendtest.TensorCores, backendtest.Seed(seed), backendtest.Aligned}
				route := backendtest.Check(t, b, device, backend.MustParse(text), options[:2+seed%2]...)
				if strings.Contains(route, "failed") {
					t.Fatalf("%s: %s", text, route)
				} else if strings.HasPrefix(route, "wgmma") {
					ran++
				}
			}
			if ran < cases/3 {
				t.Errorf("only %d of %d products took the wgmma GEMM", ran, cases)
			}
		})
	}
}

var anyEpilogue = strings.Fields("none bias relu_bias gelu relu_aux_bias gelu_aux_bias drelu dgelu drelu_bgrad dgelu_bgrad bgrada bgradb")

func TestWGMMAReadsAnyLayout(t *testing.T) {
	checkOnWGMMA(t, func(c chooser) string {
		return fmt.Sprint(c.oneOf("bf16 ", "f16 "), c.oneOf("NN ", "NT ", "TN ", "TT "), c.shape(), c.oneOf("", "", " d=f32"), c.oneOf("", " epilogue=bias"),
			c.oneOf("", "", " batch=3", " batch=2 a.stride=0", " batch=3 mode=pointers", " a.order=row", " c.order=row d.order=row", " c.ld=528 d.ld=520"))
	})
}

func TestWGMMAHasEveryEpilogue(t *testing.T) {
	checkOnWGMMA(t, func(c chooser) string {
		return fmt.Sprint(c.oneOf("bf16 NN ", "f16 TN "), c.shape(), " epilogue=", c.oneOf(anyEpilogue...), c.oneOf("", "", " d=f32", " d=e4m3 d.scale=scalar", " d=e5m2"),
			c.oneOf("", " d.amax=1", " batch=2", " pointers=device", " pointers=vector_host"))
	})
}

func TestWGMMAIn8Bits(t *testing.T) {
	checkOnWGMMA(t, func(c chooser) string {
		if c.IntN(3) == 0 {
			return fmt.Sprint("i8 TN ", c.shape(), c.oneOf(" d=bf16", " d=i8", " d=f32 epilogue=gelu_bias", " d=f16 a.scale=outer b.scale=outer"), c.oneOf("", " compute=32i scale=f32"))
		}
		scales := []string{"none", "scalar", "outer", "vec128", "block128"}
		return fmt.Sprint(c.oneOf("e4m3", "e5m2"), " TN ", c.shape(), c.oneOf(" b=e4m3", " b=e5m2"), " a.scale=", c.oneOf(scales...), " b.scale=", c.oneOf(scales...),
			c.oneOf("", " fast_accum=1"), c.oneOf("", " batch=2", " c.order=row d.order=row", " epilogue=bias", " d=f32",
				" d=e4m3 d.amax=1 epilogue=gelu_aux aux=e4m3 aux.scale=scalar aux.amax=1"))
	})
}

func TestWGMMATakesGroups(t *testing.T) {
	checkOnWGMMA(t, func(c chooser) string {
		return fmt.Sprint(c.oneOf("bf16 NN", "bf16 NT", "f16 TN", "f16 TT", "e4m3 TN"), " 0x0x0 mode=grouped batch=", c.oneOf("1", "5", "9", "33", "70"),
			c.oneOf("", " c.order=row d.order=row", " pointers=device alpha.per_batch=1", " epilogue=relu_bias bias.mode=pointers"))
	})
}

func TestSuiteOnTheWGMMAGEMM(t *testing.T) {
	b, device := openWGMMA(t, rand.New(rand.NewPCG(3, 4)))
	device.Suite(t, b, backendtest.TensorCores)
}
