package backend

import (
	"math"
	"math/bits"

	"github.com/blaslt/blaslt/abi"
)

const (
	// maxSize bounds each dimension and the batch count, as NVIDIA's library does.
	maxSize = math.MaxInt32
	// maxUnits bounds what a matrix may span. It is more than a 48-bit address space holds, and
	// leaves room to count bits in an int64.
	maxUnits = 1 << 48
)

// checkStorage refuses sizes that no memory could hold, and an output that overlaps itself.
func (m *Matrix) checkStorage(batch int64, output bool) error {
	if m.Rows < 0 || m.Rows > maxSize || m.Cols < 0 || m.Cols > maxSize {
		return invalid("size %d×%d is over the limit of %d a side", uint64(m.Rows), uint64(m.Cols), maxSize)
	}
	length, count := m.Runs()
	switch broadcast := m.LD == 0 && !output && !m.Order.IsTiled(); {
	case m.LD < 0:
		return invalid("ld %d is negative", m.LD)
	case length == 0 || count == 0:
		return nil
	case m.LD < length && !broadcast:
		return invalid("ld %d is less than its %d %s", m.LD, length, runNames[min(m.Order, abi.OrderCol32)])
	case productExceeds(maxUnits, count-1, m.LD), productExceeds(maxUnits, max(batch-1, 0), m.Stride),
		productExceeds(maxUnits, 1, m.Plane), productExceeds(maxUnits/max(batch, 1), length, count):
		return invalid("%d×%d with ld %d, in a batch of %d with stride %d, overflows the address space",
			m.Rows, m.Cols, m.LD, batch, m.Stride)
	case output && m.Batch == abi.BatchStrided && m.batchesOverlap(batch):
		return invalid("batch stride %d makes its %d matrices overlap", m.Stride, batch)
	case output && m.Plane != 0 && m.planesOverlap():
		return invalid("plane offset %d makes its real and imaginary parts overlap", m.Plane)
	}
	return nil
}

var runNames = [...]string{abi.OrderCol: "rows", abi.OrderRow: "columns", abi.OrderCol32: "elements in a group of 32 columns"}

func magnitude(x int64) uint64 { return uint64(max(x, -x)) }

func productExceeds(limit, a, b int64) bool {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return high != 0 || low > uint64(limit)
}

// batchesOverlap is exact, so that interleaved batches such as attention heads stay legal. Two runs
// collide when |b·stride − c·ld| < length for some 0 < b < batch and c < count. The smallest such
// distances are the remainders of Euclid's algorithm, so it takes logarithmic time.
func (m *Matrix) batchesOverlap(batch int64) bool {
	length, count := m.Runs()
	type step struct{ batches, runs, distance int64 }
	larger, smaller := step{1, 0, int64(magnitude(m.Stride))}, step{0, 1, m.LD}
	if batch < 2 {
		return false
	}
	if larger.distance < length {
		return true
	}
	if larger.distance < smaller.distance {
		larger, smaller = smaller, larger
	}
	for smaller.batches < batch && smaller.runs < count {
		if smaller.distance < length {
			return true
		}
		times := larger.distance / smaller.distance
		if times > maxSize {
			break
		}
		larger, smaller = smaller, step{
			larger.batches + times*smaller.batches, larger.runs + times*smaller.runs, larger.distance % smaller.distance,
		}
	}
	return false
}

func (m *Matrix) planesOverlap() bool {
	length, count := m.Runs()
	size := m.Unit().Bytes(1)
	offset := int64(magnitude(m.Plane))
	if offset >= m.Extent()*size {
		return false
	}
	if count == 1 {
		return true
	}
	within := offset % (m.LD * size)
	return within < length*size || m.LD*size-within < length*size
}
