package descriptors

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// header starts every descriptor.
type header struct {
	magic [4]byte
	kind  uint16
	size  uint16 // how many bytes of the struct exist; the attributes past them have their defaults
}

// descriptorMagic tells a descriptor from uninitialised memory.
var descriptorMagic = [4]byte{'b', 'L', 't', '1'}

var invalid = abi.InvalidValue.Errorf

// A Kind makes and finds descriptors of one type. A handle is either an entry of the table, from
// Create, or the address of the caller's bytes, from Init.
type Kind[T any] struct {
	*Attributes[T]
	id       uint8
	name     string
	smallest uint64
}

func newKind[T any](id uint8, name string, attributes []attribute, smallest uint64) *Kind[T] {
	k := &Kind[T]{newAttributes[T](attributes), id, name, smallest}
	*(*header)(unsafe.Pointer(&k.Default)) = header{descriptorMagic, uint16(id), uint16(unsafe.Sizeof(k.Default))}
	return k
}

// Create stores a copy of value, which started as k.Default.
func (k *Kind[T]) Create(value *T) (backend.Addr, error) { return newHandle(k.id, bytesOf(value)) }

// Init writes value, which started as k.Default, into the caller's size bytes at handle.
func (k *Kind[T]) Init(handle backend.Addr, size uint64, value *T) error {
	switch {
	case handle == 0:
		return invalid("the %s is NULL", k.name)
	case size < k.smallest:
		return abi.AllocFailed.Errorf("a %s needs %d bytes, not %d", k.name, k.smallest, size)
	case isTableHandle(handle):
		body, _, err := k.locate(handle)
		if err != nil {
			return err
		}
		noteEdit(handle)
		handle, size = body, uint64(unsafe.Sizeof(*value))
	}
	size = min(size, uint64(unsafe.Sizeof(*value)))
	copy(backend.Slice[byte](handle, int(size)), bytesOf(value))
	backend.At[header](handle).size = uint16(size)
	return nil
}

// Destroy frees a descriptor from Create. Like free, it accepts NULL.
func (k *Kind[T]) Destroy(handle backend.Addr) error {
	switch {
	case handle == 0:
		return nil
	case uint8(handle>>kindShift) == k.id && releaseHandle(handle):
		return nil
	}
	return invalid("%#x is not a %s that was created and is not yet destroyed", handle, k.name)
}

// view returns the descriptor, to be read. One that has fewer bytes than the struct is copied to spare, to add the defaults.
func (k *Kind[T]) view(handle backend.Addr, spare *T) (*T, error) {
	body, size, err := k.locate(handle)
	if err != nil || size == unsafe.Sizeof(*spare) {
		return backend.At[T](body), err
	}
	*spare = k.Default
	copy(bytesOf(spare), backend.Slice[byte](body, int(size)))
	return spare, nil
}

// SetAttribute is cublasLt*SetAttribute.
func (k *Kind[T]) SetAttribute(release abi.Release, handle backend.Addr, number int32, value backend.Addr, size uint64) error {
	body, room, err := k.locate(handle)
	if err != nil {
		return err
	}
	noteEdit(handle)
	return k.set(release, backend.Slice[byte](body, int(room)), number, value, size)
}

// GetAttribute is cublasLt*GetAttribute.
func (k *Kind[T]) GetAttribute(release abi.Release, handle backend.Addr, number int32, value backend.Addr, size uint64, written backend.Addr) error {
	descriptor, err := k.view(handle, new(T))
	if err != nil {
		return err
	}
	return k.Get(release, descriptor, number, value, size, written)
}

func (k *Kind[T]) locate(handle backend.Addr) (body backend.Addr, size uintptr, err error) {
	whole := unsafe.Sizeof(k.Default)
	switch {
	case handle == 0:
		return 0, 0, invalid("the %s is NULL", k.name)
	case !isTableHandle(handle):
		if h := *backend.At[header](handle); h.magic == descriptorMagic && h.kind == uint16(k.id) {
			return handle, min(uintptr(h.size), whole), nil
		}
		return 0, 0, invalid("the memory at %#x is not an initialised %s", handle, k.name)
	case uint8(handle>>kindShift) != k.id:
		return 0, 0, invalid("%#x is not a %s", handle, k.name)
	}
	if s := liveSlot(handle); s != nil {
		return backend.Addr(unsafe.Pointer(&s.body)), whole, nil
	}
	return 0, 0, invalid("the %s %#x is destroyed", k.name, handle)
}
