package route_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/route"
	"github.com/blaslt/blaslt/backend/ptx"
	"github.com/blaslt/blaslt/internal/chart"
)

var plotPath = flag.String("plot", "", "where to draw the split GEMM's error beside SGEMM's")

var kindsOfData = []string{"normal", "positive", "cancelling", "wide-ranging", "badly scaled", "partly tiny"}

func drawProduct(kind string, side, k int) *product {
	random := rand.New(rand.NewPCG(uint64(side), uint64(k)))
	spread := func(binades float64) float64 { return math.Exp2(binades * (2*random.Float64() - 1)) }
	factor := func(sign float64) func(row, step int) float32 {
		firstHalf, rowScale := make([]float64, k), 1.0
		return func(_, step int) float32 {
			x := random.NormFloat64()
			switch kind {
			case "positive":
				x = random.Float64()
			case "cancelling": // the second half of the terms takes the first away, but for a thousandth
				if firstHalf[step] = x; step >= (k+1)/2 {
					x = sign * firstHalf[step-(k+1)/2] * (1 + x/1000)
				}
			case "wide-ranging":
				x *= spread(20)
			case "badly scaled": // by row, and by step in opposite ways
				if step == 0 {
					rowScale = spread(40)
				}
				x = math.Ldexp(x*rowScale, int(sign)*(step*37%121-60))
			case "partly tiny": // as a softmax is
				if sign > 0 && step%3 > 0 {
					x = math.Exp(-60 * math.Abs(x))
				}
			}
			return float32(x)
		}
	}
	return newProduct(side, side, k, factor(1), factor(-1))
}

// judge returns the measure of a result's error: the RMS of |error| / Σ|a||b|, against float64.
func (p *product) judge() func(d []float32) float64 {
	sums, sizes := make([]float64, p.m*p.n), make([]float64, p.m*p.n)
	var columns sync.WaitGroup
	for j := range p.n {
		columns.Go(func() {
			for i := range p.m {
				var sum, size float64
				for step, b := range p.b[j*p.k:][:p.k] {
					term := float64(p.a[i*p.k+step]) * float64(b)
					sum, size = sum+term, size+math.Abs(term)
				}
				sums[j*p.m+i], sizes[j*p.m+i] = sum, size
			}
		})
	}
	columns.Wait()
	return func(d []float32) float64 {
		var squares float64
		for i, x := range d {
			miss := (float64(x) - sums[i]) / sizes[i]
			squares += miss * miss
		}
		return math.Sqrt(squares / float64(len(d)))
	}
}

// NVIDIA splits k for a small D, which makes that the hardest case.
func TestSplitErrorIsNoMoreThanSGEMMs(t *testing.T) {
	const leastDepth = 48
	type shape struct{ side, k int }
	const large = 1536
	shapes := []shape{
		{256, 1}, {256, 2}, {256, 16}, {256, 47}, {256, 48}, {128, 64}, {128, 100}, {128, 255}, {128, 256}, {128, 512}, {768, 256},
		{256, 1000}, {128, 2048}, {64, 65536}, {20, 1e6}, {large, 64}, {large, 256}, {large, 1024},
	}
	device, products, judges := gputest.NeedReal(t), map[shape][]*product{}, map[*product]func([]float32) float64{}
	var drawing sync.WaitGroup
	for _, s := range shapes {
		row := make([]*product, len(kindsOfData))
		for i, kind := range kindsOfData {
			drawing.Go(func() { row[i] = drawProduct(kind, s.side, s.k) })
		}
		products[s] = row
	}
	drawing.Wait()
	sgemm, usual, bars := withNVIDIA(t, device, route.All.Only("direct")), withNVIDIA(t, device, route.All), map[*product]float64{}
	plot := chart.Plot{Title: "Error against float64 on the " + device.Name, Axis: "SGEMM's error over blaslt's"}
	for _, s := range shapes {
		for i, p := range products[s] {
			judges[p] = p.upload(t, device).judge()
			d, _ := p.run(t, sgemm, "direct")
			bars[p] = judges[p](d)
			d, _ = p.run(t, usual, "")
			if ours := judges[p](d); !(ours <= bars[p]) {
				t.Errorf("%v, %s: the error is %.3g, and SGEMM's %.3g", p.problem, kindsOfData[i], ours, bars[p])
			} else if s.k != 2 {
				plot.Ratios = append(plot.Ratios, chart.Ratio{Label: fmt.Sprintf("%d×%d×%d", s.side, s.side, s.k), Series: kindsOfData[i], Value: bars[p] / ours})
			}
		}
	}
	if *plotPath != "" {
		if err := plot.Save(*plotPath); err != nil {
			t.Error(err)
		}
	}
	eachForm(t, func(t *testing.T, device gputest.Device) {
		for _, s := range slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return s.k < leastDepth }) {
			worst := make([]float64, len(kindsOfData))
			for i, p := range products[s] {
				check := func(b backend.Backend) {
					d, ran := p.run(t, b, "split")
					ratio := judges[p](d) / bars[p]
					if worst[i] = max(worst[i], ratio); !(ratio <= 1) {
						t.Errorf("%v, %s, %s: the error is %.2f of SGEMM's", p.problem, kindsOfData[i], ran, ratio)
					}
				}
				splitAlone := ptx.New(device.Driver) // which would leave the deepest to the deep GEMM
				splitAlone.Routes = route.All.Only("split")
				if check(splitAlone); s.side < large {
					eachWay(device, check)
				}
			}
			t.Logf("%v: at worst %.2f of SGEMM's error", s, worst)
		}
	})
}

