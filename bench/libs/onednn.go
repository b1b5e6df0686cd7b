package libs

import (
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// oneDNN is row-major, so it is given the transposed product: Dᵀ = op(B)ᵀ op(A)ᵀ.
var oneDNN = &Library{
	Name: "oneDNN", File: "libdnnl.so.3",
	Methods: func(p *backend.Problem) []string {
		switch {
		case dnnlTypes[p.A.Type] == 0:
			return nil
		case p.A.Type == abi.F32 && p.Batch == 1:
			return []string{"matmul", "sgemm"}
		default:
			return []string{"matmul"}
		}
	},
	prepare: func(c *Call, method string, p *backend.Problem, at Operands) {
		if method == "sgemm" {
			prepareDNNLGemm(c, p, at)
		} else {
			prepareDNNLMatmul(c, p, at)
		}
	},
}

var dnnlTypes = map[abi.DataType]word{abi.F16: 1, abi.BF16: 2, abi.F32: 3, abi.I32: 4, abi.I8: 5, abi.E4M3: 10}

func prepareDNNLGemm(c *Call, p *backend.Problem, at Operands) {
	args := &words{
		word(p.B.Op.String()[0]), word(p.A.Op.String()[0]), word(p.N()), word(p.M()), word(p.K()),
		word(at.B), word(p.B.LD), word(at.A), word(p.A.LD), word(at.D), word(p.D.LD),
	}
	sgemm := c.find("dnnl_sgemm")
	c.Run = func() int { return sgemm.callScaled(false, args) }
}

func prepareDNNLMatmul(c *Call, p *backend.Problem, at Operands) {
	const cpuEngine, inOrder, queryImplementation, source, destination, weights = 1, 1, 8, 1, 17, 33
	engine := c.create("dnnl_engine_create", "dnnl_engine_destroy", cpuEngine, 0)
	stream := c.create("dnnl_stream_create", "dnnl_stream_destroy", engine, inOrder)
	a, b, d := dnnlLayout(c, &p.A, p.Batch), dnnlLayout(c, &p.B, p.Batch), dnnlLayout(c, &p.D, p.Batch)
	if c.err != nil {
		return
	}
	desc := c.create("dnnl_matmul_primitive_desc_create", "dnnl_primitive_desc_destroy", engine, b, a, 0, d, 0)
	name := hold(c, word(0))
	c.do("dnnl_primitive_desc_query", desc, queryImplementation, 0, name)
	if c.err != nil || strings.HasPrefix(goString(load(name)), "ref") { // its reference code would take hours
		c.err = ErrUnsupported
		return
	}
	memory := func(layout word, data backend.Addr) word {
		return c.create("dnnl_memory_create", "dnnl_memory_destroy", layout, engine, word(data))
	}
	args := &words{
		c.create("dnnl_primitive_create", "dnnl_primitive_destroy", desc), stream, 3,
		hold(c, source, memory(b, at.B), weights, memory(a, at.A), destination, memory(d, at.D)),
	}
	execute := c.find("dnnl_primitive_execute") // a CPU stream runs it at once
	c.Run = func() int { return execute.call(args) }
}

func dnnlLayout(c *Call, m *backend.Matrix, batch int64) word {
	rows, cols := m.Shape()
	down, across, _ := m.Steps()
	sizes, steps := []int64{cols, rows}, []int64{across, down}
	if batch > 1 {
		sizes, steps = []int64{batch, cols, rows}, []int64{m.Stride, across, down}
	}
	return c.create("dnnl_memory_desc_create_with_strides", "dnnl_memory_desc_destroy",
		word(len(sizes)), hold(c, sizes...), dnnlTypes[m.Type], hold(c, steps...))
}
