package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/blaslt/blaslt/backend"
)

func init() {
	sets["decoding"] = []population{
		{300, weightsByColumns(32, "bf16 TN %s", "bf16 TN %s epilogue=bias", "bf16 NN %s"), 0},
		{200, weightsByColumns(32, "e4m3 TN %s a.scale=scalar b.scale=scalar", "e4m3 TN %s a.scale=outer b.scale=outer"), 0},
		{40, weightsByColumns(128, "e4m3 TN %s b=bf16"), 0},
		{120, weightsByColumns(128, "mxfp8 TN %s", "mxfp8 TN %s b=bf16 b.scale=none", "nvfp4 TN %s", "nvfp4 TN %s b=bf16 b.scale=none"), 0},
	}
}

func weightsByColumns(mostColumns float64, kinds ...string) func(*rand.Rand) backend.Problem {
	return func(random *rand.Rand) backend.Problem {
		size := func(low, high float64, multiple int64) int64 {
			return backend.RoundUp(int64(low*math.Pow(high/low, random.Float64())), multiple)
		}
		for {
			shape := fmt.Sprintf("%dx%dx%d batch=%d", size(32, 32768, 16), size(1, mostColumns+1, oneOf(random, []int64{1, 1, 8})),
				size(256, 16384, oneOf(random, []int64{32, 256})), oneOf(random, []int64{1, 1, 1, 1, 1, size(2, 64, 1)}))
			if p := backend.MustParse(fmt.Sprintf(oneOf(random, kinds), shape)); largestOperand(&p) <= arenaBytes/8 {
				return p
			}
		}
	}
}
