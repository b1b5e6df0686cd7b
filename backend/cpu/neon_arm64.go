package cpu

func init() {
	extensions = append(extensions, extension{
		name: "neon", rank: 10, install: installNEON,
		available: func() bool { return true }, // Go requires it on arm64
	})
}

func installNEON(set *instructionSet) {
	set.addKernels(
		&kernel{packed: f32, sum: f32, rows: 16, cols: 6, depthUnit: 1, strided: true, speed: 24, multiply: neonMultiplyF32},
		&kernel{packed: f64, sum: f64, rows: 8, cols: 6, depthUnit: 1, strided: true, speed: 12, multiply: neonMultiplyF64},
	)
}

func neonMultiplyF32(p *product)
func neonMultiplyF64(p *product)