// byFMA is one chain of fused multiply-adds, but for the rare double rounding.
func (p *product) byFMA(i, j int) (sum float32) {
	for step := range p.k {
		sum = float32(math.FMA(float64(p.a[i*p.k+step]), float64(p.b[j*p.k+step]), float64(sum)))
	}
	return sum
}

// expectFMA is for products whose results do not depend on the order of the sum.
func expectFMA(t *testing.T, device gputest.Device, name string, p *product) {
	want := make([]float32, p.m*p.n)
	for i := range want {
		want[i] = p.byFMA(i%p.m, i/p.m)
	}
	p.upload(t, device)
	eachWay(device, func(b backend.Backend) {
		d, ran := p.run(t, b, "split")
		for i, x := range d {
			if math.Float32bits(x) != math.Float32bits(want[i]) && (x == x || want[i] == want[i]) {
				t.Errorf("%s, k = %d, %s: (%d, %d) is %x, not %x", name, p.k, ran, i%p.m, i/p.m, x, want[i])
				return
			}
		}
	})
}

func TestSplitIsExactWhereF32Is(t *testing.T) {
	eachForm(t, func(t *testing.T, device gputest.Device) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, k := range []int{64, 300} {
			everyExponent := func(row, step int) float32 {
				fraction := [...]uint32{0, 1, 0x7fffff, 0x7f8000, 0x008080, random.Uint32() >> 9, random.Uint32() >> 9, random.Uint32() >> 9}[step%8]
				return math.Float32frombits(random.Uint32()<<31 | uint32(row)<<23 | fraction)
			}
			picking := func(order []int) func(row, step int) float32 {
				return func(row, step int) float32 { return map[bool]float32{true: 1}[order[row] == step] }
			}
			integers := func(bits int) func(_, _ int) float32 {
				return func(_, _ int) float32 { return float32(random.IntN(2<<bits-1) - 1<<bits + 1) }
			}
			shuffled := random.Perm(k)
			identity := slices.Sorted(slices.Values(shuffled))
			oneTerm := func(bits int) func(row, step int) float32 {
				return func(row, step int) float32 { return picking(shuffled)(row, step) * integers(bits)(0, 0) }
			}
			expectFMA(t, device, "A·I", newProduct(255, k, k, everyExponent, picking(identity)))
			expectFMA(t, device, "P·B", newProduct(k, 255, k, picking(shuffled), everyExponent))
			expectFMA(t, device, "small integers", newProduct(130, 70, k, integers(8), integers(7)))
			expectFMA(t, device, "long by short integers", newProduct(130, 70, k, integers(14), integers(1)))
			expectFMA(t, device, "12 bits by 12", newProduct(130, k, k, integers(12), oneTerm(12)))
			expectFMA(t, device, "4 bits by 20", newProduct(130, k, k, integers(4), oneTerm(20)))
		}
	})
}

