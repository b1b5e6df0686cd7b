package kernels

import (
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

const (
	// A tile of the wgmma GEMM has this many columns.
	wgmmaCols = 128
	// Its rows come in chunks of this many.
	chunkRows = 32
	// A stage has runs of this many bytes.
	runBytes = 128
	// A factor that is not depth-major lies in blocks of this many runs.
	blockRuns = 64
	// The ring has up to this many stages.
	mostSlots = 16
	// The barriers and the jobs take this many bytes at the end of shared memory.
	controlBytes = 2048
)

// What the epilogue does beyond the bits of the ABI's epilogue. D is wide if it has 32 bits. A term has another type if it has
// neither those nor the kernel's own 16.
const (
	readsC     = 1 << 8
	rowScales  = 1 << 9
	rowAlphas  = 1 << 10
	colScales  = 1 << 11
	colBias    = 1 << 12
	scalesD    = 1 << 13
	takesAmax  = 1 << 14
	wideD      = 1 << 15
	otherTypes = 1 << 16
	zeroAlpha  = 1 << 17
)

// The arrays of a call. The first are in the order of the roles.
const (
	arrayA = iota
	arrayB
	arrayC
	arrayD
	arrayBias
	arrayAux
	arrayAlpha
	arrayBeta
	arrayScaleA
	arrayScaleB
	arrayScaleC
	arrayScaleD
	arrayScaleAux
	arrayCount
)

// An integer for each group.
type integers struct {
	data backend.Addr
	wide int64
}

// A batch of matrices, vectors or scalars. The steps count bytes, but in a group each pitch is an ld times the pitch here.
// From alpha on, one that is no scalar on the device has the value.
type array struct {
	data                              backend.Addr
	indirect, stride, pitch, isScalar int64
	value                             float64
	lds                               integers
}

// How a factor gets into a stage, how many runs it has there and where, and the mode of its block scales.
type stagePanel struct{ mapped, depthMajor, runs, at, overhangsAt, blockScales int64 }

// Where C, D or aux passes through shared memory, with so much room for each of the tile's columns.
type staging struct {
	at, room, bits int64
	part           int64 `cpp:"type"`
}

// The rows and columns are those of D or, if that is in row order, of its transpose. The size must be a multiple of the maps' alignment.
type wgmmaGemm struct {
	aMap, bMap driver.TensorMap
	a, b       stagePanel
	// The form picks the instruction.
	form, tileRows, slots, stageBytes int64
	rows, cols, depth, tiles          int64
	order                             tileOrder
	// With groups, these are the rows of D, A and C, the columns of D, B and C, and the depths of A and B.
	groups int64
	sizes  [8]integers
	arrays [13]array
	// The epilogue takes a round of chunks at a time, and keeps the terms of its rows and columns, and its warps' sums of rows, in shared memory.
	// A second room lies just before the first.
	steps, roundChunks, rooms, roomBytes, biasType, sharesRoom int64
	biasesAt, factorsAt, colsAt, sumsAt                        int64
	c, d, aux                                                  staging
	amaxD, amaxAux                                             backend.Addr
	// Each column of tiles has a part of the bias gradient.
	parts      backend.Addr
	partStride int64
	_          [2]int64
}
