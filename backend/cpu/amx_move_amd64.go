package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// addAMXMovers adds the ways to bf16 that only the tile unit's machines have or need.
func addAMXMovers(set *instructionSet) {
	set.addMover(turned, bf16, bf16, mover{minLength: 32, minCount: 16, inspects: true, run: func(m *move) {
		m.least = exponentOf(avx512TurnBF16(m, m.length/2))
	}})
	set.addMover(woven, bf16, bf16, mover{minCount: 2, inspects: true, run: func(m *move) { m.least = exponentOf(avx512WeaveBF16(m)) }})
	set.addMover(woven, f32, bf16, mover{run: avx512WeaveF32ToBF16, minCount: 2})
	set.addMover(straight, f32, bf16, mover{minLength: 32, minCount: 1, run: func(m *move) {
		if avx512ConvertBF16(m) {
			avx512EncodeBF16(m)
		}
	}})
	for _, f := range []format{e4m3, e5m2} {
		table := bf16Bytes(f)
		set.addMover(straight, f, bf16, mover{run: func(m *move) { avx512WidenFP8(m, table) }, minCount: 1})
		set.addMover(turned, f, bf16, mover{run: func(m *move) { avx512TurnFP8(m, m.length/2, table) }, minLength: 64, minCount: 16})
		set.addMover(woven, f, bf16, mover{run: func(m *move) { avx512WeaveFP8(m, table) }, minCount: 2})
	}
	values := (*[16]float32)(e2m1Values())
	set.addMover(scaled, e2m1, bf16, mover{run: func(m *move) { avx512TurnFP4(m, m.length/2, values) }, minLength: 128, minCount: 16})
}

// bf16Bytes tabulates the low and the high bytes of an FP8 type's magnitudes as bf16.
func bf16Bytes(f format) *[2][128]byte {
	table := new([2][128]byte)
	for code := range table[0] {
		wide := backend.Encode(abi.BF16, backend.Decode(dataTypes[f], uint64(code)))
		table[0][code], table[1][code] = byte(wide), byte(wide>>8)
	}
	return table
}

func avx512ConvertBF16(m *move) (awkward bool)
func avx512TurnFP4(m *move, words int, values *[16]float32)
func avx512TurnFP8(m *move, words int, table *[2][128]byte)
func avx512WeaveF32ToBF16(m *move)
func avx512WeaveFP8(m *move, table *[2][128]byte)
func avx512WidenFP8(m *move, table *[2][128]byte)

// These return what leastBF16 would.

func avx512TurnBF16(m *move, words int) uint16
func avx512WeaveBF16(m *move) uint16
