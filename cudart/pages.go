package cudart

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/backend"
)

const hugePage = 2 << 20

// pages gives each block zeroed pages of its own. Those of a small block are emptied and kept for the next, by
// the logarithm of their size. Unmapping them would leave holes, and Linux lets a process have only 65,530 mappings.
type pages [bits.UintSize][]addr

func (p *pages) take(size uint64) (addr, error) {
	if size < hugePage {
		class := bits.Len64(size - 1)
		if last := len(p[class]) - 1; last >= 0 {
			kept := p[class][last]
			p[class] = p[class][:last]
			return kept, nil
		}
		size = 1 << class
	}
	memory, err := backend.Map(int64(size))
	if err != nil {
		return 0, OutOfMemory.because("%v", err)
	}
	if size >= hugePage {
		_ = unix.Madvise(bytesAt(memory, size), unix.MADV_HUGEPAGE) // only a hint
	}
	return memory, nil
}

func (p *pages) giveBack(memory addr, size uint64) {
	if size >= hugePage {
		backend.Unmap(memory, int64(size))
		return
	}
	_ = unix.Madvise(bytesAt(memory, size), unix.MADV_DONTNEED) // locked pages merely stay
	class := bits.Len64(size - 1)
	p[class] = append(p[class], memory)
}
