package cpu

import (
	"math"
	"math/bits"
	"time"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A grid is the pieces that the threads make of one product. Each piece is one or more tasks.
type grid struct {
	down, across int
	depth        int // if not 0, so much of the depth at a time has a grid of its own; see splitk.go
}

// chooseGrid weighs the multiplying and packing of the thread that would have the most to do.
func (p *plan) chooseGrid() grid {
	best := grid{down: 1, across: 1}
	if p.Threads == 1 || p.n == 0 {
		return best
	}
	mostAcross := backend.CeilDiv(p.n, p.kernel.NStep())
	if p.swapped || p.Epilogue.SumsD() || p.bAsPanel() {
		mostAcross = 1
	}
	least := math.Inf(1)
	for i, depth := range [...]int{0, ukernel.KChunk, p.partialsTaskK()} {
		if i > 0 && !p.maySplitK(depth) {
			continue
		}
		for across := 1; across <= min(mostAcross, p.Threads); across++ {
			for down := 1; down <= min(backend.CeilDiv(p.m, p.rowStep), p.Threads/across); down++ {
				g := grid{down, across, depth}
				if cost := p.gridCost(g); cost < least {
					best, least = g, cost
				}
			}
		}
	}
	return best
}

// gridCost is in nanoseconds.
func (p *plan) gridCost(g grid) float64 {
	const (
		packing    = 0.2 // an element of an operand
		keeping    = 0.5 // one of a part's sums
		seeking    = 50  // the start of a column in the axpy form, when A is too large to be near
		starting   = 200 // a piece
		contending = 60  // for the cache lines at the ends of a piece's column of D

		// A GEMM that keeps its partial sums must win clearly, since narrow operands cost less to pack than is charged here.
		margin   = 1.15
		reducing = 8000 // the second job, which reads those sums from other cores
	)
	rows := backend.RoundUp(backend.CeilDiv(p.m, g.down), p.rowStep)
	cols := backend.RoundUp(backend.CeilDiv(p.n, g.across), p.kernel.NStep())
	pieces := int(p.Batch) * backend.CeilDiv(p.m, rows) * backend.CeilDiv(p.n, cols)
	if p.gemv != nil { // which spends nothing on the padding of a tile
		rows, cols = min(rows, p.m), min(cols, p.n)
	}
	area, depth, rowWeight := float64(rows)*float64(cols), p.k, 1.1
	if p.k <= 1024 {
		rowWeight = 0.85 // threads that split the columns of D share fewer of its cache lines
	}
	cost := float64(starting)
	if g.depth != 0 {
		pieces, depth = pieces*p.kTasksOf(g.depth), g.depth
		cost += keeping * area * float64(p.partsIn(depth, depth))
	}
	if p.isAxpy() && p.aExceeds(8*ukernel.L2) {
		cost += seeking * float64(depth)
	}
	if g.down > 1 && g.depth == 0 && p.d.down == 1 && p.d.format.Bytes(p.d.across)%ukernel.CacheLine != 0 && !p.swapped {
		cost += contending * float64(cols)
	}
	cost += float64(depth) * (area/float64(p.kernel.Speed) + packing*(rowWeight*float64(rows)+float64(cols)))
	cost *= float64(backend.CeilDiv(pieces, p.Threads))
	if p.gemv == nil && g.depth != 0 && g.depth < ukernel.KChunk {
		cost = margin*cost + reducing
	}
	return cost
}

// share cuts a grid's pieces into tasks. Threads take neighbouring tasks, so each packs the columns of its own
// share once, and the rows once for each column of tasks.
func (p *plan) share(g grid, maxRows, maxCols int) {
	k := p.kernel
	maxCols = min(max(residentBytes/(p.packedColumnBytes()*max(p.kBlocks(), 1))-k.NR, 256), maxCols)
	p.nc = evenly(p.n, min(maxCols, backend.CeilDiv(max(p.n, 1), g.across)), max(k.NStep(), p.parts))

	down, colTasks := g.down*g.across, max(backend.CeilDiv(p.n, p.nc), 1)
	switch {
	case p.Epilogue.SumsD():
	case colTasks >= 8*down:
		down = 1
	default:
		down /= gcd(down, colTasks)
	}
	if rows := p.m / g.down; p.halves(rows) {
		maxRows = min(maxRows, backend.RoundUp(rows/2, p.rowStep))
	}
	p.cutRows(max(maxRows/p.rowStep, 1), down)
}

// halves reports whether a piece of so many rows should be two tasks at least, so that the others can take over
// from a thread that shares its core. That is cheap if the piece is long, and its columns stay in the cache.
func (p *plan) halves(rows int) bool {
	return p.Threads > 2 && p.Batch == 1 && !p.skinny && rows >= 128 &&
		p.Time/time.Duration(p.Threads) >= 40*time.Microsecond && p.kernel.Packed.Bytes(p.nc*p.taskK) <= ukernel.L2/2
}

// cutRows makes tasks of at most so many row steps, and a multiple of down of them if there are the rows.
func (p *plan) cutRows(most, down int) {
	p.rowSteps = backend.CeilDiv(p.m, p.rowStep)
	p.rowTasks = min(backend.RoundUp(backend.CeilDiv(p.rowSteps, most), down), p.rowSteps)
	p.mc = backend.CeilDiv(max(p.rowSteps, 1), max(p.rowTasks, 1)) * p.rowStep
}

// rowsOf spreads the taller tasks evenly among the shorter, and so among the threads.
func (p *plan) rowsOf(rowTask int) span {
	if p.rowTasks == 1 {
		return span{0, p.m}
	}
	start := func(task int) int {
		high, low := bits.Mul64(uint64(task), uint64(p.rowSteps))
		steps, _ := bits.Div64(high, low, uint64(p.rowTasks))
		return min(int(steps)*p.rowStep, p.m)
	}
	first := start(rowTask)
	return span{first, start(rowTask+1) - first}
}

// A tile is what one task multiplies.
type tile struct {
	batch, rowTask    int
	rows, cols, depth span
}

// tile numbers a batch's tiles down each column of them in turn, and then along the depth.
func (p *plan) tile(batch, task int) tile {
	if task < p.rowTasks {
		return p.tileAt(batch, task, 0, 0)
	}
	col := task / p.rowTasks
	return p.tileAt(batch, task%p.rowTasks, col%p.colTasks*p.nc, col/p.colTasks*p.taskK)
}

func (p *plan) tileAfter(batch, task int) tile {
	if task+1 == p.tiles {
		return p.tile(batch+1, 0)
	}
	return p.tile(batch, task+1)
}

func (p *plan) tileAt(batch, rowTask, j, d int) tile {
	return tile{batch, rowTask, p.rowsOf(rowTask), span{j, min(p.nc, p.n-j)}, span{d, min(p.taskK, taskedTerms(p.k, p.taskK)-d)}}
}
