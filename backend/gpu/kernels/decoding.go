package kernels

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A DecodingTile is one size of the GEMM for weights by a few columns.
type DecodingTile struct {
	Rows, Cols int64
	kernel     driver.Kernel
}

// DecodingSizes has the tiles of 8 and of 16 columns, each with 16, 32 and 64 rows.
type DecodingSizes [2][3]DecodingTile

func (s *DecodingSizes) fill(kernel func(rows, cols int64) driver.Kernel) {
	for wide := range s {
		for high := range s[wide] {
			rows, cols := int64(16<<high), int64(8<<wide)
			s[wide][high] = DecodingTile{rows, cols, kernel(rows, cols)}
		}
	}
}

// MostDecodingSplits is its largest cluster.
const MostDecodingSplits = 8

// decodingFormats are the types and the block scales of the weights and of the other factor.
type decodingFormats struct {
	types      [2]abi.DataType
	scales     [2]backend.Scale
	depthMajor bool // of the weights
}

func (v variant) decodingFormats() (f decodingFormats) {
	types := map[string]abi.DataType{"BF16": abi.BF16, "F16": abi.F16, "E4M3": abi.E4M3, "E5M2": abi.E5M2, "E2M1": abi.E2M1}
	scales := map[string]backend.Scale{"VEC16": backend.ScaleVec16, "VEC32": backend.ScaleVec32}
	for i, factor := range [...]string{"A", "B"} {
		f.types[i], f.scales[i] = types[v.macro(factor+"_TYPE")], scales[v.macro(factor+"_SCALE")]
	}
	f.depthMajor = v.number("DEPTH_MAJOR") == 1
	return f
}

func decodingFormatsOf(p *backend.Problem, weights backend.Role) decodingFormats {
	a, b := p.Matrix(weights), p.Matrix(backend.RoleB-weights)
	return decodingFormats{[2]abi.DataType{a.Type, b.Type}, [2]backend.Scale{a.Scale, b.Scale}, p.DepthMajor(weights)}
}

type decodingVariant struct {
	decodingFormats
	sizes DecodingSizes
}

var decodingVariants = func() (all []decodingVariant) {
	const warps, barrierBytes = threads / 32, 16
	for _, v := range variantsOf("gemm_decoding") {
		d := decodingVariant{decodingFormats: v.decodingFormats()}
		d.sizes.fill(func(rows, cols int64) driver.Kernel {
			kernel := v.kernel(fmt.Sprintf("decoding_%d_%d", rows, cols), threads)
			kernel.SharedMemory, kernel.Overlaps = int(barrierBytes+4*rows*cols*(warps+MostDecodingSplits-1)), true
			return kernel
		})
		all = append(all, d)
	}
	return all
}()

// DecodingTiles returns those that take the weights, which are A or B, and the other factor as they are stored, or nil.
func DecodingTiles(p *backend.Problem, weights backend.Role) *DecodingSizes {
	a, wanted := p.Matrix(weights), decodingFormatsOf(p, weights)
	for i, scale := range wanted.scales {
		if a.Type.Bits() == 8 && a.Scale.Depth() == 0 && (scale == backend.ScaleScalar || scale == backend.ScaleOuter) { // it waits until after the sum
			wanted.scales[i] = backend.ScaleNone
		}
	}
	return findSizes(decodingVariants, wanted)
}

func findSizes(variants []decodingVariant, wanted decodingFormats) *DecodingSizes {
	for i := range variants {
		if v := &variants[i]; v.decodingFormats == wanted {
			return &v.sizes
		}
	}
	return nil
}

// Decoding is a way to run that GEMM.
type Decoding struct {
	*DecodingTile
	// Weights is the factor that lies along a tile's rows.
	Weights backend.Role
	// Splits blocks share the depth of each tile.
	Splits int64
}

// Grid counts the blocks.
func (d Decoding) Grid(p *backend.Problem) driver.Grid {
	rows, cols := p.M(), p.N()
	if d.Weights == backend.RoleB {
		rows, cols = cols, rows
	}
	return driver.Grid{X: backend.CeilDiv(rows, d.Rows) * d.Splits, Y: backend.CeilDiv(cols, d.Cols), Z: p.Batch, Cluster: d.Splits}
}

// Depth is a block's share, in whole cache lines of weights.
func (d Decoding) Depth(p *backend.Problem) int64 {
	return backend.RoundUp(backend.CeilDiv(p.K(), d.Splits), 1024/p.Matrix(d.Weights).Type.Bits())
}

func (d Decoding) String() string {
	return fmt.Sprintf("%d rows of weights by %d, k split %d ways", d.Rows, d.Cols, d.Splits)
}

// Launch queues the product. Alpha is not 0, the factors' runs are whole, aligned pieces of 16 bytes, and the
// other factor is depth-major.
func (d Decoding) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	*driver.Begin[decodingGemm](q) = d.argument(p, args)
	q.Launch(&d.kernel, d.Grid(p))
}

func (d Decoding) argument(p *backend.Problem, args *backend.Args) decodingGemm {
	const prefetched = 4 << 20 // by all blocks together; more would hold up the last kernel's loads
	a, b := d.Weights, backend.RoleB-d.Weights
	return decodingGemm{
		operandOf(p, args, a), operandOf(p, args, b), viewScales(p.Scales(a), args.Operand(a).Scale), viewScales(p.Scales(b), args.Operand(b).Scale),
		p.K(), d.Splits, d.Depth(p), prefetched / (d.Grid(p).X * d.Rows * p.Batch) &^ 127, outputOf(p, args, a == backend.RoleB),
	}
}
