package cpu

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// Each kernel has code of its own for each width, and for the depth that is left after whole steps.
func TestKernelsAtEveryWidth(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := newBackend(t, isa, 1)
		for _, element := range []string{"f64", "f32", "bf16", "e4m3", "i8"} {
			for n := 1; n <= 34; n++ {
				ops := []string{"NN", "TN", "NT", "TT"}[n%4]
				p := backend.MustParse(fmt.Sprintf("%s %s %dx%dx%d", element, ops, 32+n%3*16+n%2, n, 64+n%5*16+n%7/4))
				backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(n)))
			}
		}
		for n := 17; n <= 36; n++ { // in partial accumulators
			backendtest.Check(t, b, backendtest.Host, backend.MustParse(fmt.Sprintf("f32 NN 32x%dx%d", n, 270+n)), backendtest.Seed(uint64(n)))
		}
		for n := 1; n <= 12; n++ {
			backendtest.Check(t, b, backendtest.Host, backend.MustParse(fmt.Sprintf("e4m3 NT 32x%dx%d", n, 284+n)), backendtest.Seed(uint64(n)))
		}
	})
}

// So has each GEMV kernel, with partial accumulators and without.
func TestGEMVsAtEveryWidth(t *testing.T) {
	types := []string{
		"f64", "f32", "f16", "bf16", "e4m3", "e5m2", "i8", "e4m3 b=f32", "e4m3 a.scale=vec32 b.scale=vec32", "e2m1 a.scale=vec16 b.scale=vec16",
		"bf16 epilogue=relu_aux_bias", "e2m1 d=e4m3 c=bf16 out.scale=vec32 a.scale=vec16 b.scale=vec16",
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		step := 1
		if isa == "portable" || isa == "neon" || isa == "avxvnni" { // which have none of their own
			step = 15
		}
		for _, text := range types {
			for n := 1; n <= ukernel.MaxGEMVN; n += step {
				element, settings, _ := strings.Cut(text, " ")
				for _, shape := range []string{
					fmt.Sprintf("TN %dx%dx%d", 200+n, n, 576+n%3*16), fmt.Sprintf("TN %dx%dx%d", 520+n, n, 128+n%2*16),
					fmt.Sprintf("TN 144x%dx384", n), fmt.Sprintf("NN %dx%dx%d", 1100+n%2*4, n, 61+n), fmt.Sprintf("NN %dx%dx%d", 256+n%2*4, n, 285+n),
				} {
					p := backend.MustParse(element + " " + shape + " " + settings)
					backendtest.Check(t, newBackend(t, isa, 1+n%2), backendtest.Host, p, backendtest.Seed(uint64(n)))
				}
			}
		}
	})
}

// The dot form takes the last rows as quads that overlap, as part of a tile, or one by one.
func TestGEMVsAtEveryHeight(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, element := range []string{"f64", "f32", "bf16", "e4m3", "i8"} {
			for m := 1; m <= 36; m++ {
				text := fmt.Sprintf("%s TN %dx%dx%d", element, m+m%5/4*64, 1+m%7/2, 2200+50000/(m+3))
				backendtest.Check(t, newBackend(t, isa, 1+m%3), backendtest.Host, backend.MustParse(text), backendtest.Plain)
			}
		}
	})
}

// A block of 32 output scales makes a task taller than some GEMV kernels' panels.
func TestGEMVsTakeTallTasks(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for seed, text := range []string{
			"e4m3 TN 320x1x256", "e5m2 TN 308x7x200", "f16 TN 320x16x128", "bf16 TN 320x2x256", "bf16 TN 311x9x128", "f32 TN 320x3x100",
			"e4m3 TN 308x2x1000", "e4m3 TN 320x16x512", "e4m3 TN 308x3x544 a.scale=vec32 b.scale=vec32", "e4m3 NN 308x2x300", "e4m3 TN 3x320x128",
		} {
			p := backend.MustParse(text + " d=e4m3 c=bf16 out.scale=vec32")
			backendtest.Check(t, newBackend(t, isa, 1+seed%2), backendtest.Host, p, backendtest.Plain)
		}
	})
}

// AMX and AVX-512 BF16 flush subnormals, in their operands and in their sums, and the paths must make up for that.
func TestBF16KeepsSubnormals(t *testing.T) {
	// A is packed, unpacked, or shared, and seen by its pack kernels or after them. B is packed, or read in place by several tasks.
	for _, shape := range []string{
		"TN 70x40x2100", "TN 96x3x2100", "TN 40x1100x2100", "TN 288x40x1088", "NN 300x33x1088", "NT 64x40x1025", "NN 9x7x17",
		"TN 96x1x2112", "TN 96x12x1030", "NN 320x2x1030", "NN 320x2x1024", "NN 32x32x32", "TN 48x20x64",
		"TN 13x1x4200", "TN 21x3x2112", "TN 35x21x47", "NN 26x20x13", "TN 62x300x61",
	} {
		p := backend.MustParse("bf16 " + shape + " d=f32")
		checkSubnormals(t, p, 0)
		checkSubnormals(t, p, p.M()-1)
	}
}

