package kernels

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A format is a type with its block scales, if it has any.
type format struct {
	part  abi.DataType
	scale backend.Scale
}

func formatOf(m *backend.Matrix) format {
	if m.Scale == backend.ScaleScalar || m.Scale == backend.ScaleOuter { // which wait until after the sum
		return format{m.Type, backend.ScaleNone}
	}
	return format{m.Type, m.Scale}
}

type decodingFormats struct {
	weights, columns format
	depthMajor       bool // of the weights
}

// A DecodingTile is one size of the GEMM for weights by a few columns.
type DecodingTile struct {
	Rows, Cols, Warps int64
	kernel            driver.Kernel
}

// MostDecodingSplits is the largest cluster.
const MostDecodingSplits = 8

var decodingTiles = func() map[decodingFormats][]*DecodingTile {
	types := map[string]abi.DataType{"BF16": abi.BF16, "F16": abi.F16, "E4M3": abi.E4M3, "E5M2": abi.E5M2, "E2M1": abi.E2M1}
	scales := map[string]backend.Scale{"VEC16": backend.ScaleVec16, "VEC32": backend.ScaleVec32}
	all := map[decodingFormats][]*DecodingTile{}
	for _, v := range variantsOf("gemm_decoding") {
		of := func(factor string) format { return format{types[v.macro(factor+"_TYPE")], scales[v.macro(factor+"_SCALE")]} }
		formats := decodingFormats{of("A"), of("B"), v.number("DEPTH_MAJOR") == 1}
		for _, warps := range [...]int64{4, 8, 16} {
		v.Module = new(*v.Module)
		for _, rows := range [...]int64{16, 32, 64} {
			for _, cols := range [...]int64{8, 16} {
				if rows*cols/4 > 32*warps { continue }
				kernel := v.kernel(fmt.Sprintf("decoding_%d_%d", rows, cols), int(32*warps))
				kernel.SharedMemory, kernel.Overlaps = int(16+4*rows*cols*(warps+MostDecodingSplits-1)), true
				all[formats] = append(all[formats], &DecodingTile{rows, cols, warps, kernel})
			}
		}
		}
	}
	return all
}()

// DecodingTiles returns those that take the weights, which are A or B, and the other factor as they are stored.
func DecodingTiles(p *backend.Problem, weights backend.Role) []*DecodingTile {
	return decodingTiles[decodingFormats{formatOf(p.Matrix(weights)), formatOf(p.Matrix(backend.RoleB - weights)), p.DepthMajor(weights)}]
}

// Decoding is a way to run that GEMM.
type Decoding struct {
	*DecodingTile
	// Weights is the factor that lies along a tile's rows.
	Weights backend.Role
	// Splits blocks share the depth of each tile.
	Splits int64
	Prefetch, Knob int64
}

// Sides are the weights' rows and the other factor's.
func (d Decoding) Sides(p *backend.Problem) (rows, cols int64) {
	if d.Weights == backend.RoleB {
		return p.N(), p.M()
	}
	return p.M(), p.N()
}

// Grid counts the blocks.
func (d Decoding) Grid(p *backend.Problem) driver.Grid {
	rows, cols := d.Sides(p)
	return driver.Grid{X: backend.CeilDiv(rows, d.Rows) * d.Splits, Y: backend.CeilDiv(cols, d.Cols), Z: p.Batch, Cluster: d.Splits}
}

// Depth is a block's share, in whole cache lines of weights.
func (d Decoding) Depth(p *backend.Problem) int64 {
	return backend.RoundUp(backend.CeilDiv(p.K(), d.Splits), 1024/p.Matrix(d.Weights).Type.Bits())
}

func (d Decoding) String() string {
	return fmt.Sprintf("%dx%d tiles, %d warps, k split %d ways", d.Rows, d.Cols, d.Warps, d.Splits)
}

// Launch queues the product. Alpha is not 0, and the factors' runs are whole, aligned pieces of 16 bytes.
func (d Decoding) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	a, b := d.Weights, backend.RoleB-d.Weights
	rows, _ := d.Sides(p)
	*driver.Begin[decodingGemm](q) = decodingGemm{
		operandOf(p, args, a), operandOf(p, args, b), viewScales(p.Scales(a), args.Operand(a).Scale), viewScales(p.Scales(b), args.Operand(b).Scale),
		p.K(), d.Splits, d.Depth(p), d.Prefetch / (rows * d.Splits * p.Batch) &^ 127, d.Knob, outputOf(p, args, a == backend.RoleB),
	}
	q.Launch(&d.kernel, d.Grid(p))
}
