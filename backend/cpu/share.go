package cpu

import (
	"math"
	"math/bits"
	"time"

	"github.com/blaslt/blaslt/backend"
)

// A grid is the pieces that the threads make of one product. Each piece is one or more tasks.
type grid struct {
	down, across int
	depth        int // if not 0, so much of the depth at a time has a grid of its own; see chains.go
}

// chooseGrid weighs the multiplying and packing of the thread that would have the most to do.
func (p *plan) chooseGrid() grid {
	best := grid{down: 1, across: 1}
	if p.threads == 1 || p.cols == 0 {
		return best
	}
	mostAcross := backend.CeilDiv(p.cols, p.kernel.colStep())
	if p.swapped || p.Epilogue.SumsD() || p.rightAsPanel() {
		mostAcross = 1
	}
	least := math.Inf(1)
	for i, depth := range [...]int{0, floatChainDepth, p.stretch} {
		if i > 0 && !p.mayShareDepth(depth) {
			continue
		}
		for across := 1; across <= min(mostAcross, p.threads); across++ {
			for down := 1; down <= min(backend.CeilDiv(p.rows, p.rowStep), p.threads/across); down++ {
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
		seeking    = 50  // the start of a column in a sweep, when A is too large to be near
		starting   = 200 // a piece
		contending = 60  // for the cache lines at the ends of a piece's column of D
	)
	rows := backend.RoundUp(backend.CeilDiv(p.rows, g.down), p.rowStep)
	cols := backend.RoundUp(backend.CeilDiv(p.cols, g.across), p.kernel.colStep())
	pieces := int(p.Batch) * backend.CeilDiv(p.rows, rows) * backend.CeilDiv(p.cols, cols)
	area, depth, rowWeight := float64(rows)*float64(cols), p.depth, 1.1
	if p.depth <= 1024 {
		rowWeight = 0.85 // threads that split the columns of D share fewer of its cache lines
	}
	cost := float64(starting)
	if g.depth != 0 {
		pieces, depth = pieces*backend.CeilDiv(p.depth, g.depth), g.depth
		cost += keeping * area * float64(partsPerTask(depth))
	}
	if p.sweeps() && p.left.format.bytes(p.rows) > 8*level2/max(p.depth, 1) {
		cost += seeking * float64(depth)
	}
	if g.down > 1 && g.depth == 0 && p.d.down == 1 && p.d.format.bytes(p.d.across)%cacheLine != 0 && !p.swapped {
		cost += contending * float64(cols)
	}
	cost += float64(depth) * (area/float64(p.kernel.speed) + packing*(rowWeight*float64(rows)+float64(cols)))
	return cost * float64(backend.CeilDiv(pieces, p.threads))
}

// share cuts a grid's pieces into tasks. Threads take neighbouring tasks, so each packs the columns of its own
// share once, and the rows once for each column of tasks.
func (p *plan) share(g grid, maxRows, maxCols int) {
	k := p.kernel
	maxCols = min(max(residentBytes/(p.parts*p.packedColumnBytes()*max(p.depthBlocks(), 1))-k.cols, 256), maxCols)
	p.blockCols = evenly(p.cols, min(maxCols, backend.CeilDiv(max(p.cols, 1), g.across)), k.colStep())

	down, colTasks := g.down*g.across, max(backend.CeilDiv(p.cols, p.blockCols), 1)
	switch {
	case p.Epilogue.SumsD():
	case colTasks >= 8*down:
		down = 1
	default:
		down /= gcd(down, colTasks)
	}
	if rows := p.rows / g.down; p.halves(rows) {
		maxRows = min(maxRows, backend.RoundUp(rows/2, p.rowStep))
	}
	p.cutRows(max(maxRows/p.rowStep, 1), down)
}

// halves reports whether a piece of so many rows should be two tasks at least, so that the others can take over
// from a thread that shares its core. That is cheap if the piece is long, and its columns stay in the cache.
func (p *plan) halves(rows int) bool {
	return p.threads > 2 && p.Batch == 1 && !p.skinny && rows >= 128 &&
		p.time/time.Duration(p.threads) >= 40*time.Microsecond && p.kernel.packed.bytes(p.blockCols*p.taskDepth) <= level2/2
}

// cutRows makes tasks of at most so many row steps, and a multiple of down of them if there are the rows.
func (p *plan) cutRows(most, down int) {
	p.rowSteps = backend.CeilDiv(p.rows, p.rowStep)
	p.rowTasks = min(backend.RoundUp(backend.CeilDiv(p.rowSteps, most), down), p.rowSteps)
	p.blockRows = backend.CeilDiv(max(p.rowSteps, 1), max(p.rowTasks, 1)) * p.rowStep
}

// rowsOf spreads the taller tasks evenly among the shorter, and so among the threads.
func (p *plan) rowsOf(rowTask int) span {
	if p.rowTasks == 1 {
		return span{0, p.rows}
	}
	start := func(task int) int {
		high, low := bits.Mul64(uint64(task), uint64(p.rowSteps))
		steps, _ := bits.Div64(high, low, uint64(p.rowTasks))
		return min(int(steps)*p.rowStep, p.rows)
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
	return p.tileAt(batch, task%p.rowTasks, col%p.colTasks*p.blockCols, col/p.colTasks*p.taskDepth)
}

func (p *plan) tileAfter(batch, task int) tile {
	if task+1 == p.tiles {
		return p.tile(batch+1, 0)
	}
	return p.tile(batch, task+1)
}

func (p *plan) tileAt(batch, rowTask, j, d int) tile {
	return tile{batch, rowTask, p.rowsOf(rowTask), span{j, min(p.blockCols, p.cols-j)}, span{d, min(p.taskDepth, p.depth-d)}}
}
