package cpu

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
	"github.com/blaslt/blaslt/backend/reference"
)

func mustRun(t testing.TB, b *Backend, p backend.Problem, args *backend.Args) {
	t.Helper()
	if err := planFor(t, b, p).Run(args); err != nil {
		t.Fatalf("%v: %v", p, err)
	}
}

func planFor(t testing.TB, b *Backend, p backend.Problem) *plan {
	t.Helper()
	prepared, err := b.Plan(p)
	if err != nil {
		t.Fatal(err)
	}
	return prepared.(*plan)
}

// A window is the rows from i and the columns from j of one batch of a larger problem.
type window struct{ batch, i, j, m, n int64 }

// of cuts a call down to the window, leaving its operands where they are.
func (w window) of(call *reference.Call) (backend.Problem, backend.Args) {
	p, args := call.Problem, call.Args
	corners := map[backend.Role][2]int64{
		backend.RoleA: {w.i, 0}, backend.RoleB: {0, w.j}, backend.RoleC: {w.i, w.j}, backend.RoleD: {w.i, w.j}, backend.RoleBias: {w.i, 0},
	}
	sizes := [...][2]int64{{w.m, p.K()}, {p.K(), w.n}, {w.m, w.n}, {w.m, w.n}, {w.m, 1}}
	for role, m := range p.Matrices() {
		if operand := args.Operand(role); operand.Data != 0 {
			operand.Data = operand.Data.Plus(m.Type.Bytes(w.batch*m.Stride + m.OpIndex(corners[role][0], corners[role][1])))
		}
		m.Rows, m.Cols = sizes[role][0], sizes[role][1]
		m.Rows, m.Cols = m.Shape()
	}
	p.Batch = 1
	return p, args
}

func bytesOfD(call *reference.Call) []byte {
	_, size := call.Problem.D.Span(call.Problem.Batch)
	return backend.Slice[byte](call.Args.D.Data, int(size))
}

// Each window must repeat the bits of the whole, although it takes another path: skinny, swapped,
// unpacked or ragged.
func TestBitsDoNotDependOnSizesBatchOrThreads(t *testing.T) {
	const m, n, batch = 200, 70, 2
	windows := []window{
		{0, 0, 0, m, 1}, {1, 0, 5, m, 2}, {0, 8, 3, 192, 3}, {1, 0, 9, 160, 4}, {0, 1, 0, 199, 8}, {1, 0, 50, m, 16},
		{0, 2, 1, 198, 13}, {1, 9, 0, 14, n}, {0, 0, 4, 176, 7},
		{0, 7, 0, 1, n}, {1, 3, 2, 4, 64}, {0, 0, 0, 16, 16}, {1, 5, 6, 8, 8}, {0, 33, 11, 67, 25}, {1, m - 1, n - 1, 1, 1},
	}
	types := []string{
		"f32", "f64", "f16 d=f32", "bf16 d=f32", "bf16 epilogue=gelu_bias", "f32 epilogue=gelu_bias d.order=row",
		"e4m3 d=f32 a.scale=scalar", "e5m2 d=e4m3", "i8 d=f32", "i8", "c32",
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		for seed, text := range types {
			for _, shape := range []string{"NN %dx%dx531", "TN %dx%dx1056", "NT %dx%dx48", "TT %dx%dx77", "TN %dx%dx16"} {
				name, settings, _ := strings.Cut(text, " ")
				p := backend.MustParse(fmt.Sprintf("%s "+shape+" batch=%d %s", name, m, n, batch, settings))
				call := reference.NewCall(p, reference.Host, reference.Options{Seed: uint64(seed), Plain: seed%2 == 0})
				compareWindows(t, isa, call, windows)
				call.Free()
			}
		}
	})
}

func TestDeepBitsDoNotDependOnSizes(t *testing.T) {
	windows := []window{{0, 0, 0, 48, 1}, {0, 1, 2, 33, 4}, {0, 0, 3, 32, 9}, {0, 5, 0, 1, 64}, {0, 3, 1, 23, 1}, {0, 9, 2, 6, 2}, {0, 2, 0, 11, 6}}
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, text := range []string{"f32 NN 48x64x8300", "f64 TN 48x64x4097", "bf16 TN 48x64x8300 d=f32", "e4m3 TN 48x64x12400 d=f32", "c32 TN 48x64x4200", "c64 CN 48x64x2100"} {
			call := plainCall(t, text)
			compareWindows(t, isa, call, windows)
			call.Reset()
			runAndVerify(t, newBackend(t, isa, 2), call)
		}
	})
}

