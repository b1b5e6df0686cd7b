package x86

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

func installAVX512(table *ukernel.Table) {
	addAVX512Kernels(table)
	addAVX512Packs(table)
	addAVX512Epilogues(table)
}

// avx512Kernel fills in what follows from the register tile. A task's sums, its block of A and the next must stay in
// the second-level cache.
func avx512Kernel(k ukernel.Kernel) *ukernel.Kernel {
	k.NR, k.MC, k.NC, k.Suits = 12, min(max(ukernel.L2>>20, 1), 2)*128, 512, fillsTile(int64(k.MR))
	k.Masks = true
	k.Prefetch = ukernel.Rate{Words: 2, MaxLines: 1, MaxA: 256 << 10, MinKForD: 20}
	return &k
}

func addAVX512Kernels(table *ukernel.Table) {
	table.Amend(func(k *ukernel.Kernel) {
		if k.Small != nil {
			k.Small = smallAVX512[k.Packed].multiply
		}
		if k.Partials {
			addAVX512GEMVs(k)
			addAVX512Shorts(k)
			k.DotsBF16 = avx512DotsBF16
		}
		if k.Packed == f64 {
			k.GEMVs[ukernel.KMajor][f64] = dotF64
		}
	})
	single := avx512Kernel(ukernel.Kernel{Packed: f32, Sum: f32, MR: 32, KR: 1, Strided: true, Partials: true, Speed: 70, Run: avx512GEMMF32})
	double := avx512Kernel(ukernel.Kernel{Packed: f64, Sum: f64, MR: 16, KR: 1, Strided: true, Speed: 35, KC: 256, Run: avx512GEMMF64})
	single.Suits = func(p *backend.Problem) bool {
		return fillsTile(32)(p) && !suitsDots(p) || suitsAxpy(p)
	}
	single.Small, single.SmallGEMV = smallAVX512[f32].multiply, avx2SmallGEMVF32
	double.Small, double.SmallGEMV = smallAVX512[f64].multiply, avx2SmallGEMVF64
	double.GEMVs[ukernel.MNMajor][f64] = &ukernel.GEMV{MR: double.MR, MaxM: ukernel.AxpyM, KR: 1, Terms: 8, NR: 12, Run: double.Run}
	double.GEMVs[ukernel.KMajor][f64] = dotF64
	addAVX512Axpys(single)
	addAVX512Shorts(single)
	table.AddKernels(single, double)
	if cpuid.CPU.Supports(cpuid.AVX512VNNI) {
		integer := avx512Kernel(ukernel.Kernel{Packed: i8, Sum: i32, MR: 32, KR: 4, Strided: true, Speed: 250, Run: avx512GEMMI8})
		integer.Suits = func(p *backend.Problem) bool {
			role, rows, _ := gemvOf(p)
			small := rows*p.K() <= int64(ukernel.L1) || rows < 256 && !p.DepthMajor(role) // too small to repay AVX2's GEMV kernels
			return fillsTile(32)(p) || suitsDots(p) || small
		}
		integer.PackB = func(p *packArgs) { avx512PadColumns(p, p.Length) }
		integer.GEMVs[ukernel.KMajor][i8] = wideDotFormat{stored: i8, packed: i8, run: avx512DotI8, mostCols: 8}.gemv()
		table.AddKernels(integer)
	}
}

func addAVX512Packs(table *ukernel.Table) {
	for _, f := range []ukernel.Format{f32, f64, bf16, i8, i32} {
		table.AddPack(straight, f, f, ukernel.Pack{Run: func(m *packArgs) { avx512Copy(m, f.Bytes(m.Length)) }, MinCount: 1})
	}
	table.AddPack(transposed, i8, i8, ukernel.Pack{Run: avx512TransposeRaggedI8, MinLength: 1, MinCount: 1, Pads: true})
	for _, f := range []ukernel.Format{f32, i8} {
		table.AddPack(transposed, f, f, ukernel.Pack{
			Run: func(m *packArgs) { avx512TransposeWords(m, f.Bytes(m.Length)/4) }, MinLength: 16 * f.Group(), MinCount: 16,
		})
	}
	table.AddPack(transposed, f16, f32, ukernel.Pack{Run: avx512TransposeF16, MinLength: 16, MinCount: 16})
	table.AddPack(transposed, bf16, f32, ukernel.Pack{Run: avx512TransposeWideningBF16, MinLength: 16, MinCount: 16})
	for formats, run := range map[[2]ukernel.Format]func(*packArgs){
		{f32, bf16}: avx512EncodeBF16, {bf16, f32}: avx512DecodeBF16, {f32, f16}: avx512EncodeF16, {f16, f32}: avx512DecodeF16,
		{i32, f64}: avx512WidenI32, {f64, i32}: avx512EncodeI32,
	} {
		table.AddPack(straight, formats[0], formats[1], ukernel.Pack{Run: run, MinCount: 1})
	}
	table.AddPack(interleaved, i8, i8, ukernel.Pack{Run: avx512InterleaveQuads, MinCount: 1, Pads: true})
}

// fillsTile leaves small and skinny products to the AVX2 kernels and their GEMV kernels. Sizes may decide
// this, because both run the same sequence of fused multiply-adds, or an exact one, and so give the same bits.
func fillsTile(rows int64) func(*backend.Problem) bool {
	return func(p *backend.Problem) bool {
		wide := p.M() > 4 && p.N() > 16 || p.N() >= ukernel.MinSwappedM && !ukernel.SwapsForGEMV(p, true)
		return p.N() > 4 && (p.M() > rows/2 || wide && p.K() > 8)
	}
}

// gemvOf returns the operand that a GEMV reads once, with its rows and the other's columns. It has none if the product is no GEMV.
func gemvOf(p *backend.Problem) (role backend.Role, rows, cols int64) {
	if ukernel.SwapsForGEMV(p, true) {
		return backend.RoleB, p.N(), p.M()
	}
	if cols = p.N() * p.A.Unit().Bits() / p.A.Type.Real().Bits(); cols > ukernel.MaxGEMVN || p.A.Plane != 0 {
		return backend.RoleA, 0, 0
	}
	return backend.RoleA, p.M(), cols
}

// suitsDots reports whether the dot-form kernels take the product. They beat any kernel that has to transpose A.
func suitsDots(p *backend.Problem) bool {
	role, rows, _ := gemvOf(p)
	return rows > 0 && p.K() > ukernel.MaxInOrderK && p.DepthMajor(role) && !p.Matrix(role).Order.IsTiled()
}

func suitsAxpy(p *backend.Problem) bool {
	role, rows, _ := gemvOf(p)
	return rows >= 256 && !p.DepthMajor(role)
}

func avx512GEMMF32(p *args)
func avx512GEMMF64(p *args)
func avx512GEMMI8(p *args)

func avx512Copy(p *packArgs, bytes int)
func avx512PadColumns(p *packArgs, bytes int) uint16
func avx512DecodeBF16(p *packArgs)
func avx512DecodeF16(p *packArgs)
func avx512EncodeF16(p *packArgs)
func avx512EncodeI32(p *packArgs)
func avx512WidenI32(p *packArgs)

//go:noescape
func avx512EncodeBF16(p *packArgs)

func avx512InterleaveQuads(p *packArgs)
func avx512TransposeF16(p *packArgs)
func avx512TransposeWideningBF16(p *packArgs)
func avx512TransposeRaggedI8(p *packArgs)
func avx512TransposeWords(p *packArgs, words int)
