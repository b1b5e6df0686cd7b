package x86

import (
	"math"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A wideDot is a kernel of _generate/avx512_dot.go. It takes its format's table.
type wideDot func(p *args, table unsafe.Pointer, tall bool) uint16

// A wideDotFormat is all that it takes to run one.
type wideDotFormat struct {
	stored, packed ukernel.Format
	run            wideDot
	exact          wideDot // if set, takes one column at a time again where run may have flushed a subnormal
	table          unsafe.Pointer
	mostCols       int
}

func addAVX512GEMVs(k *ukernel.Kernel) {
	for f, run := range map[ukernel.Format]wideDot{f32: avx512DotF32, f16: avx512DotF16, bf16: avx512DotBF16} {
		k.PartialGEMVs[ukernel.KMajor][f] = wideDotFormat{stored: f, packed: f32, run: run, mostCols: 8}.gemv()
	}
	fp4 := wideDotFormat{stored: e2m1, packed: f32, run: avx512DotScaledE2M1, table: unsafe.Pointer(&ukernel.E2M1Values()[0]), mostCols: 6}.gemv()
	fp4.MaxM = k.PartialGEMVs[ukernel.KMajorScaled][e2m1].MaxM
	k.PartialGEMVs[ukernel.KMajorScaled][e2m1] = fp4
}

func addAVX512Axpys(k *ukernel.Kernel) {
	for f, run := range map[ukernel.Format]func(*args){
		f32: avx512AxpyF32, f16: avx512AxpyF16, bf16: avx512AxpyBF16, e4m3: avx512AxpyE4M3, e5m2: avx512AxpyE5M2,
	} {
		k.GEMVs[ukernel.MNMajor][f] = &ukernel.GEMV{MR: k.MR, MaxM: ukernel.AxpyM, KR: 1, Terms: min(f.Bits(), 16), NR: 8, Run: run}
	}
	for f, run := range map[ukernel.Format]func(*args){e4m3: avx512AxpyScaledE4M3, e5m2: avx512AxpyScaledE5M2} {
		k.GEMVs[ukernel.MNMajorScaled][f] = &ukernel.GEMV{MR: k.MR, MaxM: ukernel.AxpyM / 4, KR: 1, Terms: ukernel.PartialUnit / ukernel.Partials, NR: 8, Run: run}
	}
}

func addAVX512Shorts(k *ukernel.Kernel) {
	for f, run := range map[ukernel.Format]func(*args){f32: avx512ShortF32, f16: avx512ShortF16, bf16: avx512ShortBF16} {
		k.PartialGEMVs[ukernel.MNMajor][f] = &ukernel.GEMV{MR: 1, MaxM: 512, KR: ukernel.PartialUnit, NR: 6, Run: run}
	}
}

func (f wideDotFormat) gemv() *ukernel.GEMV {
	g := &ukernel.GEMV{MR: 8, MaxM: 64, KR: ukernel.PartialUnit, NR: ukernel.MaxGEMVN, Run: f.multiply}
	if f.stored == i8 {
		g.KR *= 2
	}
	if f.stored != e2m1 {
		g.MinM = 4
	}
	return g
}

// multiply takes each slab of rows through all the groups of columns, while it prefetches the next.
func (f *wideDotFormat) multiply(p *args) {
	a, b, from, to, scales, m, n := p.A, p.B, p.From, p.To, p.Scales, p.M, p.N
	const slab = 16 // rows
	groups := backend.CeilDiv(n, f.mostCols)
	iterationBytes, rowBytes := f.stored.Bytes(ukernel.PartialUnit), f.stored.Bytes(p.K*f.packed.Group())
	if f.stored == i8 { // whose sums are exact in any order
		p.PartialK, iterationBytes = p.K, 2*iterationBytes
	}
	for i := 0; i < m; i += slab {
		i = min(i, m-4)
		p.M = min(slab, m-i)
		tall, tileRows := n <= 2 && f.mostCols == 8 && p.M > 8 && (f.stored != f32 || p.M < slab), 8 // or else the sums would wait on each other
		if tall {
			tileRows = slab
		}
		ahead := p.NextA
		if i+slab < m {
			ahead = ukernel.Plus(a, (i+slab)*p.AStep)
		}
		p.FetchA = ukernel.Cursor{At: ahead, End: math.MaxInt, Step: tileRows * iterationBytes / groups}
		if p.AStep > rowBytes+rowBytes/8 {
			p.FetchA.End, p.FetchA.Run, p.FetchA.LD = ukernel.Plus(ahead, rowBytes), rowBytes, p.AStep
		}
		aim := func(j, cols int) {
			p.A, p.Scales, p.B, p.N = ukernel.Plus(a, i*p.AStep), ukernel.Plus(scales, 4*i), ukernel.Plus(b, j*p.BCol), cols
			if p.To = ukernel.Plus(to, 4*i+j*p.ToLD); from != 0 {
				p.From = ukernel.Plus(from, 4*i+j*p.FromLD)
			}
		}
		for j, width := 0, backend.CeilDiv(n, groups); j < n; j += width {
			aim(j, min(width, n-j))
			least := exponentOf(f.run(p, f.table, tall))
			if f.stored != bf16 {
				least = ukernel.MinNarrowExponent
			}
			p.MinExpA = min(p.MinExpA, least) // of all the rows, for the microkernel that adds their last terms
			for column := j; f.exact != nil && !staysNormal(p) && column < min(j+width, n); column++ {
				aim(column, 1)
				f.exact(p, f.table, false)
			}
		}
	}
	p.A, p.B, p.From, p.To, p.M, p.N = a, b, from, to, m, n
}

var dotF64 = &ukernel.GEMV{MR: 8, MinM: 4, MaxM: 64, KR: 8, NR: 6, Run: inOrderF64}

// inOrderF64 cuts the rows evenly, because a few would take as long as eight.
func inOrderF64(p *args) {
	a, to, m := p.A, p.To, p.M
	for i, calls := 0, backend.CeilDiv(m, 16); calls > 0; i, calls = i+p.M, calls-1 {
		p.A, p.To, p.M = ukernel.Plus(a, i*p.AStep), ukernel.Plus(to, 8*i), (m-i)/calls
		avx512InOrderF64(p)
	}
	p.A, p.To, p.M = a, to, m
}

func avx512InOrderF64(p *args)

func avx512DotBF16(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotF16(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotF32(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotI8(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotPairsBF16(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotPairsFP8(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotScaledE2M1(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotSubnormalPairsBF16(p *args, table unsafe.Pointer, tall bool) uint16
func avx512DotSubnormalPairsFP8(p *args, table unsafe.Pointer, tall bool) uint16

func avx512ShortBF16(p *args)
func avx512ShortF16(p *args)
func avx512ShortF32(p *args)

func avx512AxpyBF16(p *args)
func avx512AxpyE4M3(p *args)
func avx512AxpyE5M2(p *args)
func avx512AxpyF32(p *args)
func avx512AxpyF16(p *args)
func avx512AxpyScaledE4M3(p *args)
func avx512AxpyScaledE5M2(p *args)