// Each of these is also a window of a product that is too large for any GEMV kernel.
func TestDeepProductsWithASmallD(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for text, windows := range map[string][]window{
			"f32 NN 70x20x1061":        {{0, 0, 0, 5, 6}, {0, 3, 1, 64, 1}, {0, 9, 2, 17, 13}},
			"f16 NT 70x20x4400 d=f32":  {{0, 1, 0, 69, 4}, {0, 2, 3, 2, 9}, {0, 0, 0, 32, 16}},
			"f32 NT 70x20x300":         {{0, 4, 4, 33, 5}, {0, 0, 0, 1, 7}},
			"f16 NN 70x20x777 batch=2": {{1, 5, 5, 16, 2}},
		} {
			call := plainCall(t, text)
			for _, w := range windows {
				p, _ := w.of(call)
				if wanted := strings.HasPrefix(isa, "avx512") || isa == "amx"; planFor(t, newBackend(t, isa, 1), p).isShortGEMV() != wanted {
					t.Errorf("%v: its taking the short form is not %v", p, wanted)
				}
			}
			compareWindows(t, isa, call, windows)
		}
		for _, text := range []string{"bf16 NN 23x3x4133", "bf16 NT 7x12x999", "f32 NN 1x1x5000", "bf16 TN 2x40x600", "i8 NN 37x2x3001", "c64 NT 9x3x2500"} {
			runAndVerify(t, newBackend(t, isa, 2), plainCall(t, text))
		}
	})
}

// The axpy form has other code for an A that is too large for the caches, which these windows are not.
func TestBitsDoNotDependOnTheSizeOfA(t *testing.T) {
	for _, name := range []string{"f32", "f16", "bf16"} {
		call := plainCall(t, fmt.Sprintf("%s NN 2144x1x%d d=f32", name, 13*ukernel.L2/4096+33))
		compareWindows(t, "", call, []window{{0, 0, 0, 256, 1}, {0, 1888, 0, 256, 1}})
	}
}

func compareWindows(t *testing.T, isa string, call *reference.Call, windows []window) {
	t.Helper()
	mustRun(t, newBackend(t, isa, 1), call.Problem, &call.Args)
	d, got := &call.Problem.D, bytesOfD(call)
	whole := bytes.Clone(got)
	for _, threads := range []int{5, 16} {
		call.Reset()
		if mustRun(t, newBackend(t, isa, threads), call.Problem, &call.Args); !bytes.Equal(got, whole) {
			t.Errorf("%v: %d threads give other bits than 1", call.Problem, threads)
		}
	}
	for _, w := range windows {
		call.Reset()
		p, args := w.of(call)
		mustRun(t, newBackend(t, isa, 1+int(w.j%3)), p, &args)
		for e := range w.m * w.n {
			at := d.Type.Bytes(w.batch*d.Stride + d.Index(w.i+e%w.m, w.j+e/w.m))
			if end := at + d.Type.Bytes(1); !bytes.Equal(got[at:end], whole[at:end]) {
				t.Errorf("%v: window %v has %x at (%d, %d), and the whole has %x", call.Problem, w, got[at:end], e%w.m, e/w.m, whole[at:end])
				break
			}
		}
	}
}

// Block scales cannot be offset, so these windows start at the corner.
func TestBlockScaledBitsDoNotDependOnSizes(t *testing.T) {
	windows := []window{{0, 0, 0, 128, 1}, {0, 0, 0, 96, 2}, {0, 0, 0, 125, 4}, {0, 0, 0, 128, 13}, {0, 0, 0, 123, 7}, {0, 0, 0, 9, 80}, {0, 0, 0, 2, 80}, {0, 0, 0, 37, 41}}
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, text := range []string{
			"e2m1 TN 128x80x1088 d=f32 a.scale=vec16 b.scale=vec16",
			"e2m1 TN 128x80x1088 d=f32 a.scale=vec32 b.scale=vec32",
			"e4m3 TN 128x80x1088 d=f32 a.scale=vec32 b.scale=vec32",
			"e4m3 NT 128x80x640 d=f32 a.scale=block128 b.scale=block128",
		} {
			call := reference.NewCall(backend.MustParse(text), reference.Host, reference.Options{Plain: true})
			compareWindows(t, isa, call, windows)
			call.Free()
		}
	})
}

