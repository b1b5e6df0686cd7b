package route

import (
	"math"
	"math/bits"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

// deep is the GEMM that splits a long depth over the card, for a small D or a few columns of f32.
var deep = Route{
	Name: "deep", Supports: skinnyFeatures &^ Pedantic, BeatsAligned: true,
	Contests: func(p *backend.Problem, _ *gpu.Key) bool { return isDeep(p) && p.M()*p.N()*p.Batch > 1 }, // NVIDIA is good at one dot
	Propose: func(r *Request) (*Candidate, error) {
		p, key := r.Problem, &r.Key
		takesAll := r.Vendor == nil && p.K() >= leastFixedSplitDepth
		if !takesAll && !isDeep(p) {
			return nil, errNotSkinny
		}
		if !takesAll && r.Vendor == nil && (p.A.Type.Bits() != 16 || !keepsBits(p, key)) {
			return nil, errOtherBits
		}
		if err := checkDeep(p, key); err != nil {
			return nil, err
		}
		best, least := new(kernels.Deep), math.Inf(1)
		weigh := func(d kernels.Deep) {
			e := deepEstimate(&d, p, key)
			if seconds := e.Seconds(key.Context); seconds < least {
				*best, least = d, seconds
			}
		}
		if r.Vendor == nil {
			eachFixedSplit(p, key, weigh)
		} else {
			eachDeepWay(p, key, weigh)
		}
		if r.Vendor != nil && r.Best != nil && truncatesMore(best, p, r.Best.Kernel) {
			return nil, gpu.Decline("NVIDIA's kernel may be more accurate")
		}
		// The way, and so the bits, do not depend on the scratch memory.
		best.InTurn = best.InTurn || best.Scratch() > max(key.Pool, int64(key.Workspace))
		if !best.Fit() || best.Blocks() > math.MaxInt32 {
			return nil, errTooLarge
		}
		e := deepEstimate(best, p, key)
		c := skinnyCandidate(r, best, &e, deepMargin)
		c.Scratch = best.Scratch()
		return c, nil
	},
}

const errSplitsK = gpu.Decline("it splits k")

// From this depth on, ptx splits k, and so must give the deep GEMM every m and n.
const leastFixedSplitDepth = 1 << 16

var deep16, deepWide = cost.NewFamily("Deep16"), cost.NewFamily("DeepWide")

func isDeep(p *backend.Problem) bool {
	const fewVectors, mostOutputs = 16, 1 << 14
	depth, outputs := p.K(), p.M()*p.N()
	return depth >= 256 && min(p.M(), p.N()) <= fewVectors && p.A.Type.Bits() >= 32 || depth >= 2048 && outputs <= min(mostOutputs, depth/2)
}

// checkDeep must not turn on m, n or the batch.
func checkDeep(p *backend.Problem, key *gpu.Key) error {
	const largestDepth = 1 << 30
	switch {
	case kernels.DeepLoops[p.A.Type] == nil || !mayUseTensorCores(p, key):
		return errNoKernel
	case !key.MaySplit():
		return errSplitsK
	case p.K() > largestDepth:
		return errTooLarge
	}
	return checkSkinnyCard(p, key)
}

// truncatesMore reports whether D would show the tensor cores' truncation of 16-bit sums, and NVIDIA's kernel has less of
// that. Its kernels for vectors have none.
func truncatesMore(d *kernels.Deep, p *backend.Problem, theirs VendorKernel) bool {
	const hiddenChain, unknownSplits = 1 << 14, 128
	if p.A.Type.Bits() != 16 || p.D.Type.Bits() == 16 && d.Share/d.Layers <= hiddenChain {
		return false
	}
	if theirs.Splits < 1 {
		theirs.Splits = unknownSplits
	}
	return theirs.TileRows == 0 || theirs.Splits > d.Parts*d.Splits*d.Layers
}

// powerOfTwo is the least that is at least x / y.
func powerOfTwo(x, y int64) int64 { return 1 << bits.Len64(uint64(backend.CeilDiv(x, y)-1)) }

// widestDeep has a tile that covers as much of D as a block can. Small tasks are for a D that they fill better, and for a
// short product, whose warps would wait for each other.
func widestDeep(p *backend.Problem, key *gpu.Key) kernels.Deep {
	const shortBytes = 12 << 20
	d := kernels.Deep{Product: kernels.ProductOf(p, key, p.N() > p.M()), Parts: 1, Splits: 1}
	rows, cols := min(powerOfTwo(d.Rows, 16), 2)*16, min(powerOfTwo(d.Cols, 8), 4)*8
	if p.A.Type.Bits() > 16 && (cols == 8 || cols == 16 && operandBytes(p) < shortBytes) {
		rows = 16
	}
	for _, loop := range kernels.DeepLoops[p.A.Type] { // from the smallest up
		if loop.TaskRows <= rows && loop.TaskCols <= cols {
			d.SkinnyLoop = loop
		}
	}
	if d.Across = powerOfTwo(d.Cols, d.TaskCols); d.Cols > 64 {
		d.Across = 2
	}
	d.Down = min(powerOfTwo(d.Rows, d.TaskRows), kernels.DeepWarps/d.Across)
	d.Layers = kernels.DeepWarps / d.Across / d.Down
	return d
}

// share splits the depth up to so many ways, and leaves no part empty.
func share(d kernels.Deep, parts, splits int64) kernels.Deep {
	d.Share = backend.RoundUp(backend.CeilDiv(d.Depth, parts*splits), 32)
	d.Splits = min(splits, backend.CeilDiv(d.Depth, d.Share))
	d.Parts = backend.CeilDiv(d.Depth, d.Share*d.Splits)
	return d
}

// eachDeepWay has a cluster for each tile, with tiles of each height. If those cannot fill the card, it has parts too. They
// keep to the workspace that PyTorch lends.
func eachDeepWay(p *backend.Problem, key *gpu.Key, visit func(kernels.Deep)) {
	const leastShare, shortBytes, portableCluster, mostScratch = 64, 3 << 20, 8, 1 << 20
	widest, sms, ways := widestDeep(p, key), int64(key.SMs), max(p.K()/leastShare, 1)
	// An SM holds two blocks, but clusters of more do not fill all the places.
	room := func(splits int64) int64 {
		if splits > 2 {
			return max(sms*16/9, 2)
		}
		return 2 * sms
	}
	blocks := room(portableCluster)
	if operandBytes(p) < shortBytes {
		blocks = sms
	}
	for d := widest; d.Down > 0; d.Down, d.Layers = d.Down/2, d.Layers*2 {
		tiles := d.Tiles() * d.Batch
		splits := min(blocks/tiles, ways, key.MaxCluster)
		if splits > portableCluster && tiles*splits > sms {
			splits = portableCluster
		}
		if splits < 2 && 2*tiles <= room(2) {
			splits = min(2, key.MaxCluster)
		}
		if splits = max(splits, 1); 2*tiles*splits > sms || d.Down == 1 {
			visit(share(d, 1, splits))
		}
		if tiles > sms {
			return
		}
	}
	tiles, mostParts := widest.Tiles()*widest.Batch, mostScratch/(p.Batch*p.M()*p.N()*max(p.A.Type.Bytes(1), 4))
	for perSM := int64(1); perSM <= 2 && mostParts > 1 && tiles*portableCluster < sms; perSM++ {
		splits := min(powerOfTwo(min(perSM*sms/tiles, ways), mostParts), portableCluster, key.MaxCluster)
		visit(share(widest, max(min(min(perSM*room(splits)/2/tiles, ways)/splits, mostParts), 1), splits))
	}
}

// eachFixedSplit yields ways whose bits follow from k alone: each part is one chain of sums.
func eachFixedSplit(p *backend.Problem, key *gpu.Key, visit func(kernels.Deep)) {
	const leastShare, mostParts, largestBatch = 512, 256, 65535
	d := widestDeep(p, key)
	if d = share(d, 1, 1); d.Depth >= leastFixedSplitDepth {
		d = share(d, min(d.Depth/leastShare, mostParts), 1)
	}
	if d.Layers = 1; d.Batch <= largestBatch && d.Scratch() <= key.ScratchLimit() {
		visit(d)
	}
	for d.InTurn = true; d.Down > 0; d.Down /= 2 {
		visit(d)
	}
}

// deepEstimate counts for an SM whose blocks take turns at its work, and sit through their waits together.
func deepEstimate(d *kernels.Deep, p *backend.Problem, key *gpu.Key) cost.Estimate {
	e := cost.Estimate{Family: deepWide}
	if p.A.Type.Bits() == 16 {
		e.Family = deep16
	}
	sms, turns, w := float64(key.SMs), 1.0, &e.Work
	if d.Splits > 2 {
		sms *= 0.9 // a cluster must fit in one group of SMs
	}
	if d.InTurn {
		turns = float64(d.Parts)
	}
	tileRows, tileCols := d.Tile()
	rows, cols := min(tileRows, d.Rows), min(tileCols, d.Cols)
	perSM := math.Ceil(float64(d.Blocks()) / sms)
	blocks, waves, steps := turns*perSM, turns*math.Ceil(perSM/float64(d.PerSM)), ceilDiv(d.Share, d.StepDepth())
	tasks, outputs := ceilDiv(rows, d.TaskRows)*ceilDiv(cols, d.TaskCols), float64(tileRows*cols)
	gathersA, gathersB := d.Gathers()
	gathered := float64(d.TaskRows)*oneIf(gathersA) + float64(d.TaskCols)*oneIf(gathersB)
	loaded := float64(p.A.Type.Bytes((rows + cols) * d.Share))
	w[cost.Launches], w[cost.Reductions], w[cost.MemoryBytes] = 1, oneIf(d.Scratch() > 0), operandBytes(p)
	w[cost.MultiplyAdds], w[cost.UnalignedBytes], w[cost.LoadedBytes] = blocks*tasks*steps*float64(d.TaskRows*d.TaskCols), blocks*tasks*steps*gathered, blocks*loaded
	w[cost.Tiles], w[cost.Waves], w[cost.Stages], w[cost.Clusters] = blocks, waves, waves*loaded, waves*oneIf(d.Splits > 1)
	w[cost.SharedSums], w[cost.Outputs], w[cost.ReadOutputs] = blocks*outputs*float64(d.Layers), blocks*outputs/float64(d.Splits), float64(d.Scratch())/sms
	w[cost.Handovers], w[cost.Splits] = w[cost.Reductions]*float64(d.Parts), waves*steps/float64(d.Layers)*(16+gathered)
	w[cost.Runs] = blocks * float64(d.Share) * (oneIf(!p.DepthMajor(backend.RoleA)) + oneIf(!p.DepthMajor(backend.RoleB))) * oneIf(d.Tiles() > 1)
	return e
}
