package cpu

// The order of a floating-point sum follows from its depth alone, so that every path can keep it.
//
// A sum starts afresh every floatChainDepth terms, and these chains are added in order. A chain takes
// its terms in order too, unless the kernel is stranded and the product is real and deep. Then the chain
// is cut into stretches, and term i of a stretch goes to strand i mod 4. Each strand is summed from zero and
// added to the chain. The last terms, fewer than a strandUnit, follow in order.
//
// Strands let a product with few columns multiply A as it lies, with a strand in each lane of a vector.
// They cost a wide product four starts of its register tile for each stretch, which shallow ones are spared.
const (
	// floatChainDepth is the longest chain of rounded sums, whose error grows with its length.
	floatChainDepth = 4096

	strands        = 4
	strandUnit     = 32  // a stretch is a multiple of this
	longestStretch = 512 // the dot streams have room for this much in their frames
	shallowDepth   = 256 // the most that has no strands
)

// stretchDepth is the length of every stretch but the last, or 0 if there are none.
func (p *plan) stretchDepth() int {
	if !p.kernel.stranded || p.parts > 1 || p.depth <= shallowDepth {
		return 0
	}
	return evenly(min(p.depth, floatChainDepth), longestStretch, strandUnit)
}
