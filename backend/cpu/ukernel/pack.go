package ukernel

import "github.com/blaslt/blaslt/backend"

// A PackOp is the way in which a pack kernel rearranges the runs of elements that it converts.
type PackOp int

const (
	// Straight keeps each run a run.
	Straight PackOp = iota
	// Transposed makes word w of run r into word r of run w.
	Transposed
	// Interleaved makes one run of words out of each to.Group() runs, with an element of each in a word.
	Interleaved
	// Scaled is Transposed, times the block scales, where that is exact. It has one layer, and a multiple of Lanes in a run.
	Scaled
	// Reals and Imaginaries are Straight, and take only the first or the second of each pair of elements. Length counts pairs.
	Reals
	Imaginaries
	// PackOps counts them.
	PackOps
)

// StagingBytes is the size of the buffers for what no single pack kernel can do, and for decoded block scales.
const StagingBytes = 32 << 10

// A Pack kernel converts runs of elements, rounding as backend.Encode does. It touches no byte outside
// the runs and assumes no alignment. Runs of FP4 start on a byte.
type Pack struct {
	Run                 func(*PackArgs)
	MinLength, MinCount int  // the smallest block that it takes
	FindsMinExp         bool // it sets PackArgs.MinExp
	Pads                bool // it takes a last word that is only part full, and fills that with zeros
	Next                *Pack
}

// PackArgs is the argument of a pack kernel: layers of Count runs of Length elements. Length and Count
// describe the source, and fill whole words of a transposed or interleaved result unless the kernel Pads. Distances are in bytes.
// The kernel may change its argument.
type PackArgs struct {
	From, To              backend.Addr
	Length, Count, Layers int
	FromRun, ToRun        int
	FromLayer, ToLayer    int
	Scales                backend.Addr // f32, with a row for each run and a column for every Lanes of its length
	ScalesLD              int
	PartialK              int   // for Kernel.PermuteA and PackB: what Args.PartialK will be
	Ahead                 int   // from what is being read to what is worth prefetching
	MinExp                uint8 // what Kernel.MinExponent would find in the result
}
