package main

import (
	"math/rand/v2"

	"github.com/blaslt/blaslt/backend"
)

func init() {
	sets["wgmma"] = []population{
		{170, spread{[]string{"bf16 %s", "bf16 %s epilogue=bias"}, anyForm, []int64{1, 1, 2, 8}, 32, 32, 1e11}.draw, 0},
		{100, spread{[]string{"bf16 %s", "bf16 %s epilogue=bias"}, anyForm, []int64{8, 64}, 32, 32, 2e11}.draw, 0},
		{70, raggedOutput, 0},
		{60, spread{[]string{"e4m3 %s"}, tn, []int64{16}, 32, 64, 2e11}.draw, 0},
		{40, spread{[]string{"i8 %s"}, tn, []int64{4, 16, 16}, 512, 512, 2e11}.draw, 0},
	}
}

// raggedOutput has aligned factors, as a vocabulary or attention's scores do.
func raggedOutput(random *rand.Rand) backend.Problem {
	for {
		if p := (spread{[]string{"bf16 %s", "bf16 %s epilogue=bias"}, tn, []int64{1}, 32, 32, 1e11}).draw(random); p.K()%8 == 0 {
			return p
		}
	}
}
