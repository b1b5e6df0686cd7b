package cpu

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

const (
	// scratchBytes is the address space of one worker. A plan touches only the start that it needs.
	scratchBytes = 48 << 20
	// smallPagesBytes is how much of it stays in small pages, so that small products cost little memory.
	smallPagesBytes = 256 << 10
)

// mapScratch takes memory from outside the Go heap, where running out would be fatal.
func mapScratch() (backend.Addr, error) {
	memory, err := backend.Map(scratchBytes)
	if err != nil {
		return 0, fmt.Errorf("scratch memory: %w", err)
	}
	_ = unix.Madvise(backend.Slice[byte](memory, scratchBytes)[smallPagesBytes:], unix.MADV_HUGEPAGE) // only a hint
	// Neither a prefetch nor the idle lanes of a masked move map a page, and each is slow every time that it meets one unmapped.
	clear(backend.Slice[byte](memory, smallPagesBytes))
	return memory, nil
}

// layout is where a plan keeps things in a worker's scratch memory, as offsets in bytes. The
// staging area comes first.
type layout struct {
	unpackedAt               int    // a piece of an operand on its way to a narrow packed format
	factorsAt, codesAt       int    // block scales, decoded and not
	vectorsAt, vectorLD      int    // the epilogue's values for each row
	stripsAt                 [5]int // the epilogue's blocks
	sumsAt                   int
	axpyScalesAt             int
	gradientAt               int // the partial accumulators of sums over k
	complexAt                int // the parts of a piece of B
	untiledAt                int // a piece of a matrix with a tiled order
	gemvSumsAt               int // the axpy form's partial accumulator, or row-major sums
	aAt, bAt                 int
	smallAt                  int
	splitSumsAt              int
	sharedAt, sharedIndexAt  int
	sharedBlocks, sharedRoom int // of the team, and of one worker
	scratchUsed              int

	sumsLD     int
	totalsGap  int // from the sums of the current k chunks to the totals of those before
	panelBytes int // of the packed A
	aBytes     int // of a block of it
	bLD        int
	bBytes     int // of one KC block
}

func (p *plan) layOut() {
	p.scratchUsed = ukernel.StagingBytes
	p.unpackedAt = p.take(ukernel.StagingBytes)
	if p.hasScales {
		p.factorsAt, p.codesAt = p.take(ukernel.StagingBytes), p.take(ukernel.StagingBytes/2)
	}
	if p.sumsOverK() {
		p.gradientAt = p.take(ukernel.F64.Bytes(sumRowsPerTask * gradientPartials))
	}
	if p.parts == 2 {
		p.complexAt = p.take(ukernel.StagingBytes)
	}
	if p.a.tiles != nil || p.b.tiles != nil || p.c.tiles != nil || p.d.tiles != nil || p.aux.tiles != nil {
		p.untiledAt = p.take(ukernel.StagingBytes)
	}
	p.vectorLD = 8 * max(padRows(p.mc), padRows(p.stripCols), sumRowsPerTask)
	p.vectorsAt = p.take(vectors * p.vectorLD)
	for i := range p.stripsAt {
		p.stripsAt[i] = p.take(p.wide.Bytes(padRows(p.mc) * padRows(min(p.stripCols, p.n))))
	}
	if p.method != notSmall {
		p.smallAt = p.take(smallBuffers * smallBufferBytes)
	}
	k := p.kernel
	if k == nil || p.method != notSmall {
		return
	}
	p.sumsLD = oddLines(k.Sum.Bytes(padRows(p.mc)))
	if p.k > p.kc {
		p.sumsAt = p.take(p.sumsLD * p.nc)
	} else {
		p.sumsAt = p.take(p.sumsLD * p.stripCols)
	}
	if p.k > p.kChunk {
		p.totalsGap = p.take(p.scratchUsed-p.sumsAt) - p.sumsAt
	}
	if p.splitsK() {
		p.splitSumsAt = p.take(int(p.Batch) * p.splitParts(p.taskK) * p.n * p.splitSumsLD())
	}
	p.panelBytes = p.panelBytesAt(p.kc)
	p.aBytes = p.mc / k.MR * p.panelBytes
	if p.gemv != nil { // which leaves one panel to pack, or a few terms of all
		p.aBytes = max(p.panelBytes, p.mc/k.MR*p.panelBytesAt(k.PadK(p.gemvKR())))
		p.gemvSumsAt = p.take(p.sumsLD * ukernel.MaxGEMVN)
	}
	if p.gemvMajor == ukernel.MNMajorScaled {
		p.axpyScalesAt = p.take(ukernel.F32.Bytes(padRows(p.mc) * p.kc / ukernel.PartialUnit))
	}
	p.aAt = p.take(p.aBytes)
	p.bLD = p.packedColumnBytes()
	if p.resident {
		p.bBytes = p.bBlockBytes()
		p.bAt = p.take(p.bBlockBytes() * p.kBlocks())
	} else {
		p.bBytes = p.bLD * p.packCols
		p.bAt = p.take(p.bBytes)
	}
	p.layOutSharedA()
}

func (p *plan) take(bytes int) int {
	at := p.scratchUsed
	p.scratchUsed += backend.RoundUp(bytes, ukernel.CacheLine) + ukernel.CacheLine
	return at
}

func (p *plan) panelBytesAt(depth int) int {
	return oddLines(p.kernel.Packed.Bytes(p.kernel.MR * depth))
}

func (p *plan) packedColumnBytes() int {
	return oddLines(p.kernel.Packed.Bytes(p.kc))
}

func (p *plan) bBlockBytes() int {
	if p.bAsPanel() {
		return p.panelBytesAt(p.kc)
	}
	return p.nc * p.packedColumnBytes()
}

// oddLines pads a stride so that successive rows fall in different sets of the cache.
func oddLines(bytes int) int { return backend.RoundUp(bytes, ukernel.CacheLine) | ukernel.CacheLine }
