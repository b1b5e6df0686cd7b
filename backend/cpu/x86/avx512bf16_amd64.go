package x86

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// installAVX512BF16 adds a kernel that gives the same bits as the f32 ones, so sizes may decide between them. The product
// of two bf16 is exact, and _generate/avx512_permute.go puts the terms in the same order.
func installAVX512BF16(table *ukernel.Table) {
	addBF16Packs(table)
	k := avx512Kernel(ukernel.Kernel{Packed: bf16, Sum: f32, MR: 32, KR: 2, Partials: true, RoundsToBF16: true, Speed: 200, Run: gemmBF16})
	k.PermuteA = func(p *packArgs) { p.MinExp = exponentOf(avx512PermutePanels(p)) }
	k.PackB = func(p *packArgs) { p.MinExp = exponentOf(avx512PermuteColumns(p)) }
	k.Suits = func(p *backend.Problem) bool {
		role, rows, cols := gemvOf(p)
		switch {
		case !inBF16(p):
			return false
		case max(p.M(), p.N()) <= 128 && p.M()*p.N()*p.K() <= 48*48*48 && !p.DepthMajor(backend.RoleB):
			return false // f32 needs no transposed B
		case max(p.M(), p.N()) <= 32 && p.K() < 16:
			return false // which would not repay packing
		case suitsDots(p):
			return rows >= 32 && p.Matrix(role).Type.Bits() >= 8
		case suitsAxpy(p) && p.K() >= 16, rows > 0 && ukernel.IsShort(rows, cols, p.K()) && p.Matrix(role).Type == abi.BF16:
			return rows >= 32 && cols > 8 // for fewer, a GEMV kernel reads A in place
		case rows > 0:
			return rows >= 32 && cols > 4
		}
		return fillsTile(32)(p)
	}
	dots := &k.PartialGEMVs[ukernel.KMajor]
	dots[bf16] = wideDotFormat{bf16, bf16, avx512DotPairsBF16, avx512DotSubnormalPairsBF16, nil, 8}.gemv()
	for _, f := range []ukernel.Format{e4m3, e5m2} {
		dots[f] = wideDotFormat{f, bf16, avx512DotPairsFP8, avx512DotSubnormalPairsFP8, unsafe.Pointer(bf16Bytes(f)), 8}.gemv()
	}
	table.AddKernels(k)
}

func gemmBF16(p *args) {
	if staysNormal(p) {
		avx512GEMMBF16(p)
	} else {
		avx512GEMMSubnormalBF16(p)
		roundSums(p)
	}
}

func avx512GEMMBF16(p *args)
func avx512GEMMSubnormalBF16(p *args)
func avx512PermuteColumns(p *packArgs) uint16
func avx512PermutePanels(p *packArgs) uint16
