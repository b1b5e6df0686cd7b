package ukernel

import "github.com/blaslt/blaslt/backend"

// A Kernel is a GEMM microkernel, with the block sizes and GEMV kernels that go with it.
//
// Packed operands are made of words, each with Packed.Group() consecutive elements along k. Packed A is panels of
// [k in words][MR] words. Packed B is [n][k], unless a GEMV kernel has RowMajorSums.
type Kernel struct {
	Packed, Sum Format
	MR, NR      int // the register tile
	KR          int // packing pads k with zeros to a multiple of this many elements
	NUnit       int // if set, Run takes as long as for a multiple of this many columns
	KUnit       int // if set, its order sums so many terms apart, and no KC block may end among them
	// KC, MC and NC, if set, replace the block sizes that follow from the caches.
	KC, MC, NC int
	// Speed is a rough count of multiply-adds in a nanosecond, which decides when threads pay.
	Speed int

	// Run continues the sums that Args.From holds, in the order that order.go describes.
	Run func(*Args)
	// Small, if set, multiplies unpacked products in the same order, if they have no partial accumulators.
	Small func(*SmallArgs)
	// SmallGEMV comes with Small, and is for a K-major A whose rows are ALD apart, and one column of B with adjacent elements.
	SmallGEMV func(*SmallArgs)
	// Dots, if set, continues M dot products in the same order, for M a multiple of DotsM. Their vectors are AStep and BCol
	// apart, and their sums are adjacent. It prefetches as much as it reads, from NextB and from NextA, which it moves on.
	Dots func(*Args)
	// DotsBF16, if set, is Dots for bf16 and any M, from the start of a sum. It may write sums
	// up to the next multiple of Lanes.
	DotsBF16 func(*Args)
	// Release, if set, gives up what Run keeps in the thread from one call to the next.
	Release func()
	// Suits, if set, narrows the problems that the kernel is given. It may look at sizes only if the
	// next kernel gives the same bits. Block scales are applied in f32, before rounding to the packed format.
	Suits func(*backend.Problem) bool
	// MinExponent is set by a kernel whose instructions flush subnormals. It scans count runs of packed
	// elements, for Args.MinExpA and MinExpB.
	MinExponent func(at backend.Addr, bytes, count, ld int) uint8

	// PackB, if set, packs Count K-major columns of Length terms that have the packed format already. It pads them, and
	// sets MinExp.
	PackB func(*PackArgs)
	// PermuteA, if set, reorders Count panels along k, in place at To, for instructions that take the elements of a word in
	// another order than order.go asks for. It sets MinExp. PackB then does the same for B, so it must see every block.
	PermuteA func(*PackArgs)

	// Strided says that Run honours any AStep, APanel and BStep at any alignment, so that
	// operands which already have the packed format need no packing.
	Strided bool
	// AlignedB says that Run can read B unpacked, if its columns are whole cache lines apart.
	AlignedB bool
	// ScratchOnly says that Run needs its sums aligned, in columns that do not overlap, which D need not be.
	ScratchOnly bool
	// Masks says that Run honours Args.ExactM.
	Masks bool
	// RoundsToBF16 says that Run honours Args.Rounded.
	RoundsToBF16 bool
	// Partials says that Run honours Args.PartialK, and an AStep and BStep that skip words.
	Partials bool
	// Prefetch, if set, says how fast Run moves Args.FetchA and FetchB. Otherwise it follows only FetchA, and only straight on.
	Prefetch Rate

	// GEMVs are indexed by the way A lies and by its format. For sums in partial accumulators, PartialGEMVs
	// has the dot form that takes their place, and the short form.
	GEMVs, PartialGEMVs [4][Formats]*GEMV
}

// MinNarrowExponent is at most what Kernel.MinExponent could find in FP8 or FP4 without block scales.
const MinNarrowExponent = 127 - 16 - 1

// NStep is the least number of columns worth cutting off.
func (k *Kernel) NStep() int { return max(k.NUnit, 1) }

// Prefetches reports whether the kernel moves both prefetch cursors.
func (k *Kernel) Prefetches() bool { return k.Prefetch.Words != 0 }

// Writes reports whether Run can write so many rows of sums straight to a D of this format.
func (k *Kernel) Writes(d Format, rows int) bool {
	return (d == k.Sum && !k.ScratchOnly || d == BF16 && k.RoundsToBF16) && (k.Masks || rows%k.MR == 0)
}

