package cpu

import (
	"cmp"
	"slices"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A small product takes less time to multiply than to set up. So the small-batch driver (smallbatch.go) takes several
// at a time through each step. It takes a thin product, or a thin transform, as a batch of blocks of columns.

// smallBytes is the most that one product keeps of an operand. Several together keep a third of that, so that all three
// operands fit in the first-level cache.
const smallBytes = ukernel.StagingBytes

// smallBatching is how a plan runs small products.
type smallBatching struct {
	method     smallMethod
	smallBatch int // how many at a time
	smallCols  int // of a task
	smallLD    int // of the sums, in elements
	// stacked says that the epilogue takes all of a task's products at once.
	stacked bool
}

// A smallMethod is where the sums come from.
type smallMethod int

const (
	notSmall     smallMethod = iota
	unpacked                 // Kernel.Small
	dots                     // Kernel.Dots
	packed                   // the microkernel, for one product after another
	complexParts             // Kernel.Small, for each part
	transformed              // they are a transform's A
)

// planSmall reports whether the small-batch driver takes the problem.
func (p *plan) planSmall() bool {
	k, bare := p.kernel, p.bare
	switch {
	case p.parts == 2:
		p.planSmallComplex()
	case !p.mayBeSmall():
	case k != nil && k.Sum == ukernel.I32 && min(p.m, p.n) <= ukernel.Lanes/2 && p.k <= 2*ukernel.Lanes:
		// f32 holds these sums exactly, and has the kernels.
		if i := slices.IndexFunc(p.isa.Kernels, func(k *ukernel.Kernel) bool { return k.Sum == ukernel.F32 && k.Small != nil }); i >= 0 {
			p.kernel, p.bare = p.isa.Kernels[i], false
			p.chooseMethod()
		}
	default:
		p.chooseMethod()
	}
	if p.method == notSmall {
		p.kernel, p.bare = k, bare
		return false
	}
	p.mc, p.stripCols, p.tasks = p.m, 2*ukernel.Lanes, backend.CeilDiv(p.n, p.smallCols)
	return true
}

func (p *plan) chooseMethod() {
	k := p.kernel
	switch p.stacked = p.mayStack(); {
	case k == nil && p.stacked:
		p.planTransformed()
	case k == nil:
	case k.Dots != nil && p.stacked && p.m*p.n <= 3 && p.k >= 8 && p.k <= ukernel.KChunk && p.Batch >= ukernel.DotsM &&
		(p.a.across == 1 && p.b.across == 1 || p.k > ukernel.MaxInOrderK):
		p.partialKC = p.choosePartialKC()
		p.kc = cmp.Or(p.partialKC, min(p.k, ukernel.MaxPartialKC))
		p.method, p.smallCols, p.smallLD = dots, p.n, p.m
		p.smallBatch = max(smallBytes/2/k.Sum.Bytes(p.m*p.n*p.kc)&^(ukernel.DotsM-1), ukernel.DotsM)
		if p.takesBF16Dots() {
			p.smallBatch = padRows(2 * p.smallBatch)
		}
	case p.k > ukernel.MaxInOrderK:
	case k.Small != nil:
		p.planSmallKernel()
	case p.stacked && int(p.Batch) >= p.Threads:
		p.planPacked()
	}
}

func (p *plan) mayBeSmall() bool {
	return p.m > 0 && p.n > 0 && (p.k > 0 || p.kernel == nil) && !p.Epilogue.SumsD() && !p.sumsOverK() &&
		p.a.isStackable() && p.a.isPlain() && p.b.isStackable() && p.b.isPlain()
}

// mayStack reports whether the epilogue treats every element alike, apart from its C, its bias and its aux.
func (p *plan) mayStack() bool {
	plainAux := !p.Epilogue.AuxIsMask() && p.aux.isStackable() && p.Aux.Scale == backend.ScaleNone && !p.AmaxAux
	return (!p.Epilogue.HasAux() || plainAux) && p.Fill == abi.FillFull && !p.PointerMode.AlphaIsVector() && !p.coefficientsVary &&
		p.A.Scale != backend.ScaleOuter && p.B.Scale != backend.ScaleOuter && p.C.Scale.IsUniform() &&
		p.D.Scale != backend.ScalePerBatch && p.OutScale == backend.ScaleNone && (p.parts == 2 || p.c.isStackable() && p.d.isStackable())
}

func (p *plan) planTransformed() {
	if p.d.down != 1 && p.m > 1 || p.n == 1 && p.m > smallBytes/8 {
		p.m, p.n, p.swapped = p.n, p.m, true
	}
	if p.m < 2*ukernel.Lanes || p.wide.Bytes(p.m) <= smallBytes/p.n {
		p.smallLD = p.m
		p.fitSmall(transformed, p.wide.Bytes(p.m))
	} else if p.swapped {
		p.m, p.n, p.swapped = p.n, p.m, false
	}
}

// planSmallKernel puts the vectors along whichever side of D is cheaper.
func (p *plan) planSmallKernel() {
	size := max(p.kernel.Sum.Bytes(1), p.wide.Bytes(1))
	cycles := func(m, n, stepOfA, stepOfD int) float64 {
		transposing := func(cols, step int) float64 {
			switch {
			case step == 1 || m == 1:
				return 0
			case min(m, cols) < 4:
				return 1.5 * float64(m) * float64(cols)
			}
			return 0.3 * float64(m) * float64(cols)
		}
		return float64(backend.CeilDiv(m*size, ukernel.CacheLine))*float64(n)*float64(p.k+2)/2 + transposing(p.k, stepOfA) + transposing(n, stepOfD)
	}
	ld := func(m int) int {
		if p.stacked {
			return m
		}
		return padRows(m)
	}
	fits := func(m, n int) bool {
		isSmall := size*max(ld(m), p.k) <= smallBytes/n && size*p.k <= smallBytes/m && int(p.Batch) >= p.Threads
		thinK := 2 * ukernel.Lanes
		if m > 4 && p.a.format == p.b.format && p.b.format == p.kernel.Sum { // otherwise a GEMV soon does better
			thinK *= 4
		}
		return isSmall || size*m < 2*ukernel.CacheLine && p.k <= thinK
	}
	asItIs, swapped := cycles(p.m, p.n, p.a.down, p.d.down), cycles(p.n, p.m, p.b.down, p.d.across)
	switch {
	case fits(p.n, p.m) && swapped < asItIs:
		p.swap()
	case fits(p.m, p.n) && (asItIs < 2*swapped || p.n < 4*ukernel.Lanes): // else it is a GEMV in axpy form
	default:
		return
	}
	p.smallLD = ld(p.m)
	p.fitSmall(unpacked, size*max(p.smallLD, p.k))
}

// fitSmall cuts tasks, given the most bytes that a column of B or D takes.
func (p *plan) fitSmall(method smallMethod, column int) {
	p.method, p.smallBatch, p.smallCols = method, 1, p.n
	if column > smallBytes/p.n {
		p.smallCols = max(smallBytes/3/column&^31, 32) // rows of a swapped D share bytes of a mask, and blocks of scales
		return
	}
	bytes := column * p.n
	if p.kernel != nil {
		bytes = max(bytes, p.kernel.Packed.Bytes(p.panelRows()*p.kernel.PadK(p.k)))
	}
	p.smallBatch = max(smallBytes/3/bytes, 1)
}

// planPacked needs pack kernels for each panel of A, and for B.
func (p *plan) planPacked() {
	k, ld := p.kernel, backend.RoundUp(p.m, p.kernel.MR)
	depth, column := k.Packed.Bytes(k.PadK(p.k)), max(p.wide.Bytes(ld), k.Sum.Bytes(ld))
	if max(column, depth) > smallBytes/p.n || depth > smallBytes/ld || !p.canPackStackOfB() {
		return
	}
	if p.AmaxD && ld != p.m && !k.Masks { // the padding would count
		return
	}
	for _, rows := range [...]int{min(p.m, k.MR), p.m + k.MR - ld} {
		if op, length, runs := p.packingOfA(rows); p.isa.FindPack(op, p.a.format, k.Packed, length, runs) == nil {
			return
		}
	}
	if p.smallLD = ld; k.Masks {
		p.smallLD = p.m
	}
	p.fitSmall(packed, max(column, depth))
}

// canPackStackOfB reports whether B has a pack kernel, or if it is N-major two: one that makes words, and one that transposes them.
func (p *plan) canPackStackOfB() bool {
	packed := p.kernel.Packed
	if p.b.across == 1 {
		return p.isa.FindPack(ukernel.Straight, p.b.format, packed, p.k, 1) != nil
	}
	return p.isa.FindPack(ukernel.Interleaved, p.b.format, packed, p.n, p.k) != nil &&
		p.isa.FindPack(ukernel.Transposed, packed, packed, p.n*packed.Group(), backend.CeilDiv(p.k, packed.Group())) != nil
}

// packingOfA says how to pack so many rows of A.
func (p *plan) packingOfA(rows int) (op ukernel.PackOp, length, runs int) {
	switch {
	case p.a.down != 1:
		return ukernel.Transposed, p.k, rows
	case p.kernel.Packed.Group() > 1:
		return ukernel.Interleaved, rows, p.k
	default:
		return ukernel.Straight, rows, p.k
	}
}

// panelRows is how many rows of A a product keeps.
func (p *plan) panelRows() int {
	if p.method == packed {
		return backend.RoundUp(p.m, p.kernel.MR)
	}
	return p.m
}