func TestBiasGradientsDoNotDependOnThreads(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, epilogue := range []abi.Epilogue{abi.EpilogueDGELUBGrad, abi.EpilogueBGradA, abi.EpilogueBGradB} {
			p := backend.MustParse("f32 TN 300x300x100 epilogue=" + epilogue.String())
			call := reference.NewCall(p, reference.Host, reference.Options{Plain: true})
			sums := backend.Slice[byte](call.Args.Bias.Data, 4*300)
			mustRun(t, newBackend(t, isa, 1), p, &call.Args)
			alone := bytes.Clone(sums)
			call.Reset()
			if mustRun(t, newBackend(t, isa, 7), p, &call.Args); !bytes.Equal(sums, alone) {
				t.Errorf("%v: 7 threads give other sums than 1", p)
			}
			call.Free()
		}
	})
}

// VDPBF16PS flushes subnormals and rounds NaNs in its own way, which must not show. In each of these problems some rows
// of A and columns of B are tiny, so that sums are subnormal, and a few elements are not finite.
func TestAVXPathsGiveTheSameBits(t *testing.T) {
	isas := slices.DeleteFunc(ISAs(), func(isa string) bool { return !strings.HasPrefix(isa, "avx") })
	if len(isas) < 2 {
		t.Skip("SKIPPED: this machine has no two AVX paths to compare")
	}
	for _, text := range []string{
		"bf16 NN 64x40x300", "bf16 TN 96x30x1111", "bf16 NT 70x33x47", "bf16 NN 32x32x32 batch=5", "bf16 TN 200x1x1056", "bf16 TN 77x11x1100", "bf16 TN 44x2x4500",
		"bf16 NN 300x7x600", "e4m3 TN 200x3x544 b=bf16", "e5m2 TT 64x50x289 b=bf16", "bf16 TN 5x99x700", "bf16 TN 32x17x7001 d=f32",
	} {
		for _, spoilt := range []float64{1, 0x1p-64, math.Inf(1), math.NaN()} {
			call := plainCall(t, text)
			p, args := &call.Problem, &call.Args
			var want []byte
			for d := range p.K() {
				for role, at := range map[backend.Role]int64{backend.RoleA: p.A.OpIndex(1, d), backend.RoleB: p.B.OpIndex(d, p.N()/2)} {
					if m, data := p.Matrix(role), args.Operand(role).Data; spoilt < 1 || d == 3 {
						backend.Store(m.Type, data, at, spoilt*backend.Load(m.Type, data, at))
					}
				}
			}
			for _, isa := range isas {
				for _, threads := range []int{1, 16} {
					clear(bytesOfD(call))
					if mustRun(t, newBackend(t, isa, threads), *p, args); want == nil {
						want = bytes.Clone(bytesOfD(call))
					} else if !bytes.Equal(bytesOfD(call), want) {
						t.Errorf("%s with a factor of %v: %s, and %s on %d threads, differ", text, spoilt, isas[0], isa, threads)
					}
				}
			}
		}
	}
}

// Products that underflow leave a sum of −0, which the padding of an odd k must not change.
func TestPaddingKeepsTheSignOfZero(t *testing.T) {
	for _, isa := range slices.DeleteFunc(ISAs(), func(isa string) bool { return !strings.HasPrefix(isa, "avx") }) {
		for _, shape := range []string{"NN 1x1x3", "NN 64x64x3", "TN 70x33x47", "NT 99x99x255", "TN 40x40x33 batch=50"} {
			call := plainCall(t, "bf16 "+shape+" d=f32")
			p, args := &call.Problem, &call.Args
			for role, value := range map[backend.Role]float64{backend.RoleA: -0x1p-100, backend.RoleB: 0x1p-100} {
				for i := range p.Batch * p.Matrix(role).Extent() {
					backend.Store(abi.BF16, args.Operand(role).Data, i, value)
				}
			}
			mustRun(t, newBackend(t, isa, 1), *p, args)
			if !bytes.Equal(bytesOfD(call), bytes.Repeat([]byte{0, 0, 0, 0x80}, len(bytesOfD(call))/4)) {
				t.Errorf("%s on %s: D is not all −0", shape, isa)
			}
		}
	}
}

func TestRoutesOfTheNewerInstructions(t *testing.T) {
	routes := map[string]map[string]string{
		"avxvnni":    {"i8 NN 99x99x99": "i8 16x6"},
		"avx512bf16": {"i8 NT 11x13x75": "i8 32x12", "bf16 NN 99x99x99": "bf16 32x12", "e4m3 TN 999x8x999": "bf16 skinny", "e2m1 TN 64x64x64 a.scale=vec16 b.scale=vec16": "bf16 32x12"},
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		for text, want := range routes[isa] {
			if got := planFor(t, newBackend(t, isa, 1), backend.MustParse(text)).Route(nil); got != isa+" "+want {
				t.Errorf("%s takes %q, want %q", text, got, want)
			}
		}
	})
}
