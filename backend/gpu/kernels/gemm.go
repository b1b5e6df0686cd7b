package kernels

import (
	"cmp"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
)

// A GEMM is one of our own multiply kernels.
type GEMM struct {
	*gpu.Kernel
	tileRows int64
	mapped   bool // it reads through tensor maps, and stays on its SM
}

const tileCols = 128

func gemmFamily(name string, model GEMM, kernel gpu.Kernel, types ...abi.DataType) map[abi.DataType]*GEMM {
	family := map[abi.DataType]*GEMM{}
	kernel.Module = module("gemm_" + name)
	for _, t := range types {
		gemm, its := model, kernel
		its.Name, gemm.Kernel = name+"_"+t.String(), &its
		family[t] = &gemm
	}
	return family
}

var (
	plainGEMMs  = gemmFamily("fma", GEMM{tileRows: 128}, gpu.Kernel{Threads: threads}, abi.F32, abi.F64, abi.I8)
	tensorGEMMs = gemmFamily("mma", GEMM{tileRows: 128}, gpu.Kernel{Threads: threads, SharedMemory: 96 << 10}, abi.BF16, abi.F16, abi.I8)
	hopperGEMMs = gemmFamily("wgmma", GEMM{tileRows: 256, mapped: true}, gpu.Kernel{Threads: threads + 32, SharedMemory: 194 << 10}, abi.BF16, abi.F16, abi.I8)
)

// FindGEMM returns the best kernel for factors of this type on the device, or nil.
func FindGEMM(c *gpu.Context, t abi.DataType) *GEMM {
	for _, family := range [...]struct {
		runs  bool
		gemms map[abi.DataType]*GEMM
	}{{c.Capability == 90, hopperGEMMs}, {c.Capability >= 80, tensorGEMMs}, {true, plainGEMMs}} {
		if gemm := family.gemms[t]; family.runs && gemm != nil && gemm.SharedMemory <= c.SharedMemory {
			return gemm
		}
	}
	return nil
}

type rows struct {
	data                 backend.Addr
	count, pitch, stride int64
}

func rowsOf(m *backend.Matrix, data backend.Addr) rows {
	return rows{data, m.Cols, m.Type.Bytes(m.LD), m.Type.Bytes(m.Stride)}
}

type gemmArgument struct {
	a, b             rows
	depth, batches   int64
	d                backend.Addr
	part, ld, stride int64
	bias             backend.Addr
	biasStride       int64
	alpha            float64
}

type mappedArgument struct {
	a, b gpu.TensorMap
	gemm gemmArgument
	_    [64 - unsafe.Sizeof(gemmArgument{})%64]byte // the maps' alignment pads the struct
}

// Launch queues D = alpha·AᵀB + bias, for aligned factors in column order. D and the bias have the
// factors' type if that has 16 bits, or else the sums'. Integer sums are stored as they are.
func (g *GEMM) Launch(c *gpu.Context, p *backend.Problem, args *backend.Args) error {
	argument := gemmArgument{
		rowsOf(&p.A, args.A.Data), rowsOf(&p.B, args.B.Data), p.K(), p.Batch,
		args.D.Data, int64(p.D.Type), p.D.LD, p.D.Stride, args.Bias.Data, p.Bias.Stride, backend.Load(p.ScaleType, args.Alpha, 0),
	}
	tiles := backend.CeilDiv(p.M(), g.tileRows) * backend.CeilDiv(p.N(), tileCols)
	if !g.mapped {
		return gpu.Launch(c, g.Kernel, gpu.Grid{X: tiles, Y: p.Batch}, args.Stream, &argument)
	}
	mapOf := func(r rows, boxRows int64) (gpu.TensorMap, error) {
		batches := p.Batch
		if r.stride == 0 {
			batches = 1
		}
		return c.NewTensorMap(r.data, [3]int64{p.A.Type.Bytes(p.K()), r.count, batches}, [2]int64{r.pitch, cmp.Or(r.stride, r.pitch)}, int(boxRows))
	}
	a, errA := mapOf(argument.a, g.tileRows)
	b, errB := mapOf(argument.b, tileCols)
	if err := cmp.Or(errA, errB); err != nil {
		return err
	}
	return gpu.Launch(c, g.Kernel, gpu.Grid{X: min(tiles*p.Batch, int64(c.SMs)), Y: 1}, args.Stream, &mappedArgument{a: a, b: b, gemm: argument})
}
