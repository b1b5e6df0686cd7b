package route

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

func needHopper(t *testing.T) gputest.Device {
	device := gputest.NeedReal(t)
	if device.Capability != 90 {
		t.Skip("SKIPPED: the decoding GEMMs run only on Hopper")
	}
	return device
}

// anyDecoding sends the decoding GEMM all that it takes, with any tile and any split.
func anyDecoding(random *rand.Rand) Route {
	anyWay := decoding
	anyWay.Propose = func(r *Request) (*Candidate, error) {
		if err := checkSplitDecoding(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		how := kernels.Decoding{Weights: weightsOf(r.Problem), Splits: 1 + random.Int64N(kernels.MostDecodingSplits)}
		how.DecodingTile = &kernels.DecodingTiles(r.Problem, how.Weights)[random.IntN(2)][random.IntN(3)]
		return candidateOf(r.Problem, how, 0), nil
	}
	return anyWay
}

// anyChain does the same for the chained one.
func anyChain(random *rand.Rand) Route {
	anyWay := chained
	anyWay.Propose = func(r *Request) (*Candidate, error) {
		if err := checkDecoding(r.Problem, &r.Key, kernels.ChainedTiles); err != nil {
			return nil, err
		}
		how := kernels.Decoding{Weights: weightsOf(r.Problem), Splits: 1}
		how.DecodingTile = &kernels.ChainedTiles(r.Problem, how.Weights)[random.IntN(2)][random.IntN(3)]
		return candidateOf(r.Problem, kernels.Chained{Decoding: how}, 0), nil
	}
	return anyWay
}

var chainedForms = []string{
	"bf16 TN %s", "bf16 TN %s d=f32", "f16 TN %s d=f32", "e4m3 TN %s b=bf16", "e5m2 TN %s b=bf16", "mxfp8 TN %s",
	"mxfp8 TN %s b=bf16 b.scale=none d=f32", "nvfp4 TN %s", "nvfp4 TN %s b=bf16 b.scale=none d=f32", "mxfp4 TN %s b=bf16 b.scale=none",
}

func TestDecodingGEMM(t *testing.T) {
	checkForms(t, anyDecoding, "epilogue=gelu_aux_bias", append([]string{
		"bf16 NN %s", "f16 NN %s", "e4m3 TN %s b=f16 d=f16", "e4m3 TN %s a.scale=scalar b.scale=scalar", "e4m3 TN %s d=f16 a.scale=outer b.scale=outer", "e4m3 TN %s b=bf16 a.scale=outer b.scale=scalar",
	}, chainedForms...))
}

func TestChainedGEMM(t *testing.T) { checkForms(t, anyChain, "epilogue=gelu_bias", chainedForms) }

func checkForms(t *testing.T, routeWith func(*rand.Rand) Route, epilogue string, forms []string) {
	device := needHopper(t)
	for seed, form := range forms {
		t.Run(strings.ReplaceAll(form, " %s", ""), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			anyWay := routeWith(random)
			b := listed{List{anyWay, generic}, device}
			oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
			size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }
			const cases = 40
			ran := 0
			for i := range uint64(cases) {
				m, n, k := 32+size(9), size(5), size(8)*32
				if factor := backend.MustParse(fmt.Sprintf(form, "32x32x32")).A.Type; i%2 == 1 {
					k += int(128 / factor.Bits())
				}
				if strings.Contains(form, "NN") {
					m = backend.RoundUp(m, 8)
				} else if i%4 == 0 && !strings.Contains(form, " b=") {
					m, n = n, m
				}
				text := fmt.Sprintf(form, fmt.Sprintf("%dx%dx%d %s %s", m, n, k, oneOf("", "epilogue=bias", "epilogue=relu", epilogue),
					oneOf("", "", "batch=3", "batch=2 a.stride=0", "d.order=row", "pointers=device")))
				route := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.TensorCores, backendtest.Aligned, backendtest.Seed(i))
				if strings.Contains(route, "failed") {
					t.Errorf("%s: %s", text, route)
				} else if strings.HasPrefix(route, anyWay.Name) {
					ran++
				}
			}
			if ran < cases/4 { // the others have an alpha of 0, or a bias of another type than D's
				t.Errorf("only %d of %d products took the route", ran, cases)
			}
		})
	}
}

var alphaAndBeta = [2]float32{1.3, 0.7}

// The first columns of a wide product must be, bit for bit, those of a narrow one.
func TestAChainHasTheBitsOfAWideProduct(t *testing.T) {
	device, random := needHopper(t), rand.New(rand.NewPCG(1, 2))
	const size, wide = 8 << 20, 256
	// As FP8 these are of any sign and up to 2, as bf16 or f16 likewise, and as block scales near 1.
	values, scales := make([]byte, size), make([]byte, 2*size)
	for i := range values {
		values[i], scales[i], scales[size+i] = byte(0x38+random.IntN(8)+0x80*random.IntN(2)), byte(0x30+random.IntN(16)), byte(124+random.IntN(6))
	}
	memory := device.Alloc(4 * size)
	defer device.Free(memory)
	device.Write(memory, append(values, scales...))
	b, d := listed{All.WithoutVendor(), device}, memory.Plus(3*size)
	run := func(text string) (columns []byte, route string) {
		p := backend.MustParse(text)
		args := gputest.PlainArgs(memory, memory.Plus(size/2), d)
		for role := backend.RoleA; role <= backend.RoleB; role++ {
			args.Operand(role).Scale = map[backend.Scale]backend.Addr{backend.ScaleVec16: memory.Plus(size), backend.ScaleVec32: memory.Plus(2 * size)}[p.Matrix(role).Scale]
		}
		if p.Epilogue.AddsBias() {
			p.Bias.Type, args.Bias.Data, args.C.Data = p.D.Type, memory, memory
			args.Alpha, args.Beta = backend.Addr(unsafe.Pointer(&alphaAndBeta[0])), backend.Addr(unsafe.Pointer(&alphaAndBeta[1]))
		}
		plan, _ := b.Plan(p)
		if err := plan.Run(&args); err != nil {
			t.Fatal(text, err)
		}
		columns = make([]byte, p.D.Type.Bytes(p.M()*p.N()))
		device.Read(d, columns)
		return columns, plan.Route(&args)
	}
	for _, form := range chainedForms {
		for _, c := range []struct {
			m, n, k int
			more    string
		}{{700, 5, 2848, ""}, {4000, 16, 416, "epilogue=gelu"}, {130, 9, 288, "epilogue=bias"}} {
			text := func(n int) string { return fmt.Sprintf(form, fmt.Sprintf("%dx%dx%d", c.m, n, c.k)) + " " + c.more }
			want, other := run(text(wide))
			if got, route := run(text(c.n)); !strings.HasPrefix(route, "chained") || strings.HasPrefix(other, "chained") || !bytes.HasPrefix(want, got) {
				t.Errorf("%s on %q differs from the first columns on %q", text(c.n), route, other)
			}
		}
	}
}
