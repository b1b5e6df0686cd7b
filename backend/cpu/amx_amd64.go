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
			return hasAVX512() && cpuid.CPU.Supports(cpuid.AVX512DQ, cpuid.AVX512VBMI, cpuid.AVX512BF16, cpuid.AMXTILE, cpuid.AMXBF16, cpuid.AMXINT8) && linuxSavesTiles()
		},
	})
}

// A task's sums, its block of A and the next must stay in the second-level cache, beside those of the
// core's other thread. The tile unit is too quick for anything further away.
const tileBlockRows, tileBlockCols = 256, 512

func installAMX(set *instructionSet) {
	inBF16 := func(p *backend.Problem) bool { return fitsBF16(&p.A) && fitsBF16(&p.B) }
	tiny := &kernel{
		packed: f32, sum: f32, rows: 16, cols: 16, depthUnit: 1, strided: true, speed: 30, multiply: imitateTilesF32,
		suits: func(p *backend.Problem) bool {
			return inBF16(p) && !p.D.Type.IsComplex() && max(p.M(), p.N()) <= 16 && p.K() <= 512/max(p.N(), 1)
		},
	}
	floats := &kernel{
		packed: bf16, sum: f32, depthUnit: 32, speed: 500, blockDepth: 1024, multiply: multiplyBF16, inspect: leastExponent, suits: inBF16,
	}
	integers := &kernel{
		packed: i8, sum: i32, depthUnit: 64, speed: 1000, blockDepth: 2048,
		multiply: func(p *product) { amxMultiplyI8(p, &tileConfigs[p.cols]) },
		suits: func(p *backend.Problem) bool {
			return p.M() >= 32 && (p.N() > 4 || liesAlongDepth(&p.A)) && mayUseTiles()
		},
	}
	for _, k := range []*kernel{floats, integers} {
		k.rows, k.cols, k.colUnit, k.blockRows, k.blockCols = 32, 32, 16, tileBlockRows, tileBlockCols
		k.gait, k.rest, k.takesLines = gait{words: 16, mostLines: 8}, restTiles, true
	}
	addAMXStreams(floats, integers)
	set.addKernels(tiny, floats, integers)
	addAMXMovers(set)
}

// fitsBF16 reports whether every element of the operand, with its block scale, is exactly a bf16.
func fitsBF16(m *backend.Matrix) bool {
	if m.Scale.Depth() == 0 {
		return m.Type.IsNarrow() || m.Type.Real() == abi.BF16
	}
	return m.Type == abi.E2M1 && m.Scale.Type() != abi.F32
}

// tilesSuffice reports whether the tile unit is there to use, and no subnormal can arise in it.
func tilesSuffice(p *product) bool {
	// With these exponents, the last bit of every product, and so of every sum, is at least 2⁻¹²⁶.
	const leastSum = 2*(127+7) - 126
	a, b := int(p.leastA), int(p.leastB)
	return a > 0 && b > 0 && a+b >= leastSum && mayUseTiles()
}

// multiplyBF16 uses the tile unit wherever it suffices, and its imitation elsewhere. The two agree
// bit for bit where both apply, so an element's value does not depend on which one it gets.
func multiplyBF16(p *product) {
	if tilesSuffice(p) {
		amxMultiplyBF16(p, &tileConfigs[p.cols])
		return
	}
	whole := *p
	p.across(imitateTiles, 1, p.cols)
	*p = whole
}

// leastExponent is the biased exponent of a block's smallest nonzero bf16, or one less.
func leastExponent(b block) uint8 { return exponentOf(leastBF16(b.at, 2*b.rows, b.cols, b.ld)) }

func exponentOf(least uint16) uint8 { return uint8(least >> 8) }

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

func restTiles() {
	if mayUseTiles() {
		releaseTiles()
	}
}

func amxMultiplyBF16(p *product, tiles *tileConfig)
func amxMultiplyI8(p *product, tiles *tileConfig)
func releaseTiles()
func imitateTiles(p *product)
func imitateTilesF32(p *product)

// leastBF16 is the least of twice the magnitude's code, less one, so that zero counts as the greatest.
// It reads count runs of a multiple of 64 bytes.
func leastBF16(at backend.Addr, bytes, count, ld int) uint16
