package x86

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// addBF16Packs adds the ways to packed bf16.
func addBF16Packs(table *ukernel.Table) {
	table.AddPack(transposed, bf16, bf16, ukernel.Pack{MinLength: 1, MinCount: 1, Pads: true, FindsMinExp: true, Run: func(m *packArgs) {
		m.MinExp = exponentOf(avx512TransposeRaggedBF16(m))
	}})
	table.AddPack(transposed, bf16, bf16, ukernel.Pack{MinLength: 32, MinCount: 16, FindsMinExp: true, Run: func(m *packArgs) {
		m.MinExp = exponentOf(avx512TransposeBF16(m, m.Length/2))
	}})
	table.AddPack(interleaved, bf16, bf16, ukernel.Pack{MinCount: 1, Pads: true, FindsMinExp: true, Run: func(m *packArgs) {
		m.MinExp = exponentOf(avx512InterleaveBF16(m))
	}})
	table.AddPack(interleaved, f32, bf16, ukernel.Pack{Run: avx512InterleaveF32ToBF16, MinCount: 2})
	table.AddPack(straight, f32, bf16, ukernel.Pack{MinLength: 32, MinCount: 1, Run: func(m *packArgs) {
		if avx512ConvertBF16(m) {
			avx512EncodeBF16(m)
		}
	}})
	for _, f := range []ukernel.Format{e4m3, e5m2} {
		bytes := bf16Bytes(f)
		table.AddPack(straight, f, bf16, ukernel.Pack{Run: func(m *packArgs) { avx512WidenFP8(m, bytes) }, MinCount: 1})
		table.AddPack(transposed, f, bf16, ukernel.Pack{Run: func(m *packArgs) { avx512TransposeFP8(m, m.Length/2, bytes) }, MinLength: 64, MinCount: 16})
		table.AddPack(interleaved, f, bf16, ukernel.Pack{Run: func(m *packArgs) { avx512InterleaveFP8(m, bytes) }, MinCount: 2})
	}
	scaleBytes := bf16Bytes(e4m3)
	table.DecodeUE4M3 = func(m *packArgs) { avx512DecodeUE4M3(m, scaleBytes) }
	values := (*[16]float32)(ukernel.E2M1Values())
	table.AddPack(ukernel.Scaled, e2m1, bf16, ukernel.Pack{Run: func(m *packArgs) { avx512TransposeFP4(m, m.Length/2, values) }, MinLength: 128, MinCount: 16})
}

// bf16Bytes tabulates the low and the high bytes of an FP8 type's magnitudes as bf16.
func bf16Bytes(f ukernel.Format) *[2][128]byte {
	table := new([2][128]byte)
	for code := range table[0] {
		wide := backend.Encode(abi.BF16, backend.Decode(f.Type(), uint64(code)))
		table[0][code], table[1][code] = byte(wide), byte(wide>>8)
	}
	return table
}

func avx512ConvertBF16(p *packArgs) (awkward bool)
func avx512DecodeUE4M3(p *packArgs, table *[2][128]byte)
func avx512TransposeFP4(p *packArgs, words int, values *[16]float32)
func avx512TransposeFP8(p *packArgs, words int, table *[2][128]byte)
func avx512InterleaveF32ToBF16(p *packArgs)
func avx512InterleaveFP8(p *packArgs, table *[2][128]byte)
func avx512WidenFP8(p *packArgs, table *[2][128]byte)

// These return what minBF16 would.

func avx512TransposeBF16(p *packArgs, words int) uint16
func avx512TransposeRaggedBF16(p *packArgs) uint16
func avx512InterleaveBF16(p *packArgs) uint16
