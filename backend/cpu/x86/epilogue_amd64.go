package x86

import (
	"math"

	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

func addAVX2Epilogues(table *ukernel.Table) {
	table.Epilogues[f32] = ukernel.Epilogue{
		Affine: avx2AffineF32, Accumulate: avx2AccumulateF32, ReLU: avx2ReLUF32, GELU: avx2GELUF32, DGELU: avx2DGELUF32, Amax: avx2Amax,
		BlockAmax: avx2BlockAmax, ScaleDown: avx2ScaleDown, ScaleAcross: avx2ScaleAcross,
	}
	e := &table.Epilogues[f64]
	e.Affine, e.Accumulate, e.ReLU, e.GELU, e.DGELU = avx2AffineF64, avx2AccumulateF64, avx2ReLUF64, avx2GELUF64, avx2DGELUF64
	table.AddColumns[f32], table.AddColumns[f64] = avx2AddColumnsF32, avx2AddColumnsF64
}

func addAVX512Epilogues(table *ukernel.Table) {
	e := &table.Epilogues[f32]
	e.Affine, e.Accumulate, e.GELU, e.DGELU = avx512AffineF32, avx512AccumulateF32, avx512GELUF32, avx512DGELUF32
	e = &table.Epilogues[f64]
	e.Affine, e.Accumulate, e.GELU, e.DGELU = avx512AffineF64, avx512AccumulateF64, avx512GELUF64, avx512DGELUF64
	table.AddColumns = [ukernel.Formats]func(*epilogueArgs){f32: avx512AddColumnsF32, f64: avx512AddColumnsF64, f16: avx512AddColumnsF16, bf16: avx512AddColumnsBF16}
	table.Axpby = [ukernel.Formats]func(*axpbyArgs){f32: avx512AxpbyF32, f64: avx512AxpbyF64, i32: avx512AxpbyI32}
}

// geluConstants are the memory operands of GELU in one type, each in every lane of the widest vector.
//
//nolint:unused // only the assembly reads them
type geluConstants struct {
	one, linear, cubic, slopeLinear, slopeCubic, steepest [2]lanes
	lowestPower, highestPower                             [2]lanes
	roundPower                                            [2]lanes // adding it leaves the nearest integer, biased as an exponent, in the low bits
	// exp2 is Taylor's series for 2ˣ. For |x| ≤ ½, 7 terms are within 2⁻²² of it, and 14 within 2⁻⁵⁶.
	exp2 [14][2]lanes
}

//nolint:unused // only the assembly reads them
var (
	geluF32 = geluIn(func(x float64) lanes { return splatFloat(float32(x)) }, math.MaxFloat32, 127, 0x1.8p23)
	geluF64 = geluIn(splatDouble, math.MaxFloat64, 1023, 0x1.8p52)
)

//nolint:unused // as the constants are
func geluIn(splat func(float64) lanes, largest, bias, rounder float64) geluConstants {
	all := func(x float64) [2]lanes { return [2]lanes{splat(x), splat(x)} }
	c := geluConstants{
		one: all(1), linear: all(-ukernel.GELULinear * math.Log2E), cubic: all(-ukernel.GELUCubic * math.Log2E),
		slopeLinear: all(ukernel.GELULinear), slopeCubic: all(3 * ukernel.GELUCubic), steepest: all(largest),
		lowestPower: all(1 - bias), highestPower: all(bias + 1), roundPower: all(rounder + bias),
	}
	term := 1.0
	for i := range c.exp2 {
		c.exp2[i] = all(term)
		term *= math.Ln2 / float64(i+1)
	}
	return c
}

func avx2AccumulateF32(p *epilogueArgs)
func avx2AccumulateF64(p *epilogueArgs)
func avx2AddColumnsF32(p *epilogueArgs)
func avx2AddColumnsF64(p *epilogueArgs)
func avx2AffineF32(p *epilogueArgs)
func avx2AffineF64(p *epilogueArgs)
func avx2Amax(p *epilogueArgs)
func avx2BlockAmax(p *epilogueArgs)
func avx2DGELUF32(p *epilogueArgs)
func avx2DGELUF64(p *epilogueArgs)
func avx2GELUF32(p *epilogueArgs)
func avx2GELUF64(p *epilogueArgs)
func avx2ReLUF32(p *epilogueArgs)
func avx2ReLUF64(p *epilogueArgs)
func avx2ScaleAcross(p *epilogueArgs)
func avx2ScaleDown(p *epilogueArgs)
func avx512AccumulateF32(p *epilogueArgs)
func avx512AccumulateF64(p *epilogueArgs)
func avx512AddColumnsBF16(p *epilogueArgs)
func avx512AddColumnsF16(p *epilogueArgs)
func avx512AddColumnsF32(p *epilogueArgs)
func avx512AddColumnsF64(p *epilogueArgs)
func avx512AffineF32(p *epilogueArgs)
func avx512AffineF64(p *epilogueArgs)
func avx512DGELUF32(p *epilogueArgs)
func avx512DGELUF64(p *epilogueArgs)
func avx512GELUF32(p *epilogueArgs)
func avx512GELUF64(p *epilogueArgs)

func avx512AxpbyF32(p *axpbyArgs)
func avx512AxpbyF64(p *axpbyArgs)
func avx512AxpbyI32(p *axpbyArgs)
