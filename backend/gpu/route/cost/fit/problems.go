package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/blaslt/blaslt/backend"
)

// A spread is products of any shape.
type spread struct {
	kinds, forms []string
	// Each size is a multiple of one of these.
	multiples             []int64
	leastSide, leastDepth float64
	mostMultiplyAdds      float64
}

var (
	anyForm = []string{"NN", "NT", "TN", "TN", "TT"}
	tn      = []string{"TN"}
)

func init() {
	sets["general"] = []population{
		{120, spread{[]string{"bf16 %s", "bf16 %s epilogue=bias"}, anyForm, []int64{1, 1, 2}, 2, 4096, 2e9}.draw, 0},
		{800, spread{[]string{"f32 %s", "f32 %s", "f32 %s epilogue=bias"}, anyForm, []int64{1, 4, 8, 64}, 17, 48, 3e10}.draw, 0},
		{250, spread{[]string{"c32 %s"}, anyForm, []int64{1, 2, 32}, 17, 24, 5e9}.draw, 0},
		{60, spread{[]string{"f32 %s"}, anyForm, []int64{1, 4, 64}, 64, 256, 1e10}.draw, 80},
		{900, spread{[]string{"bf16 %s", "bf16 %s epilogue=bias"}, anyForm, []int64{1, 1, 2}, 1, 4, 3e10}.draw, 0},
		{150, spread{[]string{"bf16 %s"}, tn, []int64{8, 64}, 8, 16, 2e11}.draw, 0},
		{200, spread{[]string{"f32 %s compute=tf32"}, anyForm, []int64{1, 4}, 4, 8, 3e10}.draw, 0},
		{150, spread{[]string{"i8 %s"}, tn, []int64{4, 16}, 16, 16, 2e11}.draw, 0},
		{80, spread{[]string{"i8 %s"}, []string{"NN", "NT"}, []int64{4, 16}, 16, 16, 2e10}.draw, 0},
		{80, spread{[]string{"f32 %s"}, tn, []int64{4}, 4, 4, 3e9}.draw, 0},
	}
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// draw spreads the sizes evenly over their logarithms.
func (p spread) draw(random *rand.Rand) backend.Problem {
	const longestSide, longestDepth, largestBatch = 16384, 65536, 2000
	for {
		multiple := oneOf(random, p.multiples)
		size := func(low, high float64) int64 { return int64(low * math.Pow(high/low, random.Float64())) }
		side := func(low, high float64) int64 { return backend.RoundUp(size(low, high), multiple) }
		m, n, k, batch := side(p.leastSide, longestSide), side(p.leastSide, longestSide), side(p.leastDepth, max(longestDepth, 128*p.leastDepth)), int64(1)
		if random.IntN(3) == 0 {
			batch = size(2, largestBatch)
		}
		problem := backend.MustParse(fmt.Sprintf(oneOf(random, p.kinds), fmt.Sprintf("%s %dx%dx%d batch=%d", oneOf(random, p.forms), m, n, k, batch)))
		if float64(m*n*k*batch) <= p.mostMultiplyAdds && largestOperand(&problem) <= arenaBytes/4 {
			return problem
		}
	}
}

func largestOperand(p *backend.Problem) (bytes int64) {
	for _, m := range p.Matrices() {
		_, end := m.Span(p.Batch)
		bytes = max(bytes, end)
	}
	return backend.RoundUp(bytes, 256)
}
