package descriptors

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// The handle table is lock-free and lies outside the Go heap. So a forked child, which starts a
// fresh Go runtime, finds it consistent and keeps using the descriptors that it inherited.
//
// The front works on it too, and its table.h must change with it.
//
// A handle is not an address: it is the kind, the slot's generation and the slot's index.
const (
	indexBits  = 24
	kindShift  = 60
	indexMask  = 1<<indexBits - 1
	chunkSlots = 1024
	bodyBytes  = unsafe.Sizeof(Matmul{})
)

type table struct {
	free   atomic.Uint64 // the first free slot's index, under a count that defeats ABA
	issued atomic.Uint64 // the highest index so far; index 0 is never used
	open   atomic.Uint64 // 1 while the front may use the rules
	epoch  atomic.Uint64 // odd while the front may replay calls; a change makes it forget them
	rules  [3]shortcutRules
	chunks [(indexMask + 1) / chunkSlots]atomic.Uintptr
}

type slot struct {
	handle     atomic.Uintptr // 0 while the slot is free
	nextFree   atomic.Uint64
	generation uintptr // grows with each edit too, which tells the front and a stamp that a body may have changed
	body       [bodyBytes / 8]uint64
}

var tableRoot = new(atomic.Uintptr)

// KeepTableAt names the word that holds the table's address. Call it before any other function.
func KeepTableAt(root *atomic.Uintptr) { tableRoot = root }

func isTableHandle(handle backend.Addr) bool { return handle>>kindShift != 0 }

// mapOnce returns the zeroed T that word points to, mapping it on first use.
func mapOnce[T any](word *atomic.Uintptr) (*T, error) {
	if word.Load() == 0 {
		size := int64(unsafe.Sizeof(*new(T)))
		memory, err := backend.Map(size)
		if err != nil {
			return nil, fmt.Errorf("the handle table: %w", err)
		}
		if !word.CompareAndSwap(0, uintptr(memory)) {
			backend.Unmap(memory, size) // another thread was first
		}
	}
	return backend.At[T](backend.Addr(word.Load())), nil
}

func currentTable() *table { return backend.At[table](backend.Addr(tableRoot.Load())) }

// slot returns nil for an index that was never issued.
func (t *table) slot(index uint64) *slot {
	chunk := t.chunks[index/chunkSlots].Load()
	if chunk == 0 {
		return nil
	}
	return &backend.At[[chunkSlots]slot](backend.Addr(chunk))[index%chunkSlots]
}

func (t *table) claim() (uint64, error) {
	for head := t.free.Load(); head&indexMask != 0; head = t.free.Load() {
		if t.free.CompareAndSwap(head, head&^indexMask|t.slot(head&indexMask).nextFree.Load()) {
			return head & indexMask, nil
		}
	}
	index := t.issued.Add(1)
	if index > indexMask {
		return 0, abi.AllocFailed.Errorf("%d descriptors exist already, which is the limit", indexMask)
	}
	_, err := mapOnce[[chunkSlots]slot](&t.chunks[index/chunkSlots])
	return index, err
}

// newHandle stores body in a free slot.
func newHandle(kind uint8, body []byte) (backend.Addr, error) {
	t, err := mapOnce[table](tableRoot)
	if err != nil {
		return 0, err
	}
	index, err := t.claim()
	if err != nil {
		return 0, err
	}
	s := t.slot(index)
	copy(bytesOf(&s.body), body)
	s.generation++
	handle := uintptr(kind)<<kindShift | s.generation<<indexBits&(1<<kindShift-1) | uintptr(index)
	s.handle.Store(handle)
	return backend.Addr(handle), nil
}

// liveSlot returns nil unless handle was issued and is not yet released.
func liveSlot(handle backend.Addr) *slot {
	if t := currentTable(); t != nil {
		if s := t.slot(uint64(handle & indexMask)); s != nil && s.handle.Load() == uintptr(handle) {
			return s
		}
	}
	return nil
}

func noteEdit(handle backend.Addr) {
	if s := liveSlot(handle); s != nil {
		s.generation++
	}
}

// releaseHandle reports false if the handle is not live.
func releaseHandle(handle backend.Addr) bool {
	s := liveSlot(handle)
	if s == nil || !s.handle.CompareAndSwap(uintptr(handle), 0) {
		return false
	}
	for t := currentTable(); ; {
		head := t.free.Load()
		s.nextFree.Store(head & indexMask)
		if t.free.CompareAndSwap(head, (head|indexMask)+1|uint64(handle&indexMask)) {
			return true
		}
	}
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
