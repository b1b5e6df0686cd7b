package cpu

import "github.com/klauspost/cpuid/v2"

func init() {
	extensions = append(extensions, extension{
		name: "avx2", rank: 10, install: installAVX2,
		available: func() bool { return cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C) },
	})
}

func installAVX2(set *instructionSet) {
	set.addKernels(
		&kernel{packed: f32, sum: f32, rows: 16, cols: 6, colUnit: 1, depthUnit: 1, strided: true, speed: 48, multiply: avx2MultiplyF32},
		&kernel{packed: f64, sum: f64, rows: 8, cols: 6, colUnit: 1, depthUnit: 1, strided: true, speed: 24, multiply: avx2MultiplyF64},
		&kernel{packed: i16, sum: i32, rows: 16, cols: 6, colUnit: 1, depthUnit: 2, speed: 80, multiply: avx2MultiplyI16},
	)
}

func avx2MultiplyF32(p *product)
func avx2MultiplyF64(p *product)
func avx2MultiplyI16(p *product)
