package kernels

import "github.com/blaslt/blaslt/backend"

// The arguments of the shallow and the deep GEMM. They cross to the kernels as those of arguments.go do.

const (
	shallowThreads = 128
	// The deep GEMM's ring has this many stages.
	deepStages = 3
	// A block that adds up parts has this many of D's elements.
	combinedPerBlock = 16
)

// How a thread adds its products. To sum each four from zero is nearly, linear, indirect as accurate as to add in pairs. The other two ways
// are the portable GEMM's, which pads the depth with zeros, and so may change a zero's sign.
const (
	inFours = iota
	inOrder
	inOrderThenZero
)

// The epilogues that have an alpha from the host, and no C or activation.
const (
	notLinear = iota
	unscaled
	scaled
	biasOfRows
	biasOfCols
)

// A count that follows from how many matrices, rows and columns a box has.
type extent struct{ base, perMatrix, perRow, perCol int64 }

// A step in global and in shared memory.
type steps struct{ global, shared int64 }

// A block's part of a batch of matrices, and its copy in shared memory, which starts at an offset. Each element there has the last
// four bits of its global address, so that pieces of 16 bytes can be copied as they are. A factor's rows are rows of depth.
type box struct {
	// The span is how many bytes the batch takes from its address on or, behind pointers, each matrix.
	span                         int64
	global                       term
	offset, down, across, stride int64
	// Many blocks read a common box, and would queue at its few lines of the L2 cache but for the L1.
	common int64
	// The runs are rows, or else columns. If they are aligned, each starts at a multiple of 16 bytes.
	byRows, aligned int64
	// It is copied as lines of some runs, each of a length in bytes. With no lines in a pass, it is one run.
	lines, length   extent
	line, run, pass steps
	// A pass of the threads takes so many lines, whose steps keep the last four bits, and so many of each one's pieces.
	linesPerPass, piecesPerLine int64
	piecesPerPass, piecesPerRun divisor
}

// A block takes so many matrices, or one's tile of rows by cols. Its tasks are the main loop's tiles, so many down and across
// in each matrix. 2^lane_bits lanes share the depth of a task of multiply-adds.
type shallowGemm struct {
	a, b, d                       box
	depth, batch                  int64
	matrices, rows, cols          int64
	blocksDown, blocksAcross      divisor
	tasksDown, tasksAcross        divisor
	laneBits, order, inStrips     int64
	indirect, prefetchers, linear int64
	output                        output
}

// A tile is 2^down_bits by 2^across_bits of the main loop's tasks, and 2^layer_bits warps take turns at the steps of each. The
// depth is in parts, which a cluster's blocks share. Either each part of a tile has its own cluster, and is a matrix of the
// output, or one cluster takes them in turn, and keeps their totals at an offset in shared memory.
type deepGemm struct {
	a, b                                   box
	depth, stageDepth, stageBytes          int64
	downBits, acrossBits, layerBits        int64
	turns, splits, depthPerSplit, totalsAt int64
	blocksDown, blocksAcross, clusters     divisor
	early, linear, indirect                int64
	output                                 output
}

// The sums over each part of the depth are a dense matrix in column order.
type deepParts struct {
	sums          backend.Addr
	parts, linear int64
	output        output
}
