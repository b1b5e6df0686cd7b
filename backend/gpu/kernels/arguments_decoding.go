package kernels

// A row of a tile of the epilogue or the pack has this many bytes of sums.
const passTileBytes = 512

// The weights are a and the few columns b, so a swapped product has its B in a. A block asks the L2 for so many
// bytes of each run of its weights before it waits for the stream's last kernel.
type decodingGemm struct {
	a, b                                     operand
	aScales, bScales                         scaleView
	depth, splits, depthPerSplit, prefetched int64
	output                                   output
}
