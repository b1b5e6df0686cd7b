package route

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// shallow is one launch of the GEMM for tiny batches and tall products.
var shallow = Route{
	Name: "shallow", Supports: skinnyFeatures, BeatsAligned: true,
	Contests: func(p *backend.Problem, _ *gpu.Key) bool {
		if p.Batch == 1 && min(p.M(), p.N()) == 1 && p.A.Type.Bits() == 16 && p.K() >= 64 && p.K()%8 == 0 && max(p.M(), p.N()) >= 1<<16 {
			return false // NVIDIA's kernel for a vector is then at the speed of memory
		}
		const leastBatch, leastSide = 16, 4096
		return (p.Batch >= leastBatch || max(p.M(), p.N()) >= leastSide) && isShallow(p)
	},
	Propose: func(r *Request) (*Candidate, error) {
		p, key := r.Problem, &r.Key
		if !isShallow(p) {
			return nil, errNotSkinny
		}
		if err := checkSkinnyCard(p, key); err != nil {
			return nil, err
		}
		if r.Vendor == nil && !keepsBits(p, key) {
			return nil, errOtherBits
		}
		var best Way
		eachShallowWay(p, key, r.Vendor != nil, func(w Way) {
			if best.Kernel == nil || w.Seconds(key.Context) < best.Seconds(key.Context) {
				best = w
			}
		})
		if best.Kernel == nil {
			return nil, errTooLarge
		}
		return skinnyCandidate(r, best.Kernel, &best.Estimate, shallowMargin), nil
	},
}

// keepsBits reports whether the skinny GEMMs can do the arithmetic of the route that larger sizes take under ptx. They cannot
// do the split GEMM's, and they give the tensor cores f64 in another order than the portable GEMM does.
func keepsBits(p *backend.Problem, key *gpu.Key) bool {
	switch {
	case p.Compute.IsPedantic():
		return true
	case p.A.Type.Bits() == 16:
		return checkWGMMA(p, key) == nil
	default:
		return p.A.Type != abi.F64 && checkSplit(p, key) != nil
	}
}

const errOtherBits = gpu.Decline("other sizes would get other bits")

var shallowThreads, shallowWarps = cost.NewFamily("ShallowThreads"), cost.NewFamily("ShallowWarps")

// isShallow holds where the memory bounds the product, and a block that holds the whole depth reads little twice.
func isShallow(p *backend.Problem) bool {
	short, long, depth := min(p.M(), p.N()), max(p.M(), p.N()), p.K()
	switch {
	case short <= 16 && depth <= 256, short <= 128 && depth <= 16, short <= 64 && depth <= 32:
		return true
	default:
		return p.Batch > 1 && (long <= 48 && depth <= 128 || short <= 4 && depth <= 2048)
	}
}

// instructions is about how many a loop takes for one matrix, over all its threads.
func instructions(loop *kernels.SkinnyLoop, rows, cols, depth int64) float64 {
	tasks, outputs, loads := ceilDiv(rows, loop.TaskRows)*ceilDiv(cols, loop.TaskCols), float64(loop.TaskRows*loop.TaskCols), float64(loop.TaskRows+loop.TaskCols)
	if !loop.TensorCores {
		return tasks * (70 + 6*outputs + float64(depth)*(1.3*loads+outputs))
	}
	return tasks * (2900 + 1.5*outputs + ceilDiv(depth, loop.StepDepth())*loads*(24+2*float64(loop.StepDepth())))
}

// eachShallowWay has the loop with the fewest instructions and, if the product is long enough to pay for a second look, the
// best of the other kind. Unless the bits are free to change with the sizes, it keeps to the arithmetic of the portable GEMM.
func eachShallowWay(p *backend.Problem, key *gpu.Key, free bool, visit func(Way)) {
	const longBytes, worthALook = 4 << 20, 2
	// Tensor cores truncate as they add 16-bit products, which an f32 D would show.
	allowed := [2]bool{true, mayUseTensorCores(p, key) && p.D.Type == p.A.Type} // on threads, and on tensor cores
	if !free && p.A.Type != abi.I8 {
		loop, _ := portableLoop(p, key)
		allowed = [2]bool{!loop.TensorCores, loop.TensorCores}
	}
	loops, least := [2]*kernels.SkinnyLoop{}, [2]float64{math.Inf(1), math.Inf(1)}
	for _, loop := range kernels.ShallowLoops[p.A.Type] {
		kind := int(oneIf(loop.TensorCores))
		if count := instructions(loop, max(p.M(), p.N()), min(p.M(), p.N()), p.K()); allowed[kind] && count < least[kind] {
			loops[kind], least[kind] = loop, count
		}
	}
	for kind, loop := range loops {
		if other := least[1-kind]; loop == nil || least[kind] > other && (operandBytes(p) < longBytes || least[kind] > worthALook*other) {
			continue
		}
		if s := fitShallow(loop, p, key, !free || !key.MaySplit()); s != nil {
			visit(Way{s, shallowEstimate(s, p, key)})
		}
	}
}