func checkSubnormals(t *testing.T, p backend.Problem, row int64) {
	t.Helper()
	m, n, k := p.M(), p.N(), p.K()
	type term struct {
		depth int64
		a, b  float64
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		for name, terms := range map[string][]term{
			"in A":                {{5, 0x3p-133, 0x1p120}},
			"in B":                {{k - 1, 0x1p120, 0x1p-127}},
			"in a product":        {{k / 2, 0x1p-70, 0x1p-70}},
			"before normal terms": {{0, 0x1p-70, 0x1p-70}, {k - 1, 0, 1}},
			"after a difference":  {{0, 0x81p-64, 0x81p-63}, {k - 1, 0x82p-64, -0x80p-63}},
		} {
			a, b, d := make([]uint16, m*k), make([]uint16, k*n), make([]float32, m*n+2)
			d[m*n] = 1 // alpha, and then beta
			args := backend.Args{Alpha: heapAddress(d[m*n:]), Beta: heapAddress(d[m*n+1:])}
			args.A.Data, args.B.Data, args.D.Data = heapAddress(a), heapAddress(b), heapAddress(d)
			var want float64
			for _, x := range terms {
				backend.Store(abi.BF16, args.A.Data, p.A.OpIndex(row, x.depth), x.a)
				backend.Store(abi.BF16, args.B.Data, p.B.OpIndex(x.depth, n-1), x.b)
				want += x.a * x.b
			}
			plan, err := newBackend(t, isa, 1).Plan(p)
			if err == nil {
				err = plan.Run(&args)
			}
			if got := float64(d[m*(n-1)+row]); err != nil || got != want {
				t.Errorf("%v, a subnormal %s: got %x, want %x (%v)", p, name, got, want, err)
			}
		}
	})
}

// FP4 has no subnormals of its own, but a block scale can make it one.
func TestScaledFP4KeepsSubnormals(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, shape := range []string{"TN 128x1x1024", "TN 128x5x1024", "TN 128x40x256"} {
			call := plainCall(t, "e2m1 "+shape+" d=f32 a.scale=vec32 b.scale=vec32")
			p, args := &call.Problem, &call.Args
			clear(backend.Slice[byte](args.A.Data, int(p.A.Extent()/2)))
			const row, depth = 77, 130
			backend.Store(abi.E2M1, args.A.Data, p.A.OpIndex(row, depth), 0.5)
			backend.Store(abi.E2M1, args.B.Data, p.B.OpIndex(depth, 0), 3)
			backend.Store(abi.UE8M0, args.A.Scale, p.Scales(backend.RoleA).Index(row, depth), 0x1p-126)
			backend.Store(abi.UE8M0, args.B.Scale, p.Scales(backend.RoleB).Index(0, depth), 0x1p100)
			mustRun(t, newBackend(t, isa, 1), *p, args)
			if got := backend.Load(abi.F32, args.D.Data, row); got != 0x3p-27 {
				t.Errorf("%v: got %x", p, got)
			}
		}
	})
}

// Each GEMV kernel has a decoder of its own. Row i of A has code i at one depth and zeros elsewhere.
func TestGEMVsDecodeEveryFP8Code(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, text := range []string{"e4m3 TN 256x1x512", "e5m2 TN 256x2x512", "e4m3 TN 256x9x512", "e4m3 TN 256x16x512", "e5m2 TN 256x16x512", "e4m3 TN 256x3x256", "e4m3 NN 256x1x512", "e5m2 NN 256x3x512"} {
			call := plainCall(t, text+" d=f32")
			p, args := &call.Problem, &call.Args
			a := backend.Slice[uint8](args.A.Data, int(p.A.Extent()))
			clear(a)
			for code := range p.M() {
				a[p.A.OpIndex(code, code*37%p.K())] = uint8(code)
			}
			for e := range p.B.Extent() {
				backend.Store(p.B.Type, args.B.Data, e, 1)
			}
			mustRun(t, newBackend(t, isa, 1), *p, args)
			for code := range p.M() {
				got, want := backend.Load(abi.F32, args.D.Data, p.D.Index(code, p.N()-1)), backend.Decode(p.A.Type, uint64(code))
				if got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
					t.Errorf("%v: code %#x gives %v, want %v", p, code, got, want)
				}
			}
		}
	})
}
