package reference

import (
	"fmt"
	"sync"
	"syscall"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
)

// Memory is where a backend's operands live. Its methods panic when they fail.
type Memory interface {
	// Alloc returns an address that is aligned to 256 bytes when the size is a multiple of 256, and
	// otherwise to at least the largest power of two that divides the size.
	Alloc(bytes int64) backend.Addr
	Free(address backend.Addr)
	Write(to backend.Addr, data []byte)
	// Read first waits for all queued work.
	Read(from backend.Addr, data []byte)
}

// Host is ordinary memory, off the Go heap. An allocation takes no room until it is touched, and ends
// at an unreadable page, so that a kernel which reads too far faults.
var Host Memory = &host{}

type host struct{ mappings sync.Map }

func (h *host) Alloc(bytes int64) backend.Addr {
	page := int64(syscall.Getpagesize())
	usable := backend.RoundUp(bytes, page)
	mapping, err := syscall.Mmap(-1, 0, int(usable+page), syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
	if err == nil {
		err = syscall.Mprotect(mapping[usable:], syscall.PROT_NONE)
	}
	if err != nil {
		panic(fmt.Errorf("mapping %d bytes: %w", bytes, err))
	}
	address := backend.Addr(unsafe.Pointer(&mapping[usable-bytes]))
	h.mappings.Store(address, mapping)
	return address
}

func (h *host) Free(address backend.Addr) {
	mapping, _ := h.mappings.LoadAndDelete(address)
	if err := syscall.Munmap(mapping.([]byte)); err != nil {
		panic(err)
	}
}

func (*host) Write(to backend.Addr, data []byte)  { copy(backend.Slice[byte](to, len(data)), data) }
func (*host) Read(from backend.Addr, data []byte) { copy(data, backend.Slice[byte](from, len(data))) }
