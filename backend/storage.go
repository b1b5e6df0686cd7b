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
	case output && m.Plane != 0 && m.planesOverlap(batch):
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

// planesOverlap is exact too. In bytes, it asks whether |b·stride + c·ld − plane| < length for some
// |b| < batch and |c| < count.
func (m *Matrix) planesOverlap(batch int64) bool {
	if m.Batch != abi.BatchStrided {
		batch = min(batch, 1)
	}
	length, count := m.Runs()
	size := m.Unit().Bytes(1)
	length *= size
	ld, stride := max(min(m.LD, m.Extent())*size, length), int64(1)
	if batch > 1 {
		stride = int64(magnitude(m.Stride)) * size
	}
	// With b counted from 1−batch, only those from first to last bring the matrices within reach of each other.
	target, reach := int64(magnitude(m.Plane))+(batch-1)*stride, (count-1)*ld+length-1
	first, last := CeilDiv(max(target-reach, 0), stride), min((target+reach)/stride, 2*batch-2)
	if first > last {
		return false
	}
	// Each collision is a multiple of ld in a window of 2·length−1 bytes, which moves on by the stride.
	end := (first*stride-target+length-1)%ld + 3*ld
	return floorSum(last-first+1, ld, stride, end) != floorSum(last-first+1, ld, stride, end-(2*length-1))
}

// floorSum is the sum of ⌊(step·i + start)/divisor⌋ for i < n, modulo 2⁶⁴, in logarithmic time.
func floorSum(n, divisor, step, start int64) (sum uint64) {
	for n > 0 {
		sum += uint64(n)*uint64(n-1)/2*uint64(step/divisor) + uint64(n*(start/divisor))
		top := step%divisor*n + start%divisor
		n, start, divisor, step = top/divisor, top%divisor, step%divisor, divisor
	}
	return sum
}
