package cpu

import (
	"math"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
)

func TestSplitK(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := newBackend(t, isa, 16)
		for seed, text := range []string{
			"f32 NN 33x20x17000", "f64 TN 23x9x16500 epilogue=gelu_aux_bias", "bf16 TN 70x3x20500 d.amax=1", "bf16 NT 40x40x16384 fill=lower",
			"i8 TN 35x18x20001", "i8 NN 64x2x16400 d=f32", "f16 TN 16x16x16384", "f32 TN 2x70x33000 epilogue=relu_aux", "f32 NT 17x17x16400 epilogue=bgradb",
			"f32 NN 12x6x20400 batch=2 pointers=vectors", "e2m1 TN 32x5x16384 a.scale=vec16 b.scale=vec16 d=e4m3 c=bf16 out.scale=vec32",
		} {
			p := backend.MustParse(text)
			if !planFor(t, b, p).splitsK() {
				t.Errorf("%v keeps each sum on one thread", p)
			}
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
			compareWindows(t, isa, plainCall(t, text), nil)
		}
	})
}

func TestSplitPartials(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := newBackend(t, isa, 16)
		for seed, text := range []string{
			"f32 NN 256x1x8192", "f16 NN 64x7x9248 epilogue=gelu_bias", "f32 NT 64x7x3040 batch=2", "f32 NT 1x256x8000 d.amax=1", "f16 NN 8256x1x2080",
			"f32 NN 256x1x8195", "f32 NT 64x7x3071", "f32 TN 30x20x4000", "f32 NN 19x17x4097 epilogue=relu_aux_bias", "f16 TT 40x18x8223 fill=lower",
			"f32 NT 16x17x4090 batch=2 pointers=vectors", "c32 CN 20x9x2055", "e4m3 TN 32x17x6001 b=f16 a.scale=vec32",
		} {
			p := backend.MustParse(text)
			if plan := planFor(t, b, p); plan.kernel.Partials != plan.splitsPartials() {
				t.Errorf("%v: the kernel's having partial accumulators is %v, and their being shared is not", p, plan.kernel.Partials)
			}
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
			compareWindows(t, isa, plainCall(t, text), nil)
		}
	})
}

func TestSplitKWithAnAlphaOfZero(t *testing.T) {
	call := plainCall(t, "f32 NN 8x8x40000")
	p, args := &call.Problem, &call.Args
	backend.Store(p.ScaleType, args.Alpha, 0, 0)
	backend.Store(p.A.Type, args.A.Data, 0, math.NaN())
	mustRun(t, newBackend(t, "", 8), *p, args)
	for e := range p.D.Extent() {
		if got := backend.Load(p.D.Type, args.D.Data, e); got != 0 {
			t.Fatalf("element %d is %v", e, got)
		}
	}
}

// The worker that adds the last terms has not seen the tiny ones before them.
func TestLastTermsKeepASubnormalSum(t *testing.T) {
	const tiny = 6976
	call := plainCall(t, "bf16 TN 32x17x7001 d=f32")
	p, args := &call.Problem, &call.Args
	for _, role := range []backend.Role{backend.RoleA, backend.RoleB} {
		for i, m := int64(0), p.Matrix(role); i < m.Extent(); i++ {
			backend.Store(m.Type, args.Operand(role).Data, i, map[bool]float64{true: 0x1p-70}[i%m.LD < tiny])
		}
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		mustRun(t, newBackend(t, isa, 16), *p, args)
		for e := range p.D.Extent() {
			if got := backend.Load(p.D.Type, args.D.Data, e); got != tiny*0x1p-140 {
				t.Fatalf("element %d is %v", e, got)
			}
		}
	})
}
