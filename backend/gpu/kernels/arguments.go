package kernels

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// Everything in this file crosses to the kernels, through src/arguments.cuh. Every field has a multiple of 8 bytes,
// so neither language pads. A tag gives a field another name there.

//go:generate go run ./generate

const (
	// A band of tiles has this many columns.
	tileBand = 16
	// A stage of the split GEMM has this many words of depth. A complex element counts as two.
	stageDepth = 32
	// A block of the reduction has this many of D's elements.
	reducedPerBlock = 32
	// A stage of the portable GEMM has this many bytes of each factor.
	portablePanelBytes = 16384
)

// A Range is part of a dimension.
type Range struct{ First, Count int64 }

// A Window is a part of D.
type Window struct{ Batches, Rows, Cols Range }

// A batch of scale tensors.
type scaleView struct {
	data                   backend.Addr
	mode, stride, indirect int64
}

// A batch of matrices of any kind. Sizes are as stored.
type view struct {
	data                                    backend.Addr
	rows, cols, ld, stride, plane           int64
	part                                    int64 `cpp:"type"`
	isComplex                               int64 `cpp:"complex"`
	order, transposed, conjugated, indirect int64
	rowsArray, colsArray, ldArray           backend.Addr
	wideSizes, wideLD                       int64
	scales                                  scaleView
}

// Alpha or beta: a value from the host, or else where to find it.
type coefficient struct {
	re, im                     float64
	data                       backend.Addr
	indirect, stride, isVector int64
}

// A whole call, as the general epilogue sees it.
type call struct {
	// The data of c is 0 when C does not count.
	a, b, c, d, bias, aux                                         view
	alpha, beta                                                   coefficient
	outScales                                                     scaleView
	amaxD, amaxAux                                                backend.Addr
	isTransform, epilogue, fill, scaleType, complexScale, sumType int64
	// The part of D to write, and its sums in column order. With none, the product is 0.
	window                         Window
	sums                           backend.Addr
	sumsLD, sumsStride, colsPerJob int64
}

type pack struct {
	from          view
	isA           int64
	batches, rows Range
	depth         int64
	to            backend.Addr
	part          int64 `cpp:"type"`
	ld, stride    int64
}

// The kinds of copy.
const (
	realign = iota
	transpose
	widen
)

// A batch of runs of bytes.
type side struct {
	data                            backend.Addr
	indirect, stride, offset, pitch int64
}

// The source has runs of length bytes. What the target has beyond them is filled with zeros.
type copyJob struct {
	from, to                                   side
	length, runs, toLength, toRuns             int64
	kind, piecesPerRun, blocksPerBatch, blocks int64
	// For transposing.
	elementBytes int64
	// For widening.
	part            int64 `cpp:"type"`
	firstRun, depth int64
	scales          scaleView
}

type copyJobs struct{ jobs [4]copyJob }

// The inverse is the largest u64, divided by the value.
type divisor struct {
	value   int64
	inverse uint64
}

// How a tile's index becomes its place. The last band may be narrower.
type tileOrder struct {
	perBatch, perBand, lastWidth divisor
	across                       int64
}

// The first whole_tiles of the tiles are dealt out whole. Each block takes a share of the others' stages. If there
// are splits, a tile is shared by the blocks of one cluster.
type schedule struct {
	order                                    tileOrder
	tiles, stages, wholeTiles, share, splits int64
}

// A batch of factors, as outer rows of depth, where the caller has it. The span of it all and the steps count bytes.
type operand struct {
	data                                                         backend.Addr
	indirect, span, outer, pitch, stride, depthMajor, conjugated int64
}

// C, D, the bias or aux. Its steps count bytes.
type term struct {
	data                           backend.Addr
	indirect, down, across, stride int64
}

// What a GEMM does with its sums. The terms have one type, and a complex element counts as two rows.
type output struct {
	c, d, bias, aux      term
	alpha, beta          coefficient
	part                 int64 `cpp:"type"`
	rows, cols, epilogue int64
}

// A swapped product has its A in b, and its B in a. If it is mapped, the TMA stores its tiles. The size must be a
// multiple of the map's alignment.
type splitGemm struct {
	d                                    driver.TensorMap
	a, b                                 operand
	depth, stagesPerRun, swapped, mapped int64
	schedule                             schedule
	output                               output
	_                                    [4]int64
}

// If the depth is in parts, they take the place of the batch.
type raggedGemm struct {
	a, b                                       operand
	depth, splits, depthPerSplit, depthPerPart int64
	output                                     output
}

// Each part's sums are dense, in column order. The stride counts bytes.
type reduction struct {
	sums          backend.Addr
	stride, parts int64
	output        output
}

// With swapped factors, the output is D's transpose.
type portableGemm struct {
	a, b                         operand
	aType, bType, depth, batches int64
	doubleBuffered               int64
	order                        tileOrder
	output                       output
}

// The call takes the output's place.
type generalGemm struct {
	gemm portableGemm
	call call
}
