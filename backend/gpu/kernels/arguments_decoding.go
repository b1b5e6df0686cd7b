package kernels

// The weights are a and the few columns b, so a swapped product has its B in a. A block asks the L2 for so many
// bytes of each run of its weights before it waits for the stream's last kernel.
type decodingGemm struct {
	a, b                                     operand
	aScales, bScales                         scaleView
	depth, splits, depthPerSplit, prefetched int64
	knob                                     int64
	output                                   output
}
