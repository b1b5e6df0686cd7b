package reference

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// RandomProblem draws a valid problem. Some use nearly no feature and some most of them, at sizes that
// fall on either side of the edges of register tiles and cache blocks.
func RandomProblem(seed uint64) backend.Problem {
	random := rand.New(rand.NewPCG(seed, 1))
	for {
		g := generator{Rand: random, rate: oneOf(random, 0.04, 0.2, 0.2, 0.45), round: random.IntN(6) == 0}
		g.draw()
		if g.p.Validate() == nil {
			return g.p
		}
	}
}

type generator struct {
	*rand.Rand
	p     backend.Problem
	rate  float64 // how often a feature is used
	round bool    // sizes and strides are multiples of 16, as NVIDIA's fast kernels want
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func anyOf[T ~int32](random *rand.Rand, names map[T]string) T {
	return oneOf(random, slices.Sorted(maps.Keys(names))...)
}

func (g *generator) sometimes() bool { return g.Float64() < g.rate }

func (g *generator) draw() {
	p := &g.p
	p.Batch, p.Fill, p.Epilogue = 1, abi.FillFull, abi.EpilogueNone
	if g.IntN(6) == 0 {
		p.Kind = backend.Transform
		g.drawTransformTypes()
	} else {
		g.drawMatmulTypes()
		g.drawEpilogue()
		g.drawScales()
	}
	grouped := g.sometimes() && g.IntN(3) == 0
	if grouped || g.sometimes() {
		p.Batch = oneOf[int64](g.Rand, 0, 1, 2, 2, 2, 2, 3, 3, 3, 3, 5, 5, 9, 9, 33)
	}
	m, n, k := g.drawSizes()
	if grouped {
		m, n, k = 0, 0, 0
	}
	shapes := [...][2]int64{{m, k}, {k, n}, {m, n}, {m, n}}
	if p.Kind == backend.Transform {
		shapes[backend.RoleA][1] = n
	}
	for role, shape := range shapes {
		if p.Uses(backend.Role(role)) {
			g.drawLayout(backend.Role(role), shape[0], shape[1], grouped)
		}
	}
	if p.C.Type == p.D.Type && p.C.Op == abi.OpN && g.IntN(3) > 0 {
		scale := p.C.Scale
		p.C = p.D
		p.C.Scale = scale
	}
	g.drawEpilogueLayouts()
	g.drawPointerMode()
}

var (
	floatTypes   = []abi.DataType{abi.F32, abi.F16, abi.BF16, abi.E4M3, abi.E5M2}
	factorTypes  = append([]abi.DataType{abi.E2M1, abi.I8}, floatTypes...)
	realTypes    = append([]abi.DataType{abi.I32}, factorTypes...)
	complexTypes = []abi.DataType{abi.C32, abi.C16, abi.CBF16, abi.CI8}
)

func (g *generator) drawTransformTypes() {
	p, types := &g.p, slices.Concat(realTypes, complexTypes, []abi.DataType{abi.F64, abi.C64})
	p.A.Type, p.C.Type, p.D.Type = oneOf(g.Rand, types...), oneOf(g.Rand, types...), oneOf(g.Rand, types...)
	if g.IntN(2) == 0 {
		p.A.Type, p.C.Type = p.D.Type, p.D.Type
	}
	p.ScaleType = oneOf(g.Rand, abi.F32, abi.F32, oneOf(g.Rand, types...))
}

func (g *generator) drawMatmulTypes() {
	p := &g.p
	input, output, others := abi.F32, abi.F32, realTypes
	p.Compute, p.ScaleType = abi.Compute32F, abi.F32
	switch g.IntN(16) {
	case 0, 1, 2:
	case 3, 4, 5, 6:
		input = oneOf(g.Rand, abi.BF16, abi.F16)
		output = oneOf(g.Rand, input, input, abi.F32)
	case 7, 8, 9:
		input, output = oneOf(g.Rand, abi.E4M3, abi.E4M3, abi.E5M2, abi.E2M1), oneOf(g.Rand, abi.BF16, oneOf(g.Rand, factorTypes...))
	case 10, 11:
		input, output, p.Compute = abi.I8, oneOf(g.Rand, abi.I32, abi.I8, abi.F32), oneOf(g.Rand, abi.Compute32I, abi.Compute32IPedantic)
		if output == abi.I32 {
			p.ScaleType = abi.I32
		}
	case 12, 13:
		input, output, p.ScaleType = abi.F64, abi.F64, abi.F64
		p.Compute = oneOf(g.Rand, abi.Compute64F, abi.Compute64F, abi.Compute64FPedantic, abi.ComputeEmulated64F)
	case 14:
		input, others = oneOf(g.Rand, abi.C32, abi.C32, abi.C64, oneOf(g.Rand, complexTypes...)), complexTypes
		if output, p.ScaleType = abi.C32, abi.C32; input == abi.C64 {
			output, p.ScaleType, p.Compute = input, input, abi.Compute64F
		}
	default:
		input, output, p.Compute, p.ScaleType = abi.F16, abi.F16, oneOf(g.Rand, abi.Compute16F, abi.Compute16FPedantic), abi.F16
	}
	if p.Compute == abi.Compute32F && g.sometimes() {
		p.Compute = oneOf(g.Rand, abi.Compute32FPedantic, abi.ComputeFast16F, abi.ComputeFast16BF, abi.ComputeFastTF32, abi.ComputeEmulated32F)
	}
	p.A.Type, p.B.Type, p.C.Type, p.D.Type = input, input, output, output
	for _, m := range []*backend.Matrix{&p.A, &p.B, &p.C, &p.D} {
		if g.sometimes() && g.IntN(2) == 0 {
			m.Type = oneOf(g.Rand, others...)
		}
	}
}

func (g *generator) drawEpilogue() {
	p := &g.p
	if g.sometimes() || g.IntN(3) == 0 {
		p.Epilogue = anyOf(g.Rand, abi.EpilogueNames)
	}
	if p.ScaleType.IsComplex() && p.Epilogue != abi.EpilogueNone {
		p.Epilogue = abi.EpilogueBias
	}
	if p.Epilogue.HasBias() {
		p.Bias.Type = p.DefaultBiasType()
	}
	if p.Epilogue.HasAux() {
		p.Aux.Type = p.DefaultAuxType()
	}
	for role, m := range p.Matrices() {
		if role >= backend.RoleBias && m.Type != abi.Bit && !m.Type.IsComplex() && g.sometimes() {
			m.Type = oneOf(g.Rand, floatTypes...)
		}
	}
	if g.sometimes() && g.IntN(2) == 0 {
		p.Fill = oneOf(g.Rand, abi.FillLower, abi.FillUpper)
	}
}

func (g *generator) drawScales() {
	p := &g.p
	if p.ScaleType.IsComplex() || p.FinishType() == abi.F64 {
		return
	}
	uniform := func() backend.Scale {
		return oneOf(g.Rand, backend.ScaleScalar, backend.ScaleScalar, backend.ScalePerBatch)
	}
	tiled := func() backend.Scale { return oneOf(g.Rand, backend.ScaleVec16, backend.ScaleVec32) }
	if g.sometimes() || p.A.Type.IsNarrow() {
		p.A.Scale = anyOf(g.Rand, backend.ScaleNames)
		p.B.Scale = oneOf(g.Rand, p.A.Scale, anyOf(g.Rand, backend.ScaleNames))
	}
	if g.sometimes() {
		p.C.Scale = oneOf(g.Rand, uniform(), tiled())
	}
	if g.sometimes() {
		p.D.Scale = uniform()
	}
	if p.D.Type.IsNarrow() && g.IntN(2) == 0 {
		p.OutScale = tiled()
	}
	p.AmaxD = g.sometimes()
	if p.Epilogue.HasAux() && !p.Epilogue.AuxIsMask() && g.IntN(2) == 0 {
		p.Aux.Scale, p.AmaxAux = uniform(), p.Epilogue.WritesAux()
	}
}

func (g *generator) drawPointerMode() {
	p := &g.p
	if !g.sometimes() {
		return
	}
	p.PointerMode = anyOf(g.Rand, abi.PointerModeNames)
	if p.PointerMode.AlphaIsVector() && p.Batch > 1 && g.IntN(2) == 0 {
		p.AlphaStride = p.M() + g.padding()
	}
	if p.PointerMode == abi.PointerDevice && p.Kind == backend.Matmul {
		p.AlphaPerBatch, p.BetaPerBatch = g.IntN(2) == 0, g.IntN(2) == 0
	}
}
