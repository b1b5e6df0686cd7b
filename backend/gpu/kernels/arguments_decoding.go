package kernels

const (
	// A row of a tile of the epilogue, the transform or the pack has this many bytes of sums.
	passTileBytes = 512
	// A block of the pack has this many rows of depth.
	packBlockRows = 512
)

// The weights are a and the few columns b, so a swapped product has its B in a. A block asks the L2 for so many
// bytes of each run of its weights before it waits for the stream's last kernel.
type decodingGemm struct {
	a, b                                     operand
	aScales, bScales                         scaleView
	depth, splits, depthPerSplit, prefetched int64
	output                                   output
}

// A block has so many rows of weights, and so many columns.
type chainedGemm struct {
	gemm       decodingGemm
	rows, cols int64
}
