package cpu

import (
	"cmp"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/pool"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// blocking is how a plan cuts its product. Rows and columns are the kernel's, so a swapped plan's
// rows are columns of D.
type blocking struct {
	pool.Effort
	m, n, k int

	rowStep, rowSteps   int // tasks start at multiples of the first, of which there are the second
	mc, nc              int // of the largest task
	taskK               int // all of it, one k chunk or one KC block
	kChunk              int // a power of two
	partialKC           int // see ukernel/order.go
	kc                  int // packed at a time
	stripCols, packCols int // given to the epilogue, and packed, at a time

	rowTasks, colTasks, kTasks int
	tiles, tasks               int // of one batch

	skinny      bool
	gemv        *ukernel.GEMV // if not nil, reads A where it lies
	gemvMajor   int
	farA        bool // see ukernel.Args
	sharesA     bool // see shareda.go
	prefetchesD bool
}

const (
	residentBytes = 24 << 20 // the most that a worker keeps of B
	maxNC         = 1024
	minStripCols  = 24
	// A product much shallower than shallowK is bound by writing D, which goes faster in long runs.
	shallowK, shallowMC = 256, 1024
	// sumRowsPerTask is how many sums over depth make a task.
	sumRowsPerTask = 64
)

func (p *plan) cut() {
	p.m, p.n, p.k = int(p.M()), int(p.N()), int(p.K())
	if p.kernel != nil {
		p.n, p.k = p.parts*p.n, p.parts*p.k // see complex.go
	}
	p.taskK, p.kTasks = p.k, 1
	threads := p.Threads
	if p.estimate(threads, 100); p.planSmall() {
		p.estimate(threads, 2)
		return
	}
	if p.kernel == nil {
		p.rowStep, p.nc, p.stripCols = min(256, padRows(max(p.m, 1))), 256, 32
		p.cutRows(1, 1)
	} else {
		p.cutProduct()
	}
	p.colTasks = backend.CeilDiv(p.n, p.nc)
	if p.Epilogue.SumsD() {
		p.colTasks = 1 // which goes along its rows, to sum them in order
	}
	p.tiles = p.rowTasks * p.colTasks * p.kTasks
	p.tasks = p.tiles
	if p.sumsOverK() {
		p.tasks += backend.CeilDiv(int(p.Bias.Rows), sumRowsPerTask)
	}
}

// estimate guesses the time on one thread, and gives up the threads that it would not repay.
// Each product takes so many nanoseconds to set up.
func (p *plan) estimate(threads int, setUp float64) {
	m, n, k := float64(p.m), float64(p.n), float64(p.k)
	each := setUp + m*n*3/8
	if p.kernel != nil {
		each = setUp + (m*n+m*k+k*n)/8 + m*n*k/float64(p.kernel.Speed)
	}
	p.Effort = pool.EffortOf(each*float64(p.Batch), threads)
	p.Sticky = p.k <= shallowK/4
}

func (p *plan) cutProduct() {
	k := p.kernel
	p.partialKC = p.choosePartialKC()
	p.orient()
	unitOfD := int(max(8, p.OutScale.Depth(), min(p.C.Scale.Depth(), ukernel.Lanes))) // rows in a mask's byte, or in a block of scales
	p.rowStep = lcm(k.MR, unitOfD)
	depth, rows := p.cacheBlock()
	if p.skinny {
		depth, rows = p.skinnyBlock()
		p.farA = p.aExceeds(12 * ukernel.L2)
	}
	g := p.chooseGrid()
	if p.kChunk = ukernel.KChunk; g.depth != 0 {
		p.taskK, p.kTasks = g.depth, p.kTasksOf(g.depth)
	} else if k.Sum == ukernel.I32 {
		p.kChunk = 1 << 31
	}
	p.kc = evenly(min(p.k, p.kChunk), depth, max(32, k.KR))
	if depth < 32 || p.gemv != nil || p.partialKC != 0 {
		p.kc = depth
	}
	p.share(g, rows, p.planSharedA(rows, cmp.Or(k.NC, maxNC)))
	cols := minStripCols
	if !p.swapped && !p.skinny { // small strips would cost more to set up than to pack and store
		cols = min(max(ukernel.L1/2/k.Sum.Bytes(max(p.mc, p.kc)), cols), 4*cols)
	}
	p.stripCols = backend.RoundUp(cols, k.NR)
	if p.packCols = p.stripCols; p.b.down == 1 {
		p.packCols *= backend.CeilDiv(4*minStripCols, cols) // to read runs of several cache lines
	}
	p.choosePacking()
	p.prefetchesD = p.repaysPrefetchingD()
}

// kBlock is the KC block from start on, which is empty at the end. It stays inside one
// k chunk, and leaves what a GEMV kernel cannot take to a block of its own.
func (p *plan) kBlock(start int) span {
	size := min(p.kc, p.k-start, p.kChunk-start&(p.kChunk-1))
	if p.gemv != nil && size > p.gemvKR() {
		size &^= p.gemvKR() - 1
	}
	return span{start, size}
}

// blocksBefore counts the blocks that start short of this depth, apart from what a GEMV kernel leaves over.
func (p *plan) blocksBefore(depth int) int {
	return depth/p.kChunk*backend.CeilDiv(p.kChunk, p.kc) + backend.CeilDiv(depth%p.kChunk, p.kc)
}

// nthKBlock is the block that has n before it, in a plan without a GEMV kernel.
func (p *plan) nthKBlock(n int) span {
	perChunk := backend.CeilDiv(p.kChunk, p.kc)
	return p.kBlock(n/perChunk*p.kChunk + n%perChunk*p.kc)
}

// kBlocks is at least the number of KC blocks in a task.
func (p *plan) kBlocks() int {
	blocks := p.blocksBefore(p.taskK)
	if p.gemv != nil {
		blocks++
	}
	return blocks
}

// cacheBlock sizes KC and MC: a KC×NR panel of B fills half of the
// first-level cache, and an MC×KC block of A three quarters of the second. Partial accumulators wait longer for a miss, and get half.
func (p *plan) cacheBlock() (depth, rows int) {
	k := p.kernel
	depth = cmp.Or(p.partialKC, k.KC)
	if depth == 0 {
		depth = min(max(ukernel.L1/2/k.Packed.Bytes(k.NR), 512), 1024) &^ 63
	}
	switch {
	case k.MC != 0:
		rows = min(k.MC*max(shallowK/max(p.k, 1), 1), shallowMC)
	case p.partialKC != 0:
		rows = min(ukernel.L2/2/k.Packed.Bytes(ukernel.MaxPartialKC), 512)
	default:
		rows = min(ukernel.L2*3/4/k.Packed.Bytes(min(depth, max(p.k, 64))), 512)
	}
	return depth, rows
}

// isPlain reports whether the operand has steps, and needs nothing but converting while it is packed.
func (f *operand) isPlain() bool { return f.tiles == nil && !f.complex && f.scales.Mode.Depth() == 0 }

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

func lcm(a, b int) int { return a / gcd(a, b) * b }

// choosePartialKC is the length of every KC block but the last, if they are summed in partial accumulators, and else 0.
func (p *plan) choosePartialKC() int {
	if !p.kernel.Partials || p.k <= ukernel.MaxInOrderK {
		return 0
	}
	return evenly(min(p.k, ukernel.KChunk), ukernel.MaxPartialKC, ukernel.PartialUnit)
}

// partialWords is how many of the first words of a block are summed in partial accumulators.
func (p *plan) partialWords(depth span) int {
	if p.partialKC == 0 {
		return 0
	}
	return depth.size &^ (ukernel.PartialUnit - 1) / p.kernel.Packed.Group()
}

func (p *plan) sumsOverK() bool {
	return p.Epilogue == abi.EpilogueBGradA || p.Epilogue == abi.EpilogueBGradB
}

// allTasks counts those of the whole batch.
func (p *plan) allTasks() int { return backend.CeilDiv(int(p.Batch), max(p.smallBatch, 1)) * p.tasks }
