package cpu

import (
	"sync"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

func init() {
	extensions = append(extensions, extension{
		name: "amx", rank: 30, disabledBy: DisableAVX512, install: installAMX,
		available: func() bool {
			return hasAVX512() && cpuid.CPU.Supports(cpuid.AVX512VBMI, cpuid.AMXTILE, cpuid.AMXBF16, cpuid.AMXINT8) && linuxSavesTiles()
		},
	})
}

// A task's sums, its block of A and the next must stay in the second-level cache, beside those of the
// core's other thread. The tile unit is too quick for anything further away.
const tileBlockRows, tileBlockCols = 256, 512

func installAMX(set *instructionSet) {
	floats := &kernel{
		packed: bf16, sum: f32, depthUnit: 32, speed: 500, blockDepth: 1024, multiply: multiplyBF16, inspect: leastExponent,
		suits: func(p *backend.Problem) bool { return fitsBF16(&p.A) && fitsBF16(&p.B) },
	}
	integers := &kernel{
		packed: i8, sum: i32, depthUnit: 64, speed: 1000, blockDepth: 2048,
		multiply: func(p *product) { amxMultiplyI8(p, &tileConfigs[p.cols], aheadStep(p)) },
		suits:    func(p *backend.Problem) bool { return fillsTile(32)(p) && mayUseTiles() },
	}
	for _, k := range []*kernel{floats, integers} {
		k.rows, k.cols, k.colUnit, k.blockRows, k.blockCols, k.shelves = 32, 32, 16, tileBlockRows, tileBlockCols, shelvesAlways
	}
	set.addKernels(floats, integers)
	floats.streams[alongDepth][bf16] = tileOrderStream(amxStreamBF16)
	for _, f := range []format{e4m3, e5m2} {
		table := bf16Bytes(dataTypes[f])
		set.addMover(turned, f, bf16, mover{run: func(m *move) { avx512TurnFP8(m, m.length/2, table) }, minLength: 32, minCount: 16})
		floats.streams[alongDepth][f] = tileOrderStream(func(p *product) { amxStreamFP8(p, table) })
	}
}

// tileOrderStream makes a stream of a routine that adds to product.to.
func tileOrderStream(add func(*product)) *stream {
	return &stream{rows: 32, depthUnit: 32, cols: 4, multiply: func(p *product) {
		startSums(p, 4)
		add(p)
		p.leastA = 0 // nothing has inspected A, so the tile unit may not continue these sums
	}}
}

// fitsBF16 reports whether every element of the operand, with its block scale, is exactly a bf16.
func fitsBF16(m *backend.Matrix) bool {
	if m.Scale.Depth() == 0 {
		return m.Type.IsNarrow() || m.Type.Real() == abi.BF16
	}
	return m.Type == abi.E2M1 && m.Scale.Type() != abi.F32
}

// bf16Bytes tabulates the low and the high bytes of an FP8 type's magnitudes as bf16.
func bf16Bytes(t abi.DataType) *[2][128]byte {
	table := new([2][128]byte)
	for code := range table[0] {
		wide := backend.Encode(abi.BF16, backend.Decode(t, uint64(code)))
		table[0][code], table[1][code] = byte(wide), byte(wide>>8)
	}
	return table
}

// multiplyBF16 uses the tile unit wherever no subnormal can arise, and its imitation elsewhere. The
// two agree bit for bit where both apply, so an element's value does not depend on which one it gets.
func multiplyBF16(p *product) {
	// With these exponents, the last bit of every product, and so of every sum, is at least 2⁻¹²⁶.
	const leastSum = 2*(127+7) - 126
	if a, b := int(p.leastA), int(p.leastB); a > 0 && b > 0 && a+b >= leastSum && mayUseTiles() {
		amxMultiplyBF16(p, &tileConfigs[p.cols], aheadStep(p))
		return
	}
	whole := *p
	p.across(imitateTiles, 1, p.cols)
	*p = whole
}

// leastExponent is the biased exponent of a block's smallest nonzero bf16, or one less.
func leastExponent(b block) uint8 { return uint8(leastBF16(b.at, 2*b.rows, b.cols, b.ld) >> 8) }

// aheadStep spreads the prefetching of the next panel of B over the steps of this product.
func aheadStep(p *product) int {
	return min(32*p.bCol/((p.rows+31)/32*p.depth/16)+1, 4*cacheLine)
}

// A tileConfig is the operand of LDTILECFG.
type tileConfig struct {
	palette  uint8
	_        [15]uint8
	rowBytes [16]uint16
	rows     [16]uint8
}

// tileConfigs has the kernels' tiles for each number of columns.
var tileConfigs = func() (configs [33]tileConfig) {
	for cols := range configs {
		first, rest := uint8(min(cols, 16)), uint8(max(cols-16, 0))
		c := tileConfig{palette: 1, rows: [16]uint8{first, first, rest, rest, first, rest, 16, 16}}
		for tile, rows := range c.rows {
			if rows > 0 {
				c.rowBytes[tile] = 64
			}
		}
		configs[cols] = c
	}
	return configs
}()

// The arguments of arch_prctl for the tiles' state.
const archGetSupported, archRequestPermission, tileDataFeature = 0x1021, 0x1023, 18

func linuxSavesTiles() bool {
	var features uint64
	_, _, errno := unix.RawSyscall(unix.SYS_ARCH_PRCTL, archGetSupported, uintptr(unsafe.Pointer(&features)), 0)
	return errno == 0 && features>>tileDataFeature&1 != 0
}

// mayUseTiles asks Linux for the tiles only once a product needs them, because from then on no thread
// of the process may have a signal stack too small for them. Linux refuses if one has that already.
var mayUseTiles = sync.OnceValue(func() bool {
	_, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, archRequestPermission, tileDataFeature, 0)
	return errno == 0
})

func amxMultiplyBF16(p *product, tiles *tileConfig, aheadStep int)
func amxMultiplyI8(p *product, tiles *tileConfig, aheadStep int)
func imitateTiles(p *product)
func amxStreamBF16(p *product)
func amxStreamFP8(p *product, table *[2][128]byte)

// leastBF16 is the least of twice the magnitude's code, less one, so that zero counts as the greatest.
// It reads count runs of a multiple of 64 bytes.
func leastBF16(at backend.Addr, bytes, count, ld int) uint16
