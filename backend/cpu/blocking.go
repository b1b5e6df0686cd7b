package cpu

import (
	"cmp"

	"github.com/klauspost/cpuid/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// blocking is how a plan cuts its product. Rows and columns are the kernel's, so a swapped plan's
// rows are columns of D.
type blocking struct {
	effort
	rows, cols, depth int

	rowStep, rowSteps    int // tasks start at multiples of the first, of which there are the second
	blockRows, blockCols int // of the largest task
	taskDepth            int // all of it, one chain or one stretch
	chainDepth           int // a power of two
	stretch              int // see order.go
	blockDepth           int // packed at a time
	stripCols, packCols  int // finished, and packed, at a time

	rowTasks, colTasks, depthTasks int
	tiles, tasks                   int // of one batch

	skinny    bool
	stream    *stream // if not nil, reads the left operand where it lies
	streamWay int
	shelved   bool // see shelf.go
}

const (
	residentBytes  = 24 << 20 // the most that a worker keeps of the right operand
	maxBlockCols   = 1024
	leastStripCols = 24
	// complexDepth is fixed because the real and the imaginary terms take turns in the chain.
	complexDepth = 128
	// sumRowsPerTask is how many sums over depth make a task.
	sumRowsPerTask = 64
)

// cacheBytes is the size of a core's cache, or a modest guess when cpuid has none.
func cacheBytes(reported, guess int) int {
	if reported <= 0 {
		return guess
	}
	return min(reported, 8*guess)
}

var level1, level2 = cacheBytes(cpuid.CPU.Cache.L1D, 32<<10), cacheBytes(cpuid.CPU.Cache.L2, 512<<10)

func (p *plan) cut() {
	p.rows, p.cols, p.depth = int(p.M()), int(p.N()), int(p.K())
	p.taskDepth, p.depthTasks = p.depth, 1
	p.estimate()
	if p.kernel == nil {
		p.rowStep, p.blockCols, p.stripCols = min(256, padRows(max(p.rows, 1))), 256, 32
		p.cutRows(1, 1)
	} else {
		p.cutProduct()
	}
	p.colTasks = backend.CeilDiv(p.cols, p.blockCols)
	if p.Epilogue.SumsD() {
		p.colTasks = 1 // which walks along its rows, to sum them in order
	}
	p.tiles = p.rowTasks * p.colTasks * p.depthTasks
	p.tasks = p.tiles
	if p.Epilogue == abi.EpilogueBGradA || p.Epilogue == abi.EpilogueBGradB {
		p.tasks += backend.CeilDiv(int(p.Bias.Rows), sumRowsPerTask)
	}
	p.planBunches()
}

// estimate guesses the time on one thread, and gives up the threads that it would not repay.
func (p *plan) estimate() {
	m, n, k := float64(p.rows), float64(p.cols), float64(p.depth)
	each := 100 + (m*n+m*k+k*n)/8
	if p.kernel != nil {
		each += m * n * k * float64(p.parts*p.parts) / float64(p.kernel.speed)
	}
	p.effort = effortOf(each*float64(p.Batch), p.threads)
}

func (p *plan) cutProduct() {
	k := p.kernel
	p.orient()
	unitOfD := int(max(8, p.OutScale.Depth(), min(p.C.Scale.Depth(), rowUnit))) // rows in a mask's byte, or in a block of scales
	p.rowStep = leastMultiple(k.rows, unitOfD)
	p.stretch = p.stretchDepth()
	depth, rows := p.cacheBlock()
	if p.skinny {
		depth, rows = p.skinnyBlock()
	}
	g := p.chooseGrid()
	if p.chainDepth = floatChainDepth; g.depth != 0 {
		p.taskDepth, p.depthTasks = g.depth, backend.CeilDiv(p.depth, g.depth)
	} else if k.sum == i32 {
		p.chainDepth = 1 << 31
	}
	p.blockDepth = evenly(min(p.depth, p.chainDepth), depth, max(32, k.depthUnit))
	if depth < 32 || p.stream != nil || p.stretch != 0 {
		p.blockDepth = depth
	}
	if p.parts == 2 {
		p.blockDepth = complexDepth
	}
	p.share(g, rows, p.planShelf(rows, cmp.Or(k.blockCols, maxBlockCols)))
	cols := leastStripCols
	if !p.swapped && !p.skinny { // small strips would cost more to set up than to pack and finish
		cols = min(max(level1/2/k.sum.bytes(max(p.blockRows, p.blockDepth)), cols), 4*cols)
	}
	p.stripCols = backend.RoundUp(cols, k.cols)
	if p.packCols = p.stripCols; p.right.down == 1 {
		p.packCols *= backend.CeilDiv(4*leastStripCols, cols) // to read runs of several cache lines
	}
	p.choosePlaces()
}

// depthBlock is the block of depth from start on, which is empty at the end. It stays inside one
// chain, and leaves what a stream cannot take to a block of its own.
func (p *plan) depthBlock(start int) span {
	size := min(p.blockDepth, p.depth-start, p.chainDepth-start&(p.chainDepth-1))
	if p.stream != nil && size > p.streamUnit() {
		size &^= p.streamUnit() - 1
	}
	return span{start, size}
}

// blocksBefore counts the blocks that start short of this depth, apart from what a stream leaves over.
func (p *plan) blocksBefore(depth int) int {
	return depth/p.chainDepth*backend.CeilDiv(p.chainDepth, p.blockDepth) + backend.CeilDiv(depth%p.chainDepth, p.blockDepth)
}

// nthDepthBlock is the block that has n before it, in a plan without a stream.
func (p *plan) nthDepthBlock(n int) span {
	perChain := backend.CeilDiv(p.chainDepth, p.blockDepth)
	return p.depthBlock(n/perChain*p.chainDepth + n%perChain*p.blockDepth)
}

// depthBlocks is at least the number of blocks of depth in a task.
func (p *plan) depthBlocks() int {
	blocks := p.blocksBefore(p.taskDepth)
	if p.stream != nil {
		blocks++
	}
	return blocks
}

// cacheBlock sizes a block of the left operand: a panel of the right one that deep fills half of the
// first-level cache, and the block three quarters of the second. Strands wait longer for a miss, and get half.
func (p *plan) cacheBlock() (depth, rows int) {
	k := p.kernel
	depth = cmp.Or(p.stretch, k.blockDepth)
	if depth == 0 {
		depth = min(max(level1/2/k.packed.bytes(k.cols), 512), 1024) &^ 63
	}
	switch {
	case k.blockRows != 0:
		rows = k.blockRows
	case p.stretch != 0:
		rows = min(level2/2/k.packed.bytes(longestStretch), 512)
	default:
		rows = min(level2*3/4/k.packed.bytes(min(depth, max(p.depth, 64))), 512)
	}
	return depth, rows
}

// isPlain reports whether the factor is real, has steps, and has no scale to apply while packing.
func (f *factor) isPlain() bool {
	return f.tiles == nil && !f.matrix.Type.IsComplex() && f.scales.Mode.Depth() == 0
}

// evenly is the size, a multiple of step, that cuts total into the fewest pieces of about limit.
func evenly(total, limit, step int) int {
	total = max(total, 1)
	return backend.RoundUp(backend.CeilDiv(total, backend.CeilDiv(total, limit)), step)
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func leastMultiple(a, b int) int { return a / gcd(a, b) * b }
