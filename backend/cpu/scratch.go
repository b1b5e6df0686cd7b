package cpu

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/backend"
)

const (
	// scratchBytes is the address space of one worker. A plan touches only the start that it needs.
	scratchBytes = 48 << 20
	// smallPagesBytes is how much of it stays in small pages, so that small products cost little memory.
	smallPagesBytes = 256 << 10
	cacheLine       = 64
)

// mapScratch takes memory from outside the Go heap, where running out would be fatal.
func mapScratch() (backend.Addr, error) {
	memory, err := backend.Map(scratchBytes)
	if err != nil {
		return 0, fmt.Errorf("scratch memory: %w", err)
	}
	_ = unix.Madvise(backend.Slice[byte](memory, scratchBytes)[smallPagesBytes:], unix.MADV_HUGEPAGE) // only a hint
	return memory, nil
}

// layout is where a plan keeps things in a worker's scratch memory, as offsets in bytes. The
// staging area comes first.
type layout struct {
	unpackedAt             int    // a piece of an operand on its way to a narrow packed format
	factorsAt, codesAt     int    // block scales, decoded and not
	vectorsAt, vectorLD    int    // the finish's values for each row
	stripsAt               [5]int // the finish's blocks
	sumsAt                 [2]int // for each part
	streamSumsAt           int    // a sweep's strand, or sums that are yet to be turned
	leftAt, rightAt        int
	bunchAt                int
	keptPartsAt            int
	shelfAt, shelfIndexAt  int
	shelfBlocks, shelfRoom int // of the team, and of one worker
	scratchUsed            int

	sumsLD     int
	totalsGap  int // from the sums of the current chains to the totals of those before
	panelBytes int // of the packed left operand
	leftBytes  int // of a block of it
	rightLD    int
	rightBytes int // of one part of one block of depth
}

func (p *plan) layOut() {
	p.scratchUsed = stagingBytes
	p.unpackedAt = p.take(stagingBytes)
	if p.hasScales {
		p.factorsAt, p.codesAt = p.take(stagingBytes), p.take(stagingBytes/2)
	}
	p.vectorLD = 8 * max(padRows(p.blockRows), padRows(p.stripCols), sumRowsPerTask)
	p.vectorsAt = p.take(vectors * p.vectorLD)
	for i := range p.stripsAt {
		p.stripsAt[i] = p.take(p.wide.bytes(padRows(p.blockRows) * padRows(min(p.stripCols, p.cols))))
	}
	k := p.kernel
	if k == nil {
		return
	}
	if p.bunch > 0 {
		p.bunchAt = p.take(3 * bunchBytes)
		return
	}
	p.sumsLD = oddLines(k.sum.bytes(padRows(p.blockRows)))
	for part := range p.parts {
		if p.depth > p.blockDepth {
			p.sumsAt[part] = p.take(p.sumsLD * p.blockCols)
		} else {
			p.sumsAt[part] = p.take(p.sumsLD * p.stripCols)
		}
	}
	if p.depth > p.chainDepth {
		p.totalsGap = p.take(p.scratchUsed-p.sumsAt[0]) - p.sumsAt[0]
	}
	if p.sharesDepth() {
		p.keptPartsAt = p.take(int(p.Batch) * p.keptParts(p.taskDepth) * p.cols * p.keptPartLD())
	}
	p.panelBytes = p.panelBytesAt(p.blockDepth)
	p.leftBytes = p.blockRows / k.rows * p.panelBytes
	if p.stream != nil { // which leaves one panel to pack, or a few terms of all
		p.leftBytes = max(p.panelBytes, p.blockRows/k.rows*p.panelBytesAt(k.padDepth(p.streamUnit())))
		p.streamSumsAt = p.take(p.sumsLD * skinnyCols)
	}
	p.leftAt = p.take(p.leftBytes)
	p.rightLD = p.packedColumnBytes()
	if p.resident {
		p.rightBytes = p.rightBlockBytes() / p.parts
		p.rightAt = p.take(p.rightBlockBytes() * p.depthBlocks())
	} else {
		p.rightBytes = p.rightLD * p.packCols
		p.rightAt = p.take(p.parts * p.rightBytes)
	}
	p.layOutShelf()
}

func (p *plan) take(bytes int) int {
	at := p.scratchUsed
	p.scratchUsed += backend.RoundUp(bytes, cacheLine) + cacheLine
	return at
}

func (p *plan) panelBytesAt(depth int) int {
	return oddLines(p.kernel.packed.bytes(p.kernel.rows * p.parts * depth))
}

func (p *plan) packedColumnBytes() int {
	return oddLines(p.kernel.packed.bytes(p.parts * p.blockDepth))
}

func (p *plan) rightBlockBytes() int {
	if p.rightAsPanel() {
		return p.panelBytesAt(p.blockDepth)
	}
	return p.parts * p.blockCols * p.packedColumnBytes()
}

// oddLines pads a stride so that successive rows fall in different sets of the cache.
func oddLines(bytes int) int { return backend.RoundUp(bytes, cacheLine) | cacheLine }
