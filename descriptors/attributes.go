package descriptors

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

type releases []abi.Release

// An attribute is a row of abi/tables/attributes.txt.
type attribute struct {
	number       int32
	name         string
	offset, size uintptr
	initial      int64
	releases     releases
}

const (
	oldestRelease  = 11
	attributeLimit = 64
)

// Attributes reads and writes the fields of a T by their numbers in the C ABI.
type Attributes[T any] struct {
	// Default has every attribute at its default.
	Default  T
	byNumber [abi.Latest - oldestRelease + 1][attributeLimit]*attribute
}

func newAttributes[T any](rows []attribute) *Attributes[T] {
	set := new(Attributes[T])
	for i := range rows {
		row := &rows[i]
		copy(row.in(bytesOf(&set.Default)), bytesOf(&row.initial))
		for _, release := range row.releases {
			set.byNumber[release-oldestRelease][row.number] = row
		}
	}
	return set
}

func (a *attribute) in(descriptor []byte) []byte { return descriptor[a.offset:][:a.size] }

func (s *Attributes[T]) find(release abi.Release, number int32) (*attribute, error) {
	if number >= 0 && number < attributeLimit {
		if found := s.byNumber[release-oldestRelease][number]; found != nil {
			return found, nil
		}
	}
	return nil, invalid("release %d has no attribute %d here", release, number)
}

// Set copies an attribute from the caller's memory. As with NVIDIA's library, the value is checked
// only when it is used.
func (s *Attributes[T]) Set(release abi.Release, descriptor *T, number int32, value backend.Addr, size uint64) error {
	return s.set(release, bytesOf(descriptor), number, value, size)
}

func (s *Attributes[T]) set(release abi.Release, descriptor []byte, number int32, value backend.Addr, size uint64) error {
	a, err := s.find(release, number)
	switch {
	case err != nil:
		return err
	case value == 0:
		return invalid("%s: the value is NULL", a.name)
	case size != uint64(a.size):
		return invalid("%s has %d bytes, not %d", a.name, a.size, size)
	case a.offset+a.size > uintptr(len(descriptor)):
		return invalid("%s does not fit in a descriptor of %d bytes: build with a newer header", a.name, len(descriptor))
	}
	copy(a.in(descriptor), backend.Slice[byte](value, int(size)))
	return nil
}

// Get copies an attribute to the caller's memory. A size of 0 only asks how large it is.
func (s *Attributes[T]) Get(release abi.Release, descriptor *T, number int32, value backend.Addr, size uint64, written backend.Addr) error {
	a, err := s.find(release, number)
	switch {
	case err != nil:
		return err
	case a.size == 0: // an empty list fits any buffer
	case size == 0 && written == 0:
		return invalid("%s: the size is 0 and sizeWritten is NULL", a.name)
	case size == 0:
	case value == 0:
		return invalid("%s: the buffer is NULL", a.name)
	case size != uint64(a.size):
		return invalid("%s has %d bytes, not %d", a.name, a.size, size)
	default:
		copy(backend.Slice[byte](value, int(size)), a.in(bytesOf(descriptor)))
	}
	if written != 0 {
		*backend.At[uint64](written) = uint64(a.size)
	}
	return nil
}
