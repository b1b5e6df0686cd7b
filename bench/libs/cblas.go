package libs

import (
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// OpenBLAS runs a batch as a loop, because the strided routines of 0.3.34 refuse valid arguments.
var OpenBLAS = cblas("OpenBLAS", "libopenblas.so.0", false, map[abi.DataType]string{abi.BF16: "sbgemm", abi.F16: "shgemm"})

var mkl = cblas("MKL", "libmkl_rt.so", true, map[abi.DataType]string{abi.BF16: "gemm_bf16bf16f32", abi.F16: "gemm_f16f16f32"})

// cblas describes a library by its names for the products of 16-bit inputs into f32.
func cblas(name, file string, batches bool, mixed map[abi.DataType]string) *Library {
	return &Library{Name: name, File: file, prepare: prepareCBLAS, Methods: func(p *backend.Problem) []string {
		prefix := map[abi.DataType]string{abi.F32: "s", abi.F64: "d"}[p.A.Type]
		switch {
		case mixed[p.A.Type] != "" && p.D.Type == abi.F32:
			return []string{mixed[p.A.Type]}
		case prefix == "":
			return nil
		case p.Batch > 1 && batches:
			return []string{prefix + "gemm", prefix + "gemm_batch_strided"}
		case p.N() == 1 && p.Batch == 1:
			return []string{prefix + "gemm", prefix + "gemv"}
		default:
			return []string{prefix + "gemm"}
		}
	}}
}

func prepareCBLAS(c *Call, method string, p *backend.Problem, at Operands) {
	const columnMajor, noTranspose = 102, 111
	opA, opB := noTranspose+word(p.A.Op), noTranspose+word(p.B.Op)
	m, n, k := word(p.M()), word(p.N()), word(p.K())
	lda, ldb, ldd := word(p.A.LD), word(p.B.LD), word(p.D.LD)
	var calls []words
	switch {
	case strings.HasSuffix(method, "gemv"):
		calls = []words{{columnMajor, opA, word(p.A.Rows), word(p.A.Cols), word(at.A), lda, word(at.B), 1, word(at.D), 1}}
	case strings.HasSuffix(method, "strided"):
		calls = []words{{
			columnMajor, opA, opB, m, n, k, word(at.A), lda, word(p.A.Stride), word(at.B), ldb, word(p.B.Stride),
			word(at.D), ldd, word(p.D.Stride), word(p.Batch),
		}}
	default:
		for b := range p.Batch {
			of := func(m *backend.Matrix, data backend.Addr) word { return word(data.Plus(m.Type.Bytes(b * m.Stride))) }
			calls = append(calls, words{columnMajor, opA, opB, m, n, k, of(&p.A, at.A), lda, of(&p.B, at.B), ldb, of(&p.D, at.D), ldd})
		}
	}
	routine, double := c.find("cblas_"+method), p.A.Type == abi.F64
	c.Run = func() int {
		for i := range calls {
			routine.callScaled(double, &calls[i])
		}
		return 0
	}
}
