package ukernel

import (
	"math"

	"github.com/blaslt/blaslt/backend"
)

// Lanes is the multiple to which the columns and vectors in scratch memory are padded.
const Lanes = 16

// Epilogue has the stages of the epilogue that an instruction set may replace. They work on scratch memory.
type Epilogue struct {
	Affine     func(*EpilogueArgs) // x = y·scale + shift
	Accumulate func(*EpilogueArgs) // x += y·scale
	ReLU       func(*EpilogueArgs) // x = max(x, 0)
	GELU       func(*EpilogueArgs) // x = gelu(x)
	DGELU      func(*EpilogueArgs) // x *= gelu′(y)
	Amax       func(*EpilogueArgs) // Largest = the bits of max |x| as an f32; the padding is zero
	BlockAmax  func(*EpilogueArgs) // y[i/Lanes, j] = the bits of max |x| over those Lanes rows, as f32; the padding is zero

	// These apply block scales to f32. The scales are a block at Scale whose columns are YLD apart.
	ScaleDown   func(*EpilogueArgs) // x[i, j] *= scales[j, i/Lanes]
	ScaleAcross func(*EpilogueArgs) // x[i, j] *= scales[i, j/Lanes]; Rows is exact, and may be rounded up
}

// EpilogueArgs is the argument of a stage: column-major blocks, and vectors with a value for each row.
type EpilogueArgs struct {
	X, Y         backend.Addr
	Scale, Shift backend.Addr
	Rows, Cols   int // neither is 0, and Rows is a multiple of Lanes
	XLD, YLD     int // in bytes
	Largest      uint32
}

// AxpbyArgs is the argument of Table.Axpby: D = alpha·sums + beta·C, with the bits that the stages would give. It
// touches nothing outside C and D. Distances are in bytes.
type AxpbyArgs struct {
	Sums, C, D       backend.Addr
	Alpha, Beta      backend.Addr // f32 for f32, and else f64
	Rows, Cols       int          // neither is 0
	SumsLD, CLD, DLD int
}

// GELU is x·σ(2u) with u = √(2/π)·(x + 0.044715x³). That equals the tanh form, and does not cancel
// where x is negative.
const (
	GELULinear = 2 * math.Sqrt2 / math.SqrtPi
	GELUCubic  = GELULinear * 0.044715
)

// MagnitudeBits orders magnitudes as integers, with a NaN above them all.
func MagnitudeBits(x float32) uint32 { return math.Float32bits(x) &^ (1 << 31) }
