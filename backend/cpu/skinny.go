package cpu

import (
	"cmp"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// orient finds out whether the product is bound by reading one operand, as in decoding. That operand becomes the kernel's A.
func (p *plan) orient() {
	if ukernel.SwapsForGEMV(&p.Problem, p.kernel.Masks) {
		p.swap()
		if p.chooseSkinny(); p.gemv != nil || p.m >= ukernel.MinSwappedM || p.a.across != 1 {
			return
		}
		p.swap() // so few rows would not repay being transposed
	}
	p.chooseSkinny()
}

// chooseSkinny takes a large A, or a deep one of any size if a GEMV kernel does well on few rows.
func (p *plan) chooseSkinny() {
	if p.skinny = false; p.n > ukernel.MaxGEMVN || p.a.tiles != nil {
		return
	}
	p.chooseGEMV()
	large := p.a.format.Bytes(p.m)*min(p.k, ukernel.L1) > ukernel.L1
	g := p.gemv
	takesFewRows := g != nil && !p.isAxpy() && (g.MinM != 0 || p.m >= g.MR || g.Pack16 == nil && p.m*p.n <= ukernel.Lanes)
	if p.skinny = large || p.k > ukernel.MaxInOrderK && takesFewRows; !p.skinny {
		p.gemv, p.gemvMajor = nil, 0
	}
}

// shortGEMV is the kernel for a deep M-major A with short columns, if A is one.
func (p *plan) shortGEMV() *ukernel.GEMV {
	if a := &p.a; a.down != 1 || !a.isPlain() || !ukernel.IsShort(int64(p.m), int64(p.n), int64(p.k)) {
		return nil
	}
	return p.kernel.PartialGEMVs[ukernel.MNMajor][p.a.format]
}

func (p *plan) swap() {
	p.a, p.b, p.m, p.n, p.swapped = p.b, p.a, p.n, p.m, !p.swapped
}

// skinnyBlock follows A through memory, a few long runs at a time, because each of
// its elements is used too little to pay for any other order.
func (p *plan) skinnyBlock() (depth, rows int) {
	k, a := p.kernel, &p.a
	switch s := p.gemv; {
	case s == nil && (p.partialKC != 0 || p.m < 512) && a.down == a.spread: // whose runs are too short to follow
		return p.cacheBlock()
	case s == nil && p.partialKC != 0:
		return p.partialKC, k.MR
	case s == nil && a.down == a.spread:
		return max(16, 4*k.KR, k.KUnit), 2048
	case s == nil:
		return backend.RoundUp(min(ukernel.L1/2/k.Packed.Bytes(k.MR), 1024), 64), max(ukernel.L1/2/k.Packed.Bytes(max(k.PadK(p.k), 32)), k.MR)
	case p.isShortGEMV():
		return p.partialKC, s.MC()
	case p.isAxpy():
		return cmp.Or(p.partialKC, ukernel.MaxPartialKC), min(ukernel.L2/2/k.Sum.Bytes(max(p.n, 1)), s.MC())
	default:
		return min(p.k, ukernel.KChunk) &^ (s.KR - 1), s.MC()
	}
}

// chooseGEMV sets p.gemv, if a GEMV kernel can read A.
func (p *plan) chooseGEMV() {
	k, a := p.kernel, &p.a
	if a.complex {
		return
	}
	if a.down == 1 && (p.m > 1 || a.across != 1) { // one row of adjacent terms is K-major too
		if p.gemv = p.shortGEMV(); p.gemv != nil {
			p.gemvMajor = ukernel.MNMajor
			return
		}
		way := ukernel.MNMajor
		if depth := a.scales.Mode.Depth(); depth >= ukernel.PartialUnit {
			way = ukernel.MNMajorScaled
		} else if depth != 0 {
			return
		}
		if g := k.GEMVs[way][a.format]; g != nil && (g.MaxN == 0 || p.n <= g.MaxN) {
			p.gemv, p.gemvMajor = g, way
		}
		return
	}
	way := a.kMajor()
	s := k.GEMVs[way][a.format]
	if p.partialKC != 0 {
		s = k.PartialGEMVs[way][a.format]
	}
	if s == nil {
		return
	}
	if w := s.Wider; w != nil && p.n >= w.MinN && (p.partialKC == 0 || gcd(p.partialKC, p.k)%w.KR == 0) {
		s = w
	}
	tooWide := p.n > s.NR && s.Pack16 == nil
	splitsBytes := a.format == ukernel.E2M1 && (a.down|int(a.matrix.Stride))&1 != 0
	if !tooWide && a.across == 1 && p.k >= s.KR && !splitsBytes && (!s.NarrowB || p.b.isNarrow()) {
		p.gemv, p.gemvMajor = s, way
	}
}

// isNarrow reports whether all that the operand packs is within the range of f16.
func (f *operand) isNarrow() bool {
	return f.isPlain() && (f.format == ukernel.F16 || f.matrix.Type.IsNarrow())
}

func (f *operand) kMajor() int {
	if f.scales.Mode.Depth() != 0 {
		return ukernel.KMajorScaled
	}
	return ukernel.KMajor
}

// gemvKR is what the depth of a GEMV kernel's block is a multiple of.
func (p *plan) gemvKR() int {
	if p.partialKC != 0 {
		return ukernel.PartialUnit
	}
	return p.gemv.KR
}

// bAsPanel reports whether B is packed as A would be. That spares an N-major B its transposition.
func (p *plan) bAsPanel() bool {
	return p.gemv != nil && p.gemv.RowMajorSums || p.isShortGEMV() && p.b.down == 1 && p.b.across != 1 && !p.isAsPacked(&p.b)
}

func (p *plan) isAxpy() bool { return p.gemv != nil && p.gemv.Terms != 0 }

func (p *plan) isShortGEMV() bool {
	return p.gemv != nil && p.gemvMajor == ukernel.MNMajor && !p.isAxpy()
}

func (p *plan) aExceeds(bytes int) bool { return p.a.format.Bytes(p.m) > bytes/max(p.k, 1) }
