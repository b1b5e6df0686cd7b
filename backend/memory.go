package backend

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/abi"
)

// goSpareBytes is left to the Go runtime, which ends the process when it cannot grow its heap or start a thread.
// cmd/libcublaslt/guest/core.h has the same number.
const goSpareBytes = 128 << 20

// probing keeps threads from taking the spare memory from each other, and from Go, by all asking for it at once.
var probing sync.Mutex

// Map returns zeroed pages outside the Go heap. It fails rather than take the last that the process may have.
func Map(bytes int64) (Addr, error) {
	probing.Lock()
	defer probing.Unlock()
	pages, err := mapPages(bytes)
	if err != nil {
		return 0, abi.AllocFailed.Errorf("cannot map %d bytes: %v", bytes, err)
	}
	spare, err := mapPages(goSpareBytes)
	if err != nil {
		Unmap(pages, bytes)
		return 0, abi.AllocFailed.Errorf("mapping %d bytes would leave the process under %d MiB", bytes, goSpareBytes>>20)
	}
	Unmap(spare, goSpareBytes)
	return pages, nil
}

func mapPages(bytes int64) (Addr, error) {
	pages, err := unix.MmapPtr(-1, 0, nil, uintptr(bytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	return Addr(pages), err
}

// Unmap gives back what Map returned.
func Unmap(pages Addr, bytes int64) {
	_ = unix.MunmapPtr(pages.Pointer(), uintptr(bytes)) // at the limit of mappings, the pages merely stay
}
