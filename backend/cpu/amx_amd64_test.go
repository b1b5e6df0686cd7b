package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestImitationMatchesTheTileUnit(t *testing.T) {
	if !slices.Contains(ISAs(), "amx") || !mayUseTiles() {
		t.Skip("SKIPPED: this machine has no AMX")
	}
	const rows, words = 64, 48
	random := rand.New(rand.NewPCG(1, 2))
	values := func(count, leastExponent, exponents int) []uint16 {
		codes := make([]uint16, count)
		for i := range codes {
			if random.IntN(10) > 0 {
				codes[i] = uint16(random.IntN(2)<<15 | (leastExponent+random.IntN(exponents))<<7 | random.IntN(128))
			}
		}
		return codes
	}
	for cols := 1; cols <= 32; cols++ {
		least := []int{120, 71}[cols%2] // 71 is as low as the tile unit is trusted with
		a, b := values(2*rows*words, least, cols), values(2*words*cols, least, cols)
		var sums [2][]uint32
		for i, exponent := range []uint8{uint8(least), 0} {
			sums[i] = make([]uint32, rows*cols)
			p := product{
				a: heapAddress(a), b: heapAddress(b), to: heapAddress(sums[i]), rows: rows, cols: cols, depth: words,
				aStep: 128, aPanel: 128 * words, bStep: 4, bCol: 4 * words, fromLD: 4 * rows, toLD: 4 * rows,
				leastA: exponent, leastB: exponent,
			}
			multiplyBF16(&p)
			p.from = p.to
			multiplyBF16(&p)
		}
		if !slices.Equal(sums[0], sums[1]) {
			t.Errorf("%d columns: the tile unit begins %x, and its imitation %x", cols, sums[0][:8], sums[1][:8])
		}
	}
}
