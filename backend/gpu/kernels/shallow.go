package kernels

import (
	"fmt"
	"math/bits"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// ShallowLoops has the main loops of the GEMM whose blocks hold the whole depth, by type.
var ShallowLoops = skinnyLoops("gemm_shallow", shallowThreads)

// Shallow is a way to run that GEMM.
type Shallow struct {
	*SkinnyLoop
	Product
	// A block takes so many Matrices or, of one, a tile of TileRows by TileCols.
	Matrices, TileRows, TileCols int64
	// Lanes share the depth of a thread's task.
	Lanes int64
	// InOrder adds the products as the portable GEMM's multiply-adds do.
	InOrder bool

	inA, inB, inD box
}

func log2(n int64) int64 { return int64(bits.Len64(uint64(n))) - 1 }

// layOut returns how much shared memory the boxes take. The first piece is for stores that go nowhere.
func (s *Shallow) layOut() (bytes int64) {
	matrices, rows, cols, depth := part{s.Matrices, s.Batch}, part{s.TileRows, s.Rows}, part{s.TileCols, s.Cols}, part{s.Depth, s.Depth}
	s.inA, bytes = s.a.box(s.Threads, pieceBytes, matrices, rows, depth, true)
	s.inB, bytes = s.b.box(s.Threads, bytes, matrices, cols, depth, true)
	s.inD, bytes = s.d.box(s.Threads, bytes, matrices, rows, cols, false)
	if s.TensorCores { // which read whole tasks
		down, across := s.tasks()
		bytes = max(bytes, s.inB.offset+(down*s.TaskRows-s.TileRows)*s.inA.down, s.inD.offset+(across*s.TaskCols-s.TileCols)*s.inB.down)
	}
	return bytes
}

// Fit gives a block as much of the product as so many bytes of shared memory hold, or else its least tile. It reports
// whether the kernel has room for that.
func (s *Shallow) Fit(bytes int64) bool {
	bytes = min(bytes, int64(s.SharedMemory))
	s.Matrices, s.TileRows, s.TileCols = 1, s.Rows, s.Cols
	long, other, longStep, otherStep := &s.TileRows, &s.TileCols, max(s.TaskRows, 8), max(s.TaskCols, 8)
	longRuns := s.d.down == s.d.size
	if s.TileRows < s.TileCols {
		long, other, longStep, otherStep, longRuns = other, long, otherStep, longStep, !longRuns
	}
	perFactor := s.Depth * s.a.size
	most := func(other int64) int64 { return (bytes - other*perFactor) / (perFactor + other*s.d.size) }
	if most(*other) >= *long {
		if taken := s.layOut(); taken <= bytes {
			s.fitMatrices(bytes, taken)
			return true
		}
	}
	// The tile is square, unless the factors are so thin that long runs of D matter more.
	aspect := int64(1)
	if longRuns {
		aspect = min(max(64/s.Depth, 1), 16)
	}
	for *other > otherStep && 2*most(*other) < min(aspect**other, *long) {
		*other = backend.RoundUp(backend.CeilDiv(*other, 2), otherStep)
	}
	for whole, side := *long, most(*other); ; {
		step := max(longStep, 1<<log2(max(side, 1))/4) // whole tasks and sectors
		if round := s.TaskRows * int64(s.Threads) / 32; s.InStrips() && side >= round {
			step = max(step, round)
		}
		*long = min(max(side/step, 1)*step, whole)
		taken := s.layOut()
		if taken <= bytes || *long <= longStep {
			return taken <= int64(s.SharedMemory)
		}
		side = min(*long*bytes/taken, *long-1)
	}
}

// fitMatrices starts from the bytes that one takes. It leaves few threads idle in the last round of tasks.
func (s *Shallow) fitMatrices(bytes, one int64) {
	const slack = 7 * pieceBytes
	threads := s.Tasks() * s.Team()
	for most := bytes / max(one-slack, s.TileRows*s.TileCols*s.d.size); s.Batch > 1; {
		s.Matrices = max(min(most, s.Batch), 1)
		if rounds := s.Matrices * threads / int64(s.Threads); rounds > 0 && s.Matrices < s.Batch {
			s.Matrices = max(rounds*int64(s.Threads)/threads, 1)
		}
		taken := s.layOut()
		if taken <= bytes {
			return
		}
		most = s.Matrices * bytes / taken
	}
}

func (s *Shallow) tasks() (down, across int64) {
	return backend.CeilDiv(s.TileRows, s.TaskRows), backend.CeilDiv(s.TileCols, s.TaskCols)
}

// Tasks counts those of a block.
func (s *Shallow) Tasks() int64 {
	down, across := s.tasks()
	return s.Matrices * down * across
}

// InStrips reports whether a warp takes all the tasks across a tile, as it may if the epilogue is linear.
func (s *Shallow) InStrips() bool {
	return s.TensorCores && s.Core.Bits() < 64 && s.Depth <= s.StepDepth() && s.Matrices == 1 && s.TileRows > 2*s.TaskRows
}

// Runs counts the separate runs that a block copies.
func (s *Shallow) Runs() int64 {
	return s.inA.runs(s.Matrices, s.TileRows, s.Depth) + s.inB.runs(s.Matrices, s.TileCols, s.Depth) + s.inD.runs(s.Matrices, s.TileRows, s.TileCols)
}

// Team is how many threads a task has.
func (s *Shallow) Team() int64 {
	if s.TensorCores {
		return 32
	}
	return s.Lanes
}

// Blocks counts them all.
func (s *Shallow) Blocks() int64 {
	return backend.CeilDiv(s.Batch, s.Matrices) * backend.CeilDiv(s.Rows, s.TileRows) * backend.CeilDiv(s.Cols, s.TileCols)
}

func (s *Shallow) String() string {
	rows, cols := s.unswapped(s.TileRows, s.TileCols)
	text := fmt.Sprintf("%s on %d of %dx%d", s.Name, s.Matrices, rows, cols)
	if s.Lanes > 1 {
		text += fmt.Sprintf(", k split %d ways", s.Lanes)
	}
	return text
}

// Launch queues the product. Alpha is not 0 on the host, and each element is aligned to its size.
func (s *Shallow) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	const portableDepthBytes = 128 // to which that GEMM pads the depth
	down, across := s.tasks()
	g := driver.Begin[shallowGemm](q)
	*g = shallowGemm{
		depth: s.Depth, batch: s.Batch, matrices: s.Matrices, rows: s.TileRows, cols: s.TileCols,
		blocksDown: divisorOf(backend.CeilDiv(s.Rows, s.TileRows)), blocksAcross: divisorOf(backend.CeilDiv(s.Cols, s.TileCols)),
		tasksDown: divisorOf(down), tasksAcross: divisorOf(across), laneBits: log2(s.Lanes), indirect: s.a.indirect | s.b.indirect | s.d.indirect,
		output: outputOf(p, args, s.Swapped),
	}
	if s.InOrder {
		g.order = inOrder + flag(s.Depth*max(s.a.size, 4)%portableDepthBytes != 0)
	}
	g.linear, g.prefetchers = s.linear(&g.output), flag(g.indirect == 0)*s.PerSM*int64(q.SMs)
	g.inStrips = flag(s.InStrips() && g.linear != notLinear)
	g.a, g.b, g.d = s.inA, s.inB, s.inD
	const many = 16
	g.a.common = flag(g.blocksAcross.value >= many && g.blocksDown.value < many || s.Batch >= many && s.a.stride|s.a.indirect == 0)
	g.b.common = flag(g.blocksDown.value >= many && g.blocksAcross.value < many || s.Batch >= many && s.b.stride|s.b.indirect == 0)
	g.a.global.data, g.b.global.data = s.factors(args)
	g.d.global.data = args.D.Data
	q.Launch(&s.Kernel, driver.Grid{X: s.Blocks(), Y: 1})
}
