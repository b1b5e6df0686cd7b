package x86

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// Extensions lists the instruction sets, worst first.
var Extensions = []ukernel.Extension{
	{Name: "avx2", Available: hasAVX2, Install: installAVX2},
	{Name: "avxvnni", Available: hasAVXVNNI, Install: installAVXVNNI},
	{Name: "avx512", Available: hasAVX512, Install: installAVX512, DisabledBy: ukernel.DisableAVX512},
	{Name: "avx512bf16", Available: hasAVX512BF16, Install: installAVX512BF16, DisabledBy: ukernel.DisableAVX512},
	{Name: "amx", Available: hasAMX, Install: installAMX, DisabledBy: ukernel.DisableAVX512},
}

func hasAVX2() bool { return cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C) }

func hasAVX512() bool {
	return hasAVX2() && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512VL, cpuid.BMI2)
}

func hasAVXVNNI() bool { return hasAVX2() && cpuid.CPU.Supports(cpuid.AVXVNNI) }

// packsBF16 reports whether the machine can run the pack kernels for bf16.
func packsBF16() bool {
	return hasAVX512() && cpuid.CPU.Supports(cpuid.AVX512DQ, cpuid.AVX512VBMI, cpuid.AVX512BF16)
}

// hasAVX512BF16 leaves out Intel's cores, on which VDPBF16PS does half as much in a cycle as FMA.
func hasAVX512BF16() bool { return packsBF16() && cpuid.CPU.VendorID != cpuid.Intel }

func hasAMX() bool {
	return packsBF16() && cpuid.CPU.Supports(cpuid.AMXTILE, cpuid.AMXBF16, cpuid.AMXINT8) && linuxSavesTiles()
}

// These aliases put the offsets of the fields in go_asm.h.
type (
	args         = ukernel.Args
	cursor       = ukernel.Cursor //nolint:unused // only the assembly uses it
	smallArgs    = ukernel.SmallArgs
	batch        = ukernel.Batch
	packArgs     = ukernel.PackArgs
	epilogueArgs = ukernel.EpilogueArgs
	axpbyArgs    = ukernel.AxpbyArgs
)

// Short names, for the tables of kernels.
const (
	f32, f64, f16, bf16 = ukernel.F32, ukernel.F64, ukernel.F16, ukernel.BF16
	e4m3, e5m2, e2m1    = ukernel.E4M3, ukernel.E5M2, ukernel.E2M1
	i8, i16, i32        = ukernel.I8, ukernel.I16, ukernel.I32

	straight, transposed, interleaved = ukernel.Straight, ukernel.Transposed, ukernel.Interleaved
)
