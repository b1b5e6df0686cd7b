package reference

import (
	"math/rand/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// edges are the sizes of register tiles and cache blocks, and some of their multiples.
var edges = []int64{1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 144, 192, 256, 384, 512, 768, 1024, 2048, 4096}

func sizeUpTo(random *rand.Rand, limit int64) int64 {
	if random.IntN(60) == 0 {
		return 0
	}
	for {
		if edge := oneOf(random, edges...); edge <= limit && edge >= limit/32 {
			return max(1, edge+oneOf(random, -1, 0, 1, random.Int64N(edge)/2))
		}
	}
}

const largestGroup = 64

func groupSize(random *rand.Rand) int64 { return sizeUpTo(random, largestGroup) }

func (g *generator) drawSizes() (m, n, k int64) {
	for {
		draw := func() int64 {
			size := sizeUpTo(g.Rand, oneOf[int64](g.Rand, 16, 32, 128, 256, 256, 1024, 4096))
			if g.round {
				return backend.RoundUp(size, 16)
			}
			return size
		}
		m, n, k = draw(), draw(), draw()
		if batch := max(g.p.Batch, 1); batch*m*n*k <= 1<<26 && batch*max(m*n, m*k, k*n) <= 1<<19 {
			return m, n, k
		}
	}
}

func (g *generator) padding() int64 {
	switch {
	case g.IntN(2) == 0:
		return 0
	case g.round:
		return 16 * g.Int64N(3)
	default:
		return g.Int64N(10)
	}
}

// resize makes op(m) rows×cols, with an ld that is longer than needed by the padding.
func resize(m *backend.Matrix, rows, cols, padding int64) {
	m.Rows, m.Cols = rows, cols
	m.Rows, m.Cols = m.Shape()
	length, _ := m.Runs()
	m.LD = length + padding
}

func (g *generator) drawLayout(role backend.Role, rows, cols int64, grouped bool) {
	p, m := &g.p, g.p.Matrix(role)
	if role < backend.RoleC || role == backend.RoleC && p.Kind == backend.Transform {
		if m.Op = oneOf(g.Rand, abi.OpN, abi.OpT); m.Type.IsComplex() || g.IntN(20) == 0 {
			m.Op = anyOf(g.Rand, abi.OperationNames)
		}
	}
	if g.sometimes() || p.Kind == backend.Transform {
		m.Order = oneOf(g.Rand, abi.OrderRow, anyOf(g.Rand, abi.OrderNames), anyOf(g.Rand, abi.OrderNames))
	}
	planar := m.Type.IsComplex() && g.IntN(3) == 0
	if grouped {
		m.Batch, m.SizeWidth, m.LDWidth = abi.BatchGrouped, anyOf(g.Rand, abi.IntegerWidthNames), anyOf(g.Rand, abi.IntegerWidthNames)
		if planar {
			m.Plane = 4 * largestGroup * largestGroup * m.Type.Real().Bytes(1)
		}
		return
	}
	resize(m, rows, cols, g.padding())
	if role != backend.RoleD && !m.Order.IsTiled() && g.sometimes() && g.IntN(6) == 0 {
		m.LD = 0
	}
	if g.sometimes() && g.IntN(2) == 0 {
		m.Batch = abi.BatchPointers
	}
	g.drawStride(role)
	if planar {
		units := m.Extent() + max(p.Batch-1, 0)*max(m.Stride, -m.Stride) + 1 + g.padding()
		m.Plane = oneOf[int64](g.Rand, 1, 1, -1) * m.Type.Real().Bytes(units)
	}
}

func (g *generator) drawStride(role backend.Role) {
	p, m := &g.p, g.p.Matrix(role)
	if p.Batch < 2 || m.Batch != abi.BatchStrided {
		return
	}
	length, count := m.Runs()
	m.Stride = max(m.LD*count, length) + g.padding()
	switch choice := g.IntN(8); {
	case m.Type == abi.Bit:
		m.Stride = backend.RoundUp(m.Stride, 128)
	case choice == 0:
		m.Stride = -m.Stride
	case choice == 1 && role != backend.RoleBias: // interleaved, like attention heads
		m.Stride = length + g.padding()
		m.LD = m.Stride * p.Batch
	case choice <= 3 && !p.IsOutput(role):
		m.Stride = 0
	}
}

func (g *generator) drawEpilogueLayouts() {
	p := &g.p
	p.ShapeEpilogue()
	if p.Epilogue.HasAux() {
		if p.Aux.LD = p.M() + g.padding(); p.Epilogue.AuxIsMask() {
			p.Aux.LD = backend.RoundUp(p.Aux.LD, 128)
		}
		g.drawStride(backend.RoleAux)
	}
	if p.Epilogue.HasBias() {
		if p.Grouped() && g.IntN(2) == 0 {
			p.Bias.Batch = abi.BatchPointers
		}
		g.drawStride(backend.RoleBias)
	}
}