// fitShallow returns nil if a block cannot hold the least tile.
func fitShallow(loop *kernels.SkinnyLoop, p *backend.Problem, key *gpu.Key, inOrder bool) *kernels.Shallow {
	s, short, long := &kernels.Shallow{SkinnyLoop: loop, Lanes: 1, InOrder: inOrder}, min(p.M(), p.N()), max(p.M(), p.N())
	// A warp's task is long along the rows. Threads should be neighbours in C and D.
	s.Product = kernels.ProductOf(p, key, s.TensorCores && p.N() > p.M() || !s.TensorCores && p.D.Order == abi.OrderRow)
	// A small product has small blocks, so that they fill the card, but still tasks for all their warps.
	const leastBytes, blocksPerSM, warps = 9000, 5, 4
	bytes := max(int64(operandBytes(p))/(blocksPerSM*int64(key.SMs)), leastBytes)
	if s.TensorCores {
		bytes = max(bytes, p.A.Type.Bytes((min(long, warps*s.TaskRows)+short)*(p.K()+short))*9/8)
	}
	if !s.Fit(bytes) || s.Blocks() > math.MaxInt32 {
		return nil
	}
	if !s.TensorCores && !s.InOrder {
		// Lanes share the depth to fill the block, and to keep f32 sums as accurate as NVIDIA's, which adds a vector's in pairs.
		const leastSteps, mostSteps = 8, 48
		for tasks := s.Tasks(); s.Lanes < 32 && s.Depth >= 2*leastSteps*s.Lanes && (2*tasks*s.Lanes <= int64(s.Threads) || p.D.Type.Bits() >= 32 && s.Depth > mostSteps*s.Lanes); {
			s.Lanes *= 2
		}
	}
	return s
}

// shallowEstimate counts for an SM, whose blocks share its time.
func shallowEstimate(s *kernels.Shallow, p *backend.Problem, key *gpu.Key) cost.Estimate {
	e := cost.Estimate{Family: shallowThreads}
	if s.TensorCores {
		e.Family = shallowWarps
	}
	blocks, w := ceilDiv(s.Blocks(), int64(key.SMs)), &e.Work
	threads, steps := s.Tasks()*s.Team(), ceilDiv(s.Depth, s.StepDepth()*s.Lanes)
	warps, waves := blocks*ceilDiv(threads, 32), math.Ceil(blocks/float64(s.PerSM))
	outputs, loads := float64(s.TaskRows*s.TaskCols), float64(s.TaskRows+s.TaskCols)
	w[cost.Launches], w[cost.Waves], w[cost.Stages], w[cost.Tiles], w[cost.MemoryBytes] = 1, waves, blocks, warps, operandBytes(p)
	w[cost.MultiplyAdds], w[cost.UnalignedBytes], w[cost.Outputs] = warps*steps*outputs, warps*steps*loads, warps*outputs
	if a, b := s.Gathers(); s.TensorCores && !a && !b {
		w[cost.UnalignedBytes] = 0
	}
	if s.InStrips() {
		w[cost.Tiles], w[cost.Handovers] = blocks*ceilDiv(s.TileRows, s.TaskRows), warps
		w[cost.UnalignedBytes] /= 2
	}
	w[cost.LoadedBytes] = blocks * float64(p.A.Type.Bytes(s.Matrices*(s.TileRows+s.TileCols)*s.Depth))
	w[cost.StoredBytes] = blocks * float64(p.D.Type.Bytes(s.Matrices*s.TileRows*s.TileCols))
	w[cost.ScatteredOutputs] = w[cost.Outputs] * oneIf(key.Alignment(p, backend.RoleD) < gpu.Aligned)
	w[cost.ReadOutputs] = w[cost.Outputs] * (oneIf(p.Epilogue != abi.EpilogueNone) + 3*oneIf(key.ReadsC || p.Epilogue&^abi.EpilogueBias > abi.EpilogueNone))
	w[cost.Runs], w[cost.SharedSums] = blocks*float64(s.Runs()), w[cost.Outputs]*math.Log2(float64(s.Lanes))
	// Aligned runs keep a warp's threads to a few banks.
	w[cost.Splits] = w[cost.UnalignedBytes] * (oneIf(p.DepthMajor(backend.RoleA)) + oneIf(p.DepthMajor(backend.RoleB))) * oneIf(p.A.Type.Bytes(s.Depth)%gpu.Aligned == 0)
	w[cost.Depth] = waves * ceilDiv(threads, int64(s.Threads)) * steps * loads
	return e
}