// PadK rounds a depth up to a multiple of KR.
func (k *Kernel) PadK(depth int) int {
	if k.KR == 1 {
		return depth
	}
	return backend.RoundUp(depth, k.KR)
}

// Args is the argument of a microkernel: To = From + A·B, over any number of panels of A and
// one panel of B. Distances are in bytes.
type Args struct {
	A, B     backend.Addr
	From, To backend.Addr // column-major sums; From is 0 at the start of a k chunk
	Rounded  backend.Addr // if not 0, the sums go here as bf16, and To is only for the kernel's own use
	Scales   backend.Addr // a GEMV kernel's block scales, as f32, with a column for every Lanes of k

	M int // the kernel may round this up to whole panels
	N int // at most NR
	K int // in words, and not 0
	// ExactM forbids writing more than M rows.
	ExactM bool
	// PartialK is how many of the first words are summed in partial accumulators, as one KC block. A microkernel
	// sums the rest in order, and the other kernels in further such blocks.
	PartialK int

	AStep, APanel       int // to the next word along k, and to the next panel
	BStep, BCol         int // to the next word along k, and to the next column
	FromLD, ToLD        int
	RoundedLD, ScalesLD int

	// These are for prefetching, which a kernel may ignore.
	NextB                 backend.Addr // the next panel of B
	NextA                 backend.Addr // a GEMV kernel's next block of A
	FetchA, FetchB        Cursor       // over the next block of A, and the next columns of B
	FetchD                backend.Addr // 0, or a tile of D for each panel
	FetchDLD, FetchDPanel int
	FarA                  bool // a GEMV's A is too large to stay in a cache

	MinExpA, MinExpB uint8 // the least that Kernel.MinExponent has found in the operands of these sums
}

// A Cursor goes through runs of memory, of which a kernel prefetches some lines in each iteration. The kernel leaves
// it where the next call should go on. Distances are in bytes.
type Cursor struct {
	At, End     backend.Addr // End is that of the current run
	Run, LD     int
	Step, Lines int // after each line, and in each iteration
}

// A Rate is how fast a kernel moves its cursors.
type Rate struct {
	Words    int // along k in an iteration
	MaxLines int
	// MaxA is the bytes of the largest unpacked block of A that is worth prefetching. A larger one crowds the cache,
	// and AMX has no bandwidth to spare for any.
	MaxA int
	// MinKForD is the least depth at which a D that is in the caches is worth prefetching.
	MinKForD int
}

// SetResult sends the sums to a matrix, in a format that the kernel writes.
func (p *Args) SetResult(k *Kernel, f Format, at backend.Addr, ld int) {
	if p.ExactM = true; f == k.Sum {
		p.To, p.ToLD = at, ld
	} else {
		p.Rounded, p.RoundedLD = at, ld
	}
}

// Across runs a microkernel over cols columns, nr at a time.
func (p *Args) Across(run func(*Args), nr, cols int) {
	const widestHalved = 16 // AMX's wider tile is two of these, and takes as long for part of one
	for ; cols > 0; cols -= nr {
		if cols > nr && cols < 2*nr && nr <= widestHalved {
			nr = (cols + 1) / 2 // a very narrow tile would wait on its own sums
		}
		p.N, p.NextB = min(nr, cols), Plus(p.B, nr*p.BCol)
		run(p)
		p.B, p.To = p.NextB, Plus(p.To, nr*p.ToLD)
		if p.From != 0 {
			p.From = Plus(p.From, nr*p.FromLD)
		}
		if p.Rounded != 0 {
			p.Rounded = Plus(p.Rounded, nr*p.RoundedLD)
		}
		if p.FetchD != 0 {
			p.FetchD = Plus(p.FetchD, nr*p.FetchDLD)
		}
	}
}

// StartSums makes To hold the sums so far, of this size each, for a kernel that can only add to them.
func (p *Args) StartSums(size int) {
	for j := range p.N {
		column := backend.Slice[byte](Plus(p.To, j*p.ToLD), p.M*size)
		if p.From == 0 {
			clear(column)
		} else {
			copy(column, backend.Slice[byte](Plus(p.From, j*p.FromLD), len(column)))
		}
	}
}
