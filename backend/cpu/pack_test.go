package cpu

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
	"github.com/blaslt/blaslt/backend/reference"
)

// guardedBuffer ends at an unreadable page.
func guardedBuffer(t *testing.T, size int) (backend.Addr, []byte) {
	t.Helper()
	at := reference.Host.Alloc(int64(size))
	t.Cleanup(func() { reference.Host.Free(at) })
	return at, backend.Slice[byte](at, size)
}

func loadElement(f ukernel.Format, base backend.Addr, i int) float64 {
	if f == ukernel.I16 {
		return float64(*backend.At[int16](plus(base, 2*i)))
	}
	return backend.Load(f.Type(), base, int64(i))
}

func storeElement(f ukernel.Format, base backend.Addr, i int, x float64) {
	if f == ukernel.I16 {
		*backend.At[int16](plus(base, 2*i)) = int16(x)
	} else {
		backend.Store(f.Type(), base, int64(i), x)
	}
}

// awkwardValue is at or beside a value of the target format, a tie between two, or anything at all.
func awkwardValue(random *rand.Rand, to ukernel.Format) float64 {
	if to == ukernel.I16 {
		return float64(random.IntN(256) - 128) // only int8 is packed as i16
	}
	mask := uint64(1)<<to.Bits() - 1
	code := random.Uint64() & mask
	x := backend.Decode(to.Type(), code)
	if random.IntN(2) == 0 {
		x = (x + backend.Decode(to.Type(), (code+1)&mask)) / 2
	}
	switch random.IntN(8) {
	case 0:
		return backend.Decode(abi.F32, random.Uint64())
	case 1:
		return []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1.5 * backend.Largest(to.Type())}[random.IntN(4)]
	case 2, 3:
		return float64(math.Nextafter32(float32(x), float32(random.NormFloat64())*math.MaxFloat32))
	default:
		return x
	}
}

// Every pack kernel, not only the best, must agree with backend.Decode and backend.Encode and stay inside its runs.
func TestPackKernels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for how := range ukernel.PackOps {
		for from := range ukernel.Formats {
			for to := range ukernel.Formats {
				for m := instructionSets()[0].Packs[how][from][to]; m != nil; m = m.Next {
					for extra := range 12 {
						length, count := max(m.MinLength, 1)+extra*extra, max(m.MinCount, 1)+extra*3%20
						if from == ukernel.E2M1 || to == ukernel.E2M1 {
							length = backend.RoundUp(length, 2)
						}
						switch {
						case m.Pads:
						case how == ukernel.Transposed:
							length = backend.RoundUp(length, to.Group())
						case how == ukernel.Scaled:
							length = backend.RoundUp(length, ukernel.Lanes)
						case how == ukernel.Interleaved:
							count = backend.RoundUp(count, to.Group())
						}
						checkPack(t, random, m, how, from, to, length, count)
					}
				}
			}
		}
	}
}

func checkPack(t *testing.T, random *rand.Rand, m *ukernel.Pack, how ukernel.PackOp, from, to ukernel.Format, length, count int) {
	t.Helper()
	const gap = 6
	layers, factors := 2, make([]float32, count*length)
	toLength, toCount := length, count
	place := func(run, i int) (int, int) { return run, i }
	switch group := to.Group(); how {
	case ukernel.Scaled:
		layers = 1
		for i := range factors {
			factors[i] = float32(backend.Decode(abi.E4M3, random.Uint64N(127)))
		}
		fallthrough
	case ukernel.Transposed:
		toLength, toCount = count*group, backend.CeilDiv(length, group)
		place = func(run, i int) (int, int) { return i / group, run*group + i%group }
	case ukernel.Interleaved:
		toLength, toCount = length*group, backend.CeilDiv(count, group)
		place = func(run, i int) (int, int) { return run / group, i*group + run%group }
	default:
	}
	spread := 1
	if how == ukernel.Reals || how == ukernel.Imaginaries {
		spread = 2
	}
	fromLD, toLD := spread*length+gap, toLength+gap
	source, raw := guardedBuffer(t, from.Bytes(layers*count*fromLD-gap))
	gotAt, got := guardedBuffer(t, to.Bytes(layers*toCount*toLD-gap))
	wantAt, want := guardedBuffer(t, len(got))
	for i := range raw {
		raw[i] = byte(random.Uint32())
	}
	// Some pack kernels start again if they meet a NaN or a subnormal, so some blocks have none, or one at most.
	tame, lone := random.IntN(2) == 0, random.IntN(layers*count*length)
	for e := range layers * count * length {
		layer, run, i := e/length/count, e/length%count, e%length
		at := (layer*count+run)*fromLD + spread*i
		if how == ukernel.Imaginaries {
			at++
		}
		if from <= ukernel.F64 || from == to {
			x := awkwardValue(random, to)
			if tame && !(math.Abs(x) >= 0x1p-126) && e != lone {
				x = 0
			}
			storeElement(from, source, at, x)
		}
		toRun, j := place(run, i)
		x := loadElement(from, source, at)
		if how == ukernel.Scaled {
			x *= float64(factors[i/ukernel.Lanes*count+run])
		}
		storeElement(to, wantAt, (layer*toCount+toRun)*toLD+j, x)
	}
	job := &ukernel.PackArgs{
		From: source, To: gotAt, Length: length, Count: count, Layers: layers, Scales: heapAddress(factors), ScalesLD: 4 * count,
		FromRun: from.Bytes(fromLD), ToRun: to.Bytes(toLD), FromLayer: from.Bytes(count * fromLD), ToLayer: to.Bytes(toCount * toLD),
	}
	m.Run(job)
	if m.FindsMinExp {
		least := uint16(math.MaxUint16)
		for _, code := range backend.Slice[uint16](gotAt, len(got)/2) {
			least = min(least, code<<1-1)
		}
		if job.MinExp != uint8(least>>8) {
			t.Errorf("op %d, %d runs of %d: the least exponent is %d, not %d", how, count, length, least>>8, job.MinExp)
		}
	}
	for i := 0; to <= ukernel.F64 && i < len(got)/to.Bytes(1); i++ {
		if math.IsNaN(loadElement(to, gotAt, i)) && math.IsNaN(loadElement(to, wantAt, i)) {
			copy(got[to.Bytes(i):], want[to.Bytes(i):to.Bytes(i+1)]) // a wide NaN may have any payload
		}
	}
	if !bytes.Equal(got, want) {
		t.Fatalf("op %d, %v to %v, %d runs of %d:\n got %x\nwant %x", how, from, to, count, length, got, want)
	}
}
