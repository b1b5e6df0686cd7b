package route

import (
	"fmt"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

var (
	vendorDotsFamily  = cost.NewFamily("VendorDots")
	vendorOuterFamily = cost.NewFamily("VendorOuter")
	// These are by whether there is a batch, and then by whether the matrix is in rows of depth.
	vendorVectorFamilies = [2][2]*cost.Family{
		{cost.NewFamily("VendorVectorN"), cost.NewFamily("VendorVectorT")}, {cost.NewFamily("VendorVectorBatchN"), cost.NewFamily("VendorVectorBatchT")},
	}
	vendorVectorsFamily       = cost.NewFamily("VendorVectors")
	vendorVectorsBatchFamily  = cost.NewFamily("VendorVectorsBatch")
	vendorF64Family           = cost.NewFamily("VendorF64")
	vendorF32ShallowFamily    = cost.NewFamily("VendorF32Shallow")
	vendorF32DeepFamily       = cost.NewFamily("VendorF32Deep")
	vendor16ShallowFamily     = cost.NewFamily("Vendor16Shallow")
	vendor16BatchFamily       = cost.NewFamily("Vendor16Batch")
	vendor16DeepFamily        = cost.NewFamily("Vendor16Deep")
	vendorC32Family           = cost.NewFamily("VendorC32")
	vendorF32Family           = cost.NewFamily("VendorF32")
	vendorTF32Family          = cost.NewFamily("VendorTF32")
	vendorTF32UnalignedFamily = cost.NewFamily("VendorTF32Unaligned")
	vendor16Family            = cost.NewFamily("Vendor16")
	vendor16EvenFamily        = cost.NewFamily("Vendor16Even")
	vendor16SlowFamily        = cost.NewFamily("Vendor16Slow")
	vendor16OddFamily         = cost.NewFamily("Vendor16Odd")
	vendor8NotTNFamily        = cost.NewFamily("Vendor8NotTN")
	vendor8Family             = cost.NewFamily("Vendor8")
	vendor8UnalignedFamily    = cost.NewFamily("Vendor8Unaligned")
)

// A VendorKernel is what the cost model needs to know of one of NVIDIA's algos. One with no tile is for a few vectors.
type VendorKernel struct {
	TileRows, TileCols, Splits int64
	// Alignment is what it needs of its operands, which tells the fast kernels from the slow ones.
	Alignment int64
}

// VendorKernelFormat is its text, with each field in turn.
const VendorKernelFormat = "NVIDIA's %dx%d tiles, k split %d ways, aligned to %d"

func (v VendorKernel) String() string {
	return fmt.Sprintf(VendorKernelFormat, v.TileRows, v.TileCols, v.Splits, v.Alignment)
}

func (v VendorKernel) family(p *backend.Problem) *cost.Family {
	switch bits, fast := p.A.Type.Bits(), v.Alignment >= gpu.Aligned; {
	case v.TileRows == 0:
		return vectorFamily(p)
	case p.A.Type.IsComplex():
		return vendorC32Family
	case bits == 64:
		return vendorF64Family
	case bits >= 32 && !UsesTensorCores(p):
		return byShape(p, vendorF32ShallowFamily, vendorF32DeepFamily, vendorF32Family)
	case bits >= 32 && fast:
		return vendorTF32Family
	case bits >= 32:
		return vendorTF32UnalignedFamily
	case bits == 16 && fast && p.Batch > 1 && isShallow(p):
		return vendor16BatchFamily
	case bits == 16 && fast:
		return byShape(p, vendor16ShallowFamily, vendor16DeepFamily, vendor16Family)
	case bits == 16 && v.Alignment >= 4:
		return vendor16EvenFamily
	case bits == 16 && v.TileRows == 256 && v.TileCols == 64: // its last resort, which is ten times slower
		return vendor16SlowFamily
	case bits == 16:
		return vendor16OddFamily
	case !isTN(p):
		return vendor8NotTNFamily
	case fast:
		return vendor8Family
	default:
		return vendor8UnalignedFamily
	}
}

// byShape keeps apart the products that leave most of a tile empty.
func byShape(p *backend.Problem, ifShallow, ifDeep, otherwise *cost.Family) *cost.Family {
	switch {
	case isShallow(p):
		return ifShallow
	case isDeep(p):
		return ifDeep
	default:
		return otherwise
	}
}

func vectorFamily(p *backend.Problem) *cost.Family {
	matrix := backend.RoleA
	if p.N() > p.M() {
		matrix = backend.RoleB
	}
	switch {
	case p.M()*p.N() == 1:
		return vendorDotsFamily
	case min(p.M(), p.N()) == 1:
		return vendorVectorFamilies[int(oneIf(p.Batch > 1))][int(oneIf(p.DepthMajor(matrix)))]
	case p.K() == 1:
		return vendorOuterFamily
	case p.Batch > 1:
		return vendorVectorsBatchFamily
	default:
		return vendorVectorsFamily
	}
}

// vectorWork counts a matrix's rows in groups of several sizes, since its kernels give a block from one to 128 of them.
func vectorWork(on driver.Partition, p *backend.Problem, splits int64) (w cost.Work) {
	rows, vectors, depth, matrices := max(p.M(), p.N()), float64(min(p.M(), p.N())), float64(p.K()), float64(p.Batch)/float64(on.SMs)
	w[cost.Launches], w[cost.Reductions], w[cost.Depth], w[cost.MemoryBytes] = 1, oneIf(splits > 1), depth/float64(max(splits, 1)), operandBytes(p)
	w[cost.Tiles], w[cost.Waves], w[cost.Runs] = matrices, matrices*ceilDiv(rows, 128), matrices*ceilDiv(rows, 8)
	w[cost.Outputs], w[cost.Stages] = matrices*float64(rows)*vectors, matrices*ceilDiv(rows, 32)*depth
	w[cost.MultiplyAdds], w[cost.LoadedBytes] = w[cost.Outputs]*depth, w[cost.MemoryBytes]/float64(on.SMs)
	w[cost.Splits], w[cost.Handovers] = math.Sqrt(w[cost.Depth]), min(depth, 128)*w[cost.Runs]
	return w
}

// Estimate counts the kernel's work.
func (v VendorKernel) Estimate(on driver.Partition, p *backend.Problem) cost.Estimate {
	e := cost.Estimate{Family: v.family(p), Peak: peakMultiplyAdds(on.Context, p.A.Type)}
	if !UsesTensorCores(p) && on.Capability == 80 {
		e.Peak = 64 / (1 + 3*oneIf(p.A.Type.IsComplex()))
	}
	if v.TileRows == 0 {
		e.Work = vectorWork(on, p, v.Splits)
	} else {
		e.Work = tiledWork(on, p, float64(v.TileRows), float64(v.TileCols), float64(v.Splits))
	}
	return e
}

// Seconds predicts the kernel's time on the device.
func (v VendorKernel) Seconds(on driver.Partition, p *backend.Problem) float64 {
	e := v.Estimate(on, p)
	return e.Seconds(on.Context)
}

// peakMultiplyAdds caps the fitted speeds on cards with smaller tensor cores, where NVIDIA's slow
// kernels are closer to its fast ones. It is 0 for the others.
func peakMultiplyAdds(c *driver.Context, t abi.DataType) float64 {
	perType := 16 / float64(t.Bits())
	switch {
	case c.Capability >= 90 && c.Capability < 120:
		return 0
	case c.Capability == 80:
		return 1024 * perType
	default:
		return 256 * perType
	}
}

// tiledWork is that of a plain GEMM. With splits under 1, the kernel decides.
func tiledWork(on driver.Partition, p *backend.Problem, rows, cols, splits float64) cost.Work {
	m, n, depth, sms := float64(p.M()), float64(p.N()), float64(p.K()), float64(on.SMs)
	if p.D.Order == abi.OrderRow {
		m, n = n, m
	}
	tiles := math.Ceil(m/rows) * math.Ceil(n/cols) * float64(p.Batch)
	if splits < 1 {
		splits = min(max(math.Floor(sms/tiles), 1), math.Ceil(depth/256))
	}
	depth /= splits
	turns := math.Ceil(tiles * splits / sms)
	return cost.Work{
		cost.Launches: 1, cost.Reductions: oneIf(splits > 1), cost.Tiles: turns, cost.Depth: depth, cost.MemoryBytes: operandBytes(p),
		cost.MultiplyAdds: turns * rows * cols * depth, cost.LoadedBytes: turns * (rows + cols) * depth * float64(p.A.Type.Bits()) / 8,
		cost.Splits: splits - 1, cost.SharedSums: (splits - 1) * m * n * float64(p.Batch) / sms, cost.Stages: turns * depth,
		cost.Outputs: turns * rows * cols * float64(p.D.Type.Bits()) / 16,
	}
}
