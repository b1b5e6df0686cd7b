package cpu

import (
	"slices"

	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/backend"
)

func init() {
	extensions = append(extensions, extension{
		name: "avx512", rank: 20, disabledBy: DisableAVX512, available: hasAVX512, install: installAVX512,
	})
}

func hasAVX512() bool {
	return cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512VL)
}

func installAVX512(set *instructionSet) {
	addAVX512Kernels(set)
	addAVX512Movers(set)
	set.stages[f32].affine, set.stages[f32].gelu = avx512AffineF32, avx512GELU
}

func addAVX512Kernels(set *instructionSet) {
	single := &kernel{packed: f32, sum: f32, rows: 32, depthUnit: 1, strided: true, stranded: true, speed: 70, multiply: avx512MultiplyF32}
	double := &kernel{packed: f64, sum: f64, rows: 16, depthUnit: 1, strided: true, speed: 35, blockDepth: 256, multiply: avx512MultiplyF64}
	kernels := []*kernel{single, double}
	for _, k := range kernels {
		inherited := set.kernels[slices.IndexFunc(set.kernels, func(old *kernel) bool { return old.packed == k.packed })]
		k.streams[alongOuter] = inherited.streams[alongOuter]
		k.streams[alongOuter][k.packed] = &stream{rows: k.rows, tallest: sweepRows, depthUnit: 1, cols: 12, multiply: k.multiply}
	}
	if cpuid.CPU.Supports(cpuid.AVX512VNNI) {
		kernels = append(kernels, &kernel{packed: i8, sum: i32, rows: 32, depthUnit: 4, speed: 250, multiply: avx512MultiplyI8})
	}
	for _, k := range kernels { // on many cores, a task's sums must stay in the second-level cache
		k.cols, k.blockRows, k.blockCols, k.suits = 12, 256, 512, fillsTile(int64(k.rows))
		k.gait = gait{words: 2, mostLines: 1, mostLeft: level2 / 8}
	}
	single.suits = func(p *backend.Problem) bool { return fillsTile(32)(p) && !suitsDots(p) }
	set.addKernels(kernels...)
}

func addAVX512Movers(set *instructionSet) {
	for _, f := range []format{f32, f64, bf16, i8, i32} {
		set.addMover(straight, f, f, mover{run: func(m *move) { avx512Copy(m, f.bytes(m.length)) }, minCount: 1})
	}
	for _, f := range []format{f32, i8} {
		set.addMover(turned, f, f, mover{
			run: func(m *move) { avx512TurnWords(m, f.bytes(m.length)/4) }, minLength: 16 * f.group(), minCount: 16,
		})
	}
	set.addMover(turned, f16, f32, mover{run: avx512TurnF16, minLength: 16, minCount: 16})
	set.addMover(turned, bf16, f32, mover{run: avx512TurnWideningBF16, minLength: 16, minCount: 16})
	set.addMover(straight, f32, bf16, mover{run: avx512EncodeBF16, minCount: 1})
	set.addMover(woven, i8, i8, mover{run: avx512WeaveQuads, minCount: 4})
}

// fillsTile leaves small and skinny products to the AVX2 kernels and their streams. Sizes may decide
// this, because both run the same chain of fused multiply-adds, or an exact one, and so give the same bits.
func fillsTile(rows int64) func(*backend.Problem) bool {
	return func(p *backend.Problem) bool { return p.M() >= rows && p.N() > 4 }
}

// suitsDots reports whether AVX2's dot streams take the product. They beat any kernel that has to transpose A.
func suitsDots(p *backend.Problem) bool {
	return liesAlongDepth(&p.A) && p.N() <= skinnyCols && p.K() > shallowDepth && !p.A.Type.IsComplex()
}

func liesAlongDepth(a *backend.Matrix) bool {
	_, across, simple := a.Steps()
	return simple && across == 1
}

func avx512MultiplyF32(p *product)
func avx512MultiplyF64(p *product)
func avx512MultiplyI8(p *product)

func avx512AffineF32(p *pass)
func avx512GELU(p *pass)

func avx512Copy(m *move, bytes int)
func avx512EncodeBF16(m *move)
func avx512WeaveQuads(m *move)
func avx512TurnF16(m *move)
func avx512TurnWideningBF16(m *move)
func avx512TurnWords(m *move, words int)
