package kernels

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// Hopper's build lets the next kernel start while it runs.
var copyKernel, copyOnHopper = variantFor("copy", "70").kernel("copy", threads), variantFor("copy", "90").kernel("copy", threads)

// Runs is a batch of runs of bytes, in the caller's memory or in scratch memory.
type Runs struct {
	Data backend.Addr
	// Indirect says that Data leads to an array of pointers, to each of which Offset is added.
	Indirect              bool
	Stride, Offset, Pitch int64
	Length, Count         int64
}

func (r Runs) side() side { return side{r.Data, flag(r.Indirect), r.Stride, r.Offset, r.Pitch} }

const pieceBytes, piecesPerBlock = 16, 4 * threads

// Copies gathers up to four copies into one launch. Each fills with zeros what its target has
// beyond its source.
type Copies struct {
	copyJobs
	count int
}

func (c *Copies) add(kind int64, from, to Runs, batches int64) *copyJob {
	job := &c.jobs[c.count]
	c.count++
	*job = copyJob{
		from: from.side(), to: to.side(), length: from.Length, runs: from.Count, toLength: to.Length, toRuns: to.Count,
		kind: kind, piecesPerRun: backend.CeilDiv(to.Length, pieceBytes),
	}
	if to.Indirect || (int64(to.Data)|to.Stride|to.Offset|to.Pitch)%pieceBytes != 0 {
		job.piecesPerRun++ // a run may start inside a piece
	}
	if perWarp := int64(piecesPerBlock / threads * 32); kind == realign && job.piecesPerRun > perWarp/2 {
		job.piecesPerRun = backend.RoundUp(job.piecesPerRun, perWarp)
	}
	job.blocksPerBatch = backend.CeilDiv(job.piecesPerRun*to.Count, piecesPerBlock)
	if kind == transpose {
		job.blocksPerBatch = backend.CeilDiv(to.Length, 128) * backend.CeilDiv(to.Count, 128)
	}
	job.blocks = job.blocksPerBatch * batches
	return job
}

// Realign copies runs between any two alignments.
func (c *Copies) Realign(from, to Runs, batches int64) { c.add(realign, from, to, batches) }

// Transpose swaps runs and elements of 1, 2 or 4 bytes. The target must be aligned.
func (c *Copies) Transpose(from, to Runs, batches, elementBytes int64) {
	c.add(transpose, from, to, batches).elementBytes = elementBytes
}

// Widen turns aligned runs of FP8 or FP4, whose depth is a multiple of 8, into bf16. It applies
// tiled scales, in which the first run has the index firstRun.
func (c *Copies) Widen(from, to Runs, batches Range, t abi.DataType, scales backend.Scales, tensor backend.Addr, firstRun int64) {
	job := c.add(widen, from, to, batches.Count)
	job.part, job.firstRun, job.depth = int64(t), firstRun, scales.Inner
	if scales.Mode.Depth() != 0 {
		job.scales = viewScales(scales, tensor.Plus(batches.First*scales.Stride))
	}
}

// Launch queues the copies, if there are any, and forgets them.
func (c *Copies) Launch(q *driver.Queue) {
	if c.count == 0 {
		return
	}
	grid := driver.Grid{Y: 1}
	for _, job := range c.jobs[:c.count] {
		grid.X += job.blocks
	}
	copy(driver.Begin[copyJobs](q).jobs[:], c.jobs[:c.count])
	c.count = 0
	kernel := &copyKernel
	if q.Capability >= 90 {
		kernel = &copyOnHopper
	}
	q.Launch(kernel, grid)
}