func TestSplitTreatsSpecialValuesAsFMADoes(t *testing.T) {
	eachForm(t, func(t *testing.T, device gputest.Device) {
		random := rand.New(rand.NewPCG(3, 4))
		small := func(scale float32) func(_, _ int) float32 {
			return func(_, _ int) float32 { return float32(random.IntN(7)-3) * scale }
		}
		for _, k := range []int{50, 1100} {
			infinity := float32(math.Inf(1))
			sprinkled := func(_, _ int) float32 {
				if random.IntN(2*k) == 0 {
					return [...]float32{infinity, -infinity, infinity - infinity}[random.IntN(3)]
				}
				return small(1)(0, 0)
			}
			largest := func(row, step int) float32 {
				return map[bool]float32{true: math.MaxFloat32}[step == row%k]
			}
			factors := func(_, _ int) float32 {
				return [...]float32{0, 1, -1, 0.5, 2, -2, 0x1p-120, 1 + 0x1p-23}[random.IntN(8)]
			}
			constant := func(x float32) func(_, _ int) float32 { return func(_, _ int) float32 { return x } }
			expectFMA(t, device, "infinities and NaNs", newProduct(140, 70, k, sprinkled, sprinkled))
			late := func(row, step int) float32 {
				return map[bool]float32{true: [...]float32{infinity, -infinity, infinity - infinity}[row%3]}[step == k-1-row%40]
			}
			expectFMA(t, device, "a special value late in each row", newProduct(140, 70, k, late, small(1)))
			expectFMA(t, device, "NaNs alone", newProduct(140, 70, k, constant(infinity-infinity), small(1)))
			expectFMA(t, device, "the largest value", newProduct(140, 70, k, largest, factors))
			expectFMA(t, device, "large sums", newProduct(140, 70, k, small(0x1p50), small(0x1p45)))
			expectFMA(t, device, "sums that overflow", newProduct(140, 70, k, constant(0x1p62), constant(-0x1p61)))
			expectFMA(t, device, "subnormal factors", newProduct(140, 70, k, small(0x1p-149), small(0x1p100)))
			expectFMA(t, device, "subnormal sums", newProduct(140, 70, k, small(0x1p-75), small(0x1p-74)))
		}
	})
}

// The sums by FMA would have other bits, so this shows that tiny values stay on the tensor cores. So do a NaN's neighbours.
func TestSplitBitsHoldForTinyValuesAndBesideNaNs(t *testing.T) {
	eachForm(t, func(t *testing.T, device gputest.Device) {
		const side, k = 200, 700
		draw := func(scaleA, scaleB float32) *product {
			random := rand.New(rand.NewPCG(5, 6))
			return newProduct(side, side, k,
				func(_, _ int) float32 { return float32(random.IntN(1<<23)-1<<22) * scaleA }, func(_, _ int) float32 { return float32(random.NormFloat64()) * scaleB })
		}
		b, tiny := ptx.New(device.Driver), draw(0x1p-149, 0x1p100)
		tiny.b[0] = float32(math.NaN())
		want, _ := draw(0x1p-49, 1).upload(t, device).run(t, b, "split")
		if got, _ := tiny.upload(t, device).run(t, b, "split"); !slices.Equal(got[side:], want[side:]) || got[0] == got[0] {
			t.Error("the bits differ")
		}
	})
}

func TestSplitBitsAreTheSameInEveryRunAndWithNoWorkspace(t *testing.T) {
	eachForm(t, func(t *testing.T, device gputest.Device) {
		for _, p := range []*product{drawProduct("normal", 300, 3000), drawProduct("normal", 1600, 300)} {
			p.upload(t, device)
			eachWay(device, func(b backend.Backend) {
				want, _ := p.run(t, b, "split")
				bare := *p
				bare.args.Workspace, bare.args.WorkspaceSize = 0, 0
				for range 5 {
					if got, ran := bare.run(t, b, "split"); !slices.Equal(got, want) {
						t.Fatalf("%v, %s: the bits differ", p.problem, ran)
					}
				}
			})
		}
	})
}
