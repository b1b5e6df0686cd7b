package kernels

import (
	"fmt"
	"iter"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A RaggedTile is one size of the GEMM that takes 16-bit operands as they are.
type RaggedTile struct {
	Rows, Cols, Depth int64
	// PerSM is how many of its blocks an SM holds.
	PerSM  int64
	kernel driver.Kernel
}

var raggedBF16, raggedF16 = raggedTilesOf(abi.BF16), raggedTilesOf(abi.F16)

func raggedTilesOf(part abi.DataType) (tiles []*RaggedTile) {
	for _, v := range variantsOf("gemm_ragged") {
		if kernel := v.kernel("ragged", threads); v.dataType() == part {
			kernel.LargeClusters, kernel.Overlaps = true, true
			tiles = append(tiles, &RaggedTile{v.number("ROWS"), v.number("COLS"), v.number("DEPTH"), v.number("PER_SM"), kernel})
		}
	}
	return tiles
}

// RaggedTiles are those of a 16-bit type, from the smallest.
func RaggedTiles(part abi.DataType) []*RaggedTile {
	if part == abi.F16 {
		return raggedF16
	}
	return raggedBF16
}

// Ragged is a way to run that GEMM.
type Ragged struct {
	*RaggedTile
	// Splits blocks share the depth of each tile. A cluster on Hopper holds up to 16.
	Splits int64
	// Parts clusters share it in their turn, through scratch memory, if there is no batch.
	Parts int64
	// Swapped computes Dᵀ = BᵀAᵀ, so that D's columns lie along a tile's rows.
	Swapped bool
}

// RaggedSplits are the sizes of cluster that are worth trying.
var RaggedSplits = [...]int64{1, 2, 3, 4, 8, 16}

const largestGrid = 65535 // along Y and Z

// RaggedChoices yields the ways to run a problem with up to maxSplits blocks to a tile.
func RaggedChoices(p *backend.Problem, maxSplits int64) iter.Seq[Ragged] {
	return func(yield func(Ragged) bool) {
		for _, tile := range RaggedTiles(p.A.Type) {
			for _, splits := range RaggedSplits {
				for _, swapped := range [...]bool{false, true} {
					if r := (Ragged{tile, splits, 1, swapped}); splits <= maxSplits && r.Grid(p).Y <= largestGrid && !yield(r) {
						return
					}
				}
			}
		}
	}
}

// RaggedHasTypes reports whether the GEMM is built for the problem's types.
func RaggedHasTypes(p *backend.Problem) bool {
	for role, m := range p.Matrices() {
		if role > backend.RoleB && m.Type != p.D.Type {
			return false
		}
	}
	return (p.A.Type == abi.BF16 || p.A.Type == abi.F16) && p.B.Type == p.A.Type && (p.D.Type == p.A.Type || p.D.Type == abi.F32) &&
		p.Compute.Accumulator() == abi.F32 && p.ScaleType == abi.F32
}

// RaggedFits reports whether the kernel's 32-bit counts and its grid can hold the problem.
func RaggedFits(p *backend.Problem) bool {
	const largestSize = 1 << 29
	return max(p.M(), p.N(), p.K(), p.M()*p.N()) <= largestSize && p.Batch <= largestGrid
}

// Sides are how many of A's rows and of B's columns a tile has.
func (r Ragged) Sides() [2]int64 {
	if r.Swapped {
		return [2]int64{r.Cols, r.Rows}
	}
	return [2]int64{r.Rows, r.Cols}
}

// Grid counts the blocks.
func (r Ragged) Grid(p *backend.Problem) driver.Grid {
	down, across := p.M(), p.N()
	if r.Swapped {
		down, across = across, down
	}
	return driver.Grid{X: backend.CeilDiv(down, r.Rows) * r.Splits, Y: backend.CeilDiv(across, r.Cols), Z: p.Batch * r.Parts, Cluster: r.Splits}
}

// Tiles counts those of the whole batch.
func (r Ragged) Tiles(p *backend.Problem) int64 {
	sides := r.Sides()
	return backend.CeilDiv(p.M(), sides[0]) * backend.CeilDiv(p.N(), sides[1]) * p.Batch
}

// Stages is how many steps of Depth a block takes.
func (r Ragged) Stages(p *backend.Problem) int64 {
	return backend.CeilDiv(p.K(), r.Depth*r.Splits*r.Parts)
}

func (r Ragged) String() string {
	text := fmt.Sprintf("%dx%d tiles, k split %d ways", r.Sides()[0], r.Sides()[1], r.Splits*r.Parts)
	if r.Parts > 1 {
		text += " in scratch"
	}
	if r.Swapped && r.Rows == r.Cols {
		text += ", swapped"
	}
	return text
}

// Scratch is how many bytes of workspace Launch needs.
func (r Ragged) Scratch(p *backend.Problem) int64 {
	if r.Parts == 1 {
		return 0
	}
	return r.Parts * PartBytes(p)
}

// Launch queues the product. Alpha is not 0, and each element is aligned to its size.
func (r Ragged) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	multiply := func(to output) {
		g, share := driver.Begin[raggedGemm](q), r.Stages(p)*r.Depth
		*g = raggedGemm{operandOf(p, args, backend.RoleA), operandOf(p, args, backend.RoleB), p.K(), r.Splits, share, flag(r.Parts > 1) * r.Splits * share, to}
		if r.Swapped {
			g.a, g.b = g.b, g.a
		}
		q.Launch(&r.kernel, r.Grid(p))
	}
	if o := outputOf(p, args, r.Swapped); r.Parts > 1 {
		inParts(q, o, r.Parts, p, args, multiply)
	} else {
		multiply(o)
	}
}
