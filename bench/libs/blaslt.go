package libs

import (
	"unsafe"

	"github.com/blaslt/blaslt/backend"
)

// Blaslt is our library, or any other with cuBLASLt's interface that takes host memory.
var Blaslt = &Library{
	Name: "blaslt", File: "libcublasLt.so.13", prepare: prepareMatmul,
	Methods: func(*backend.Problem) []string { return []string{"matmul"} },
}

// The attributes that the benchmark sets, by their numbers in the C interface.
const (
	layoutBatchCount, layoutStride     = 5, 6
	matmulOpA, matmulOpB               = 3, 4
	matmulEpilogue, matmulBias         = 7, 8
	matmulScaleA, matmulScaleB         = 17, 18
	matmulScaleModeA, matmulScaleModeB = 31, 32
)

func prepareMatmul(c *Call, _ string, p *backend.Problem, at Operands) {
	handle := c.create("cublasLtCreate", "cublasLtDestroy")
	desc := c.create("cublasLtMatmulDescCreate", "cublasLtMatmulDescDestroy", word(p.Compute), word(p.ScaleType))
	const set = "cublasLtMatmulDescSetAttribute"
	setAttribute(c, set, desc, matmulOpA, p.A.Op)
	setAttribute(c, set, desc, matmulOpB, p.B.Op)
	setAttribute(c, set, desc, matmulEpilogue, p.Epilogue)
	setAttribute(c, set, desc, matmulBias, at.Bias)
	if p.A.Scale != backend.ScaleNone {
		setAttribute(c, set, desc, matmulScaleA, at.ScaleA)
		setAttribute(c, set, desc, matmulScaleB, at.ScaleB)
		setAttribute(c, set, desc, matmulScaleModeA, p.A.Scale-1)
		setAttribute(c, set, desc, matmulScaleModeB, p.B.Scale-1)
	}
	layoutD := layout(c, &p.D, p.Batch)
	args := &words{
		handle, desc, hold(c, backend.Encode(p.ScaleType, 1)),
		word(at.A), layout(c, &p.A, p.Batch), word(at.B), layout(c, &p.B, p.Batch),
		hold(c, uint64(0)), word(at.D), layoutD, word(at.D), layoutD,
	}
	matmul := c.find("cublasLtMatmul")
	c.Run = func() int { return matmul.call(args) }
}

func layout(c *Call, m *backend.Matrix, batch int64) word {
	handle := c.create("cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy",
		word(m.Type), word(m.Rows), word(m.Cols), word(m.LD))
	const set = "cublasLtMatrixLayoutSetAttribute"
	setAttribute(c, set, handle, layoutBatchCount, int32(batch))
	setAttribute(c, set, handle, layoutStride, m.Stride)
	return handle
}

func setAttribute[T any](c *Call, setter string, handle, attribute word, value T) {
	c.do(setter, handle, attribute, hold(c, value), word(unsafe.Sizeof(value)))
}
