package kernels

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// DeepLoops has the main loops of the GEMM that streams the depth, by type. Each has a second kernel, which adds up parts.
var DeepLoops, combiners = func() (map[abi.DataType][]*SkinnyLoop, map[*SkinnyLoop]*driver.Kernel) {
	loops, combiners := skinnyLoops("gemm_deep", threads), map[*SkinnyLoop]*driver.Kernel{}
	for _, ofType := range loops {
		for _, loop := range ofType {
			loop.LargeClusters = true
			combiners[loop] = &driver.Kernel{Module: loop.Module, Name: loop.Name + "_combine", Threads: threads, Overlaps: true}
		}
	}
	return loops, combiners
}()

// DeepWarps is how many a block has.
const DeepWarps = threads / 32

// Deep is a way to run that GEMM. Its bits depend only on the loop's type, Layers, Splits, Parts and Share.
type Deep struct {
	*SkinnyLoop
	Product
	// A block's warps stand Down by Across in its tile, and in Layers along the depth. All are powers of two.
	Down, Across, Layers int64
	// The depth is in Parts, and a cluster of Splits blocks takes each. A block has a Share of it, in whole steps.
	Parts, Splits, Share int64
	// InTurn has one cluster take all of a tile's parts, and so needs no scratch memory.
	InTurn bool
	// StageDepth is set by Fit.
	StageDepth int64
}

// Tile is a block's rows and columns.
func (d *Deep) Tile() (rows, cols int64) {
	return d.Down * d.TaskRows, d.Across * d.TaskCols
}

// Tiles counts those of one matrix.
func (d *Deep) Tiles() int64 {
	rows, cols := d.Tile()
	return backend.CeilDiv(d.Rows, rows) * backend.CeilDiv(d.Cols, cols)
}

func (d *Deep) sumBytes() int64 { return 4 << flag(d.Core.Bits() > 16) }

// Scratch is how many bytes of workspace Launch needs.
func (d *Deep) Scratch() int64 {
	return flag(d.Parts > 1 && !d.InTurn) * d.Batch * d.Parts * d.Rows * d.Cols * max(d.a.size, 4)
}

// totalsAt is where the ring and the layers' sums must end.
func (d *Deep) totalsAt() int64 {
	rows, cols := d.Tile()
	return int64(d.SharedMemory) - flag(d.Parts > 1 && d.InTurn)*backend.RoundUp(backend.CeilDiv(rows*cols, d.Splits), threads)*d.sumBytes()
}

func (d *Deep) boxes() (a, b box, bytes int64) {
	rows, cols := d.Tile()
	matrix, depth := part{1, d.Batch}, part{d.StageDepth, d.Depth}
	a, bytes = d.a.box(threads, 0, matrix, part{min(rows, d.Rows), d.Rows}, depth, true)
	b, bytes = d.b.box(threads, bytes, matrix, part{min(cols, d.Cols), d.Cols}, depth, true)
	return a, b, bytes
}

// Fit makes the stages as deep as the shared memory and the block's share allow, and reports whether it has room for any.
func (d *Deep) Fit() bool {
	rows, cols := d.Tile()
	round, room := d.Layers*d.StepDepth(), d.totalsAt()/deepStages
	perDepth := (min(rows, d.Rows) + min(cols, d.Cols)) * d.a.size
	const leastStageBytes = 18 << 10 // a smaller stage would not pay for its barriers
	depth := max(backend.CeilDiv(d.Share, deepStages), min(d.Share, leastStageBytes/perDepth))
	for rounds := min(room/(perDepth*round), backend.CeilDiv(depth, round)); rounds > 0; {
		d.StageDepth = rounds * round
		_, _, bytes := d.boxes()
		if bytes <= room {
			return d.Layers*cols*(rows+4)*d.sumBytes() <= d.totalsAt()
		}
		rounds = max(rounds*room/bytes, flag(rounds > 1))
	}
	return false
}

// Blocks counts them all.
func (d *Deep) Blocks() int64 { return d.Batch * d.Tiles() * d.clusters() * d.Splits }

// clusters counts those of a tile.
func (d *Deep) clusters() int64 {
	if d.InTurn {
		return 1
	}
	return d.Parts
}

func (d *Deep) String() string {
	rows, cols := d.unswapped(d.Tile())
	text := fmt.Sprintf("%s on %dx%d tiles, k split %d ways", d.Name, rows, cols, d.Parts*d.Splits)
	switch {
	case d.Scratch() > 0:
		text += fmt.Sprintf(", %d in scratch", d.Parts)
	case d.Parts > 1:
		text += fmt.Sprintf(", %d in turn", d.Parts)
	}
	return text
}

// Launch queues the product. Alpha is not 0 on the host, and each element is aligned to its size.
func (d *Deep) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	rows, cols := d.Tile()
	g := deepGemm{
		depth: d.Depth, stageDepth: d.StageDepth, downBits: log2(d.Down), acrossBits: log2(d.Across), layerBits: log2(d.Layers),
		turns: d.Parts / d.clusters(), splits: d.Splits, depthPerSplit: d.Share, totalsAt: d.totalsAt(), clusters: divisorOf(d.clusters()),
		// The next kernel's blocks would crowd onto the SMs that have room.
		early:      flag(d.Blocks() <= int64(q.SMs)),
		blocksDown: divisorOf(backend.CeilDiv(d.Rows, rows)), blocksAcross: divisorOf(backend.CeilDiv(d.Cols, cols)), output: outputOf(p, args, d.Swapped),
	}
	g.a, g.b, g.stageBytes = d.boxes()
	g.a.global.data, g.b.global.data = d.factors(args)
	g.indirect, g.linear = d.a.indirect|d.b.indirect, d.linear(&g.output)
	multiply := driver.Begin[deepGemm](q)
	wasToScratch := q.ToScratch
	if *multiply = g; d.Scratch() > 0 {
		size := max(d.a.size, 4)
		sums := term{data: args.Workspace, down: size, across: size * d.Rows, stride: size * d.Rows * d.Cols}
		multiply.output = output{d: sums, alpha: coefficient{re: 1}, part: int64(abi.F32), rows: d.Rows, cols: d.Cols}
		multiply.linear, q.ToScratch = unscaled, true
	}
	q.Launch(&d.Kernel, driver.Grid{X: d.Blocks(), Y: 1, Cluster: d.Splits})
	if q.ToScratch = wasToScratch; d.Scratch() > 0 {
		*driver.Begin[deepParts](q) = deepParts{args.Workspace, d.Parts, g.linear, g.output}
		q.Launch(combiners[d.SkinnyLoop], driver.Grid{X: backend.CeilDiv(d.Rows*d.Cols, combinedPerBlock), Y: d.Batch})
	}
}
