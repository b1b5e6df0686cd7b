package cuda

import (
	"sync"
	"unsafe"

	"github.com/blaslt/blaslt/backend/dl"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A batch collects calls that set or get attributes, and makes them in one trip to C.
type batch struct {
	vendor     *Vendor
	function   dl.Function
	descriptor uintptr
	count      int
	calls      [96]dl.Call
	values     [96]uint64
	// A value is neutral if it asks for nothing. A release that lacks the attribute may refuse it.
	neutral [96]bool
	written uint64
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (v *Vendor) newBatch() *batch {
	s := batches.Get().(*batch)
	s.vendor, s.count = v, 0
	return s
}

// The kinds of descriptor.
const (
	layoutKind = iota
	matmulKind
	transformKind
	emulationKind
	preferenceKind
)

var kindNames = [...]string{"MatrixLayout", "MatmulDesc", "MatrixTransformDesc", "EmulationDesc", "MatmulPreference"}

func (s *batch) edit(kind int, words []uint64) {
	s.function, s.descriptor = s.vendor.setAttribute[kind], driver.Address(&words[0])
}

func (s *batch) start(kind int, words []uint64, args ...uintptr) {
	s.edit(kind, words)
	s.calls[s.count], s.neutral[s.count] = dl.Call{Function: s.vendor.initialise[kind], Args: [16]uintptr{s.descriptor, uintptr(8 * len(words))}}, false
	copy(s.calls[s.count].Args[2:], args)
	s.count++
}

type attributeValue interface {
	~int8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~uintptr
}

func set[T attributeValue](s *batch, attribute uintptr, value, neutral T) {
	i := s.count
	s.values[i], s.neutral[i] = uint64(value), value == neutral
	s.calls[i] = dl.Call{Function: s.function, Args: [16]uintptr{s.descriptor, attribute, driver.Address(&s.values[i]), unsafe.Sizeof(value)}}
	s.count++
}

// The versions that brought attributes.
const (
	withScaleModes = 120800
	withBatchModes = 120900
	withEmulation  = 130100
	withPerBatch   = 130200
	withGroups     = 130300
)

// setSince spares an older release, and its log, the refusal of a 0.
func setSince[T attributeValue](s *batch, version uint64, attribute uintptr, value T) {
	if value != 0 || s.vendor.version >= version {
		set(s, attribute, value, 0)
	}
}

// get returns where the attribute will be once the batch has run. A refused one stays 0.
func (s *batch) get(attribute, size uintptr) *int32 {
	i := s.count
	s.values[i], s.neutral[i] = 0, true
	s.calls[i] = dl.Call{Function: s.function, Args: [16]uintptr{s.descriptor, attribute, driver.Address(&s.values[i]), size, driver.Address(&s.written)}}
	s.count++
	return (*int32)(unsafe.Pointer(&s.values[i]))
}

func (s *batch) close() { batches.Put(s) }

func (s *batch) run() error {
	for next := 0; next < s.count; next++ {
		done, status, _ := dl.Run(s.calls[next:s.count])
		if next += done; status != 0 && !s.neutral[next] {
			return gpu.Decline("NVIDIA's library refuses one of its attributes")
		}
	}
	return nil
}
