package machine

import "github.com/klauspost/cpuid/v2"

func multiply256(steps int)
func multiply512(steps int)

//go:noescape
func readStreams(bytes []byte)

func bestProbes() (probes, bool) {
	const chains = 12
	if cpuid.CPU.Supports(cpuid.AVX512F) {
		return probes{multiply512, chains * 16 * 2, readStreams}, true
	}
	return probes{multiply256, chains * 8 * 2, readStreams}, cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3)
}
