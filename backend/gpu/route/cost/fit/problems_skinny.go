package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/blaslt/blaslt/backend"
)

// A span is the least and the most of a size.
type span [2]float64

func (s span) draw(random *rand.Rand, multiple int64) int64 {
	return backend.RoundUp(int64(s[0]*math.Pow((s[1]+1)/s[0], random.Float64())), multiple)
}

// A skinny is products that the memory bounds. Some have their m and n exchanged.
type skinny struct {
	kinds, forms   []string
	m, n, k, batch span
}

func (p skinny) draw(random *rand.Rand) backend.Problem {
	for {
		multiple := oneOf(random, []int64{1, 8})
		side := func(s span) int64 { // a long side is mostly aligned, and a very short one seldom
			if s[1] > 1000 && random.IntN(3) > 0 {
				return s.draw(random, 16)
			} else if s[1] <= 16 {
				return s.draw(random, 1)
			}
			return s.draw(random, multiple)
		}
		m, n := side(p.m), side(p.n)
		if random.IntN(4) == 0 {
			m, n = n, m
		}
		shape := fmt.Sprintf("%s %dx%dx%d batch=%d", oneOf(random, p.forms), m, n, side(p.k), p.batch.draw(random, 1))
		if problem := backend.MustParse(fmt.Sprintf(oneOf(random, p.kinds), shape)); largestOperand(&problem) <= arenaBytes/12 {
			return problem
		}
	}
}

func init() {
	one, bare := span{1, 1}, []string{"f32 %s", "f32 %s", "f32 %s", "bf16 %s", "bf16 %s", "bf16 %s", "bf16 %s", "f32 %s compute=tf32", "f64 %s"}
	biased := append([]string{"f32 %s epilogue=bias", "bf16 %s epilogue=bias"}, bare...)
	f32 := []string{"f32 %s", "f32 %s", "f32 %s", "f32 %s epilogue=bias", "f32 %s epilogue=bias", "f32 %s compute=tf32", "f64 %s"}
	sets["shallow"] = []population{
		{450, skinny{bare, anyForm, span{2, 48}, span{2, 48}, span{2, 64}, span{16, 60000}}.draw, 0},
		{150, skinny{bare, anyForm, span{16, 2048}, span{2, 64}, span{2, 128}, span{8, 2000}}.draw, 0},
		{350, skinny{bare, anyForm, span{1, 512}, one, span{2, 2048}, span{16, 60000}}.draw, 0},
		{550, skinny{biased, anyForm, span{1, 128}, span{4096, 1e6}, span{1, 128}, one}.draw, 0},
		{400, skinny{biased, anyForm, span{2, 128}, span{50000, 1e6}, span{2, 32}, one}.draw, 0},
		{120, skinny{bare, anyForm, span{2, 128}, span{4096, 1e6}, one, one}.draw, 0},
		{100, skinny{bare, anyForm, one, one, span{2, 2048}, span{16, 60000}}.draw, 0},
	}
	sets["deep"] = []population{
		{550, skinny{f32, []string{"TN", "TN", "NN", "NN", "NT"}, span{32, 16384}, span{1, 16}, span{256, 16384}, one}.draw, 0},
		{500, skinny{bare, []string{"NT", "NT", "NT", "TN", "NN"}, span{1, 160}, span{1, 100}, span{2048, 1e6}, one}.draw, 0},
		{150, skinny{bare, anyForm, span{1, 256}, span{1, 8}, span{256, 100000}, span{2, 500}}.draw, 0},
		{50, skinny{bare, anyForm, one, one, span{2048, 1e6}, span{2, 2000}}.draw, 0},
		{400, skinny{f32, []string{"TN", "TN", "NN"}, span{64, 4096}, span{1, 16}, span{512, 8192}, one}.draw, 0},
	}
	f32 = f32[:len(f32)-1]
	sets["decoding_f32"] = []population{
		{500, skinny{f32, []string{"TN", "TN", "NN"}, span{64, 4096}, span{1, 16}, span{512, 8192}, one}.draw, 0},
		{400, skinny{f32, []string{"TN", "TN", "NN"}, span{16, 32768}, span{1, 16}, span{128, 32768}, one}.draw, 0},
		{200, skinny{f32, []string{"TN", "NN"}, span{16, 2048}, span{1, 16}, span{128, 4096}, span{2, 500}}.draw, 0},
	}
}
