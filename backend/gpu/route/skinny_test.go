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
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// openSkinny returns a GPU that runs the shallow and the deep GEMM, and how many times over the tests can afford it.
func openSkinny(t *testing.T) (device gputest.Device, reach int) {
	if device = gputest.Open(t); !*gputest.Real {
		return device, 1
	}
	if device.Capability != 90 {
		t.Skip("SKIPPED: the skinny GEMMs run only on Hopper")
	}
	if testing.Short() {
		return device, 2
	}
	return device, 4
}

// anyWayOf is a backend whose first route takes whatever way draw gives it.
func anyWayOf(device gputest.Device, draw func(r *Request) *Candidate) backend.Backend {
	forced := Route{Name: "forced", Supports: skinnyFeatures, Propose: func(r *Request) (*Candidate, error) {
		if err := checkSkinny(r.Problem, &r.Key); err != nil {
			return nil, err
		}
		if c := draw(r); c != nil {
			return c, nil
		}
		return nil, errTooLarge
	}}
	return listed{List{forced, generic}, device}
}

// checkSkinnyLoop runs random products of a loop's type, with every layout and epilogue.
func checkSkinnyLoop(t *testing.T, b backend.Backend, device gputest.Device, loop *kernels.SkinnyLoop, cases int, random *rand.Rand, shape func() string) {
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	ran := 0
	for seed := range uint64(cases) {
		options := []backendtest.Option{backendtest.TensorCores, backendtest.Seed(seed)}
		text := fmt.Sprint(loop.Core, " ", oneOf("NN", "NT", "TN", "TT"), " ", shape(), " ", oneOf("", "", "", "a.order=row", "d.order=row", "c.order=row b.order=row",
			"mode=pointers"))
		switch loop.Core.Bits() {
		case 8:
			options = append(options, backendtest.Plain)
		case 16:
			text += oneOf("", "", " d=f32")
			fallthrough
		case 32:
			text += oneOf("", " epilogue=bias", " epilogue=relu", " epilogue=gelu_bias")
		default:
			text += oneOf("", " epilogue=bias")
		}
		if seed%2 == 0 {
			options = append(options, backendtest.Aligned)
		}
		p := backend.MustParse(text)
		for role := backend.RoleA; role <= backend.RoleD; role++ {
			if m := p.Matrix(role); random.IntN(3) == 0 {
				_, runs := m.Runs()
				if m.LD = backend.RoundUp(m.LD+int64(random.IntN(3)), 1<<random.IntN(6)); m.Stride != 0 {
					m.Stride = m.LD*runs + int64(random.IntN(2)*random.IntN(9))
				}
			}
		}
		if random.IntN(8) == 0 {
			p.Matrix(backend.Role(random.IntN(2))).Stride = 0
		}
		if route := backendtest.Check(t, b, device, p, options...); strings.Contains(route, "failed") {
			t.Errorf("%v: %s", p, route)
		} else if strings.HasPrefix(route, "forced") {
			ran++
		}
	}
	if ran < cases/3 { // the others have an alpha of 0, an address that splits an element, or a way that does not fit
		t.Errorf("it ran only %d of %d products", ran, cases)
	}
}

func TestEveryLoopOfTheShallowGEMM(t *testing.T) {
	device, reach := openSkinny(t)
	for _, loops := range kernels.ShallowLoops {
		for _, loop := range loops {
			t.Run(loop.Name, func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(1, uint64(loop.TaskRows)))
				size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }
				b := anyWayOf(device, func(r *Request) *Candidate {
					s := &kernels.Shallow{SkinnyLoop: loop, Product: kernels.ProductOf(r.Problem, &r.Key, random.IntN(2) == 0), Lanes: 1, InOrder: random.IntN(4) == 0}
					if !loop.TensorCores && !s.InOrder {
						s.Lanes <<= random.IntN(2) * random.IntN(6)
					}
					if !s.Fit(1 << (9 + random.IntN(8))) {
						return nil
					}
					return candidateOf(r.Problem, s, 0)
				})
				checkSkinnyLoop(t, b, device, loop, 30*reach*reach, random, func() string {
					if random.IntN(3) == 0 {
						return fmt.Sprintf("%dx%dx%d batch=%d", size(8), size(8), size(7), size(1))
					}
					return fmt.Sprintf("%dx%dx%d batch=%d", size(5), size(5), size(6), size(5+reach))
				})
			})
		}
	}
}

func TestEveryLoopOfTheDeepGEMM(t *testing.T) {
	device, reach := openSkinny(t)
	for _, loops := range kernels.DeepLoops {
		for _, loop := range loops {
			t.Run(loop.Name, func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(2, uint64(loop.TaskCols)))
				size := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }
				b := anyWayOf(device, func(r *Request) *Candidate {
					d := &kernels.Deep{SkinnyLoop: loop, Product: kernels.ProductOf(r.Problem, &r.Key, random.IntN(2) == 0), InTurn: random.IntN(2) == 0}
					d.Down = 1 << random.IntN(3)
					d.Across = min(1<<random.IntN(2), kernels.DeepWarps/d.Down)
					d.Layers = max(kernels.DeepWarps/d.Down/d.Across>>(random.IntN(2)*random.IntN(4)), 1)
					d.Parts, d.Splits = int64(size(2*reach)), min(int64(size(4)), r.Key.MaxCluster)
					d.Share = backend.RoundUp(backend.CeilDiv(d.Depth, d.Parts*d.Splits), d.StepDepth())
					if !d.Fit() {
						return nil
					}
					c := candidateOf(r.Problem, d, 0)
					c.Scratch = d.Scratch()
					return c
				})
				checkSkinnyLoop(t, b, device, loop, 10*reach*reach, random, func() string {
					return fmt.Sprintf("%dx%dx%d batch=%d", size(7), size(6), size(11+reach/2), size(1))
				})
			})
		}
	}
}

func TestEveryWayOfDecodingF32(t *testing.T) {
	gputest.NeedReal(t)
	device, reach := openSkinny(t)
	random, ran := rand.New(rand.NewPCG(3, 4)), 0
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	b := anyWayOf(device, func(r *Request) (c *Candidate) {
		if checkDecodingF32(r.Problem, &r.Key) == nil {
			eachDecodingF32Way(r.Problem, &r.Key, func(d kernels.Decoding, _ cost.Estimate) {
				if c == nil || random.IntN(2) == 0 {
					c = candidateOf(r.Problem, d, 0)
				}
			})
		}
		return c
	})
	cases := 15 * reach * reach
	for seed := range uint64(cases) {
		rows, cols, form := 16+4*random.IntN(1<<random.IntN(11)), 1+random.IntN(16), oneOf("TN", "NN")
		if random.IntN(4) == 0 {
			rows, cols, form = cols, rows, oneOf("TN", "TT")
		}
		text := fmt.Sprintf("f32 %s %dx%dx%d %s %s", form, rows, cols, 128+4*random.IntN(1<<random.IntN(11)), oneOf("", "epilogue=bias", "epilogue=gelu_bias"), oneOf("", "", "batch=3"))
		if route := backendtest.Check(t, b, device, backend.MustParse(text), backendtest.Aligned, backendtest.Seed(seed)); strings.Contains(route, "failed") {
			t.Errorf("%s: %s", text, route)
		} else if strings.HasPrefix(route, "forced") {
			ran++
		}
	}
	if ran < cases/2 { // the others have an alpha of 0
		t.Errorf("it ran only %d of %d products", ran, cases)
	}
}
