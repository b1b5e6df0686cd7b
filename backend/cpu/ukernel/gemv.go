package ukernel

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// The ways in which an operand can lie in memory.
const (
	MNMajor       = iota // the rows of op(A), or the columns of op(B), are adjacent
	MNMajorScaled        // the same, with block scales that 32 terms share
	KMajor               // the elements along k are adjacent
	KMajorScaled         // the same, with block scales
)

const (
	// MaxGEMVN is the most columns that count as a GEMV.
	MaxGEMVN = 16
	// MinSwappedM is the fewest rows of a swapped GEMV that repay a transposed D at any depth.
	MinSwappedM = 64
	// AxpyM is the most rows that an axpy-form kernel takes.
	AxpyM = 8192
)

// SwapsForGEMV reports whether A and B change places, so that a product with few rows has few columns.
func SwapsForGEMV(p *backend.Problem, masks bool) bool {
	m, n, k, kMajorB := p.M(), p.N(), p.K(), p.DepthMajor(backend.RoleB)
	switch {
	case m >= min(n, Lanes) || p.D.Type.IsComplex() || p.Epilogue.SumsD():
		return false
	case k <= MaxInOrderK: // the GEMV would transpose a K-major B, and a kernel with masks may do better without
		stays := m > 4 || m > 1 && k > PartialUnit && (p.B.Type == abi.F32 || p.B.Type == abi.BF16)
		return n >= MinSwappedM && (!masks || !kMajorB || !stays)
	case n >= MinSwappedM:
		return true
	case !kMajorB:
		return m <= 4
	case n > MaxGEMVN:
		return m <= 8
	default: // it is a GEMV either way, and the dot form takes four or eight rows at a time
		return m < 4 && n >= 8 && (m == 1 || p.DepthMajor(backend.RoleA))
	}
}

// IsShort reports whether an M-major A has too few rows for the axpy form, and partial accumulators to make up for that.
func IsShort(m, n, k int64) bool {
	return k > MaxInOrderK && (m <= 32 || m <= 64 && n <= 6 || m < 256 && n <= 4)
}

// A GEMV kernel multiplies a few columns by an unpacked A, in its stored format, and gives the same bits as the
// microkernel would. Args.AStep is then A's ld in bytes. The axpy form takes an MN-major A. The dot form takes a
// K-major one, and needs a BStep of one word. The short form takes one KC block of an MN-major A for which IsShort holds.
type GEMV struct {
	MR, KR int // m and k are multiples of these
	NR     int // the most columns that it takes
	MaxM   int // the most rows that it takes, if that is more than MR
	// MinM, if set, says that at the start of a k chunk a dot-form kernel takes any number of rows from this on.
	// It may write sums up to the next multiple of MR.
	MinM int
	Run  func(*Args)
	// Valid, if set, says whether what Run has just written is right. If not, the microkernel does those rows again,
	// so such a kernel takes one panel at a time, from the start of a k chunk.
	Valid func(*Args) bool
	// NarrowB asks that the values of B all be within the range of f16.
	NarrowB bool
	// Pack16, if set, first transposes A into a panel of 16-bit elements, which is cheaper than packing it as f32. The
	// kernel then takes any number of columns, NR at a time.
	Pack16 func(*PackArgs)
	// RowMajorSums says that B is packed as a panel, and that Run writes a whole k chunk's sums as rows of that.
	RowMajorSums bool
	// Terms is how many columns of A the axpy form takes in a call. With too many, they evict each other from the cache.
	Terms int
	// SumsFromZero says that the order sums those terms from zero, before they join the sum of their k chunk.
	SumsFromZero bool
	// MaxN, if set, is the most columns for which an axpy-form kernel beats packing.
	MaxN int
	// Wider, if set, is for products with its MinN columns or more, whose KC blocks are multiples of its KR.
	Wider *GEMV
	MinN  int
}

// MC is the most rows of one call.
func (g *GEMV) MC() int { return max(g.MR, g.MaxM) }
