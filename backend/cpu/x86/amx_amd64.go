package x86

import (
	"math"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A task's sums, its block of A and the next must stay in the second-level cache, beside those of the
// core's other thread. The tile unit is too quick for anything further away.
const amxMC, amxNC = 256, 512

func installAMX(table *ukernel.Table) {
	tiny := &ukernel.Kernel{
		Packed: f32, Sum: f32, MR: 16, NR: 16, KR: 1, KUnit: 32, Strided: true, Speed: 30, Run: imitateTilesF32,
		Small: smallAMX.multiply, SmallGEMV: imitateTilesSmallGEMV, Dots: imitateTilesDots, DotsBF16: imitateTilesDotsBF16,
		Suits: isTooSmallForTiles,
	}
	floats := &ukernel.Kernel{
		Packed: bf16, Sum: f32, KR: 32, Speed: 500, KC: 1024, RoundsToBF16: true, Run: amxOrImitation, MinExponent: minExponent, Suits: inBF16,
	}
	integers := &ukernel.Kernel{
		Packed: i8, Sum: i32, KR: 64, Speed: 1000, KC: 2048,
		Run: func(p *args) { amxGEMMI8(p, &tileConfigs[p.N]) },
		Suits: func(p *backend.Problem) bool {
			repays := float64(p.M())*float64(p.N())*float64(p.K()) >= 400e3 // VNNI does better on less
			return p.M() > 16 && p.N() > 4 && repays && mayUseTiles()
		},
	}
	for _, k := range []*ukernel.Kernel{floats, integers} {
		k.MR, k.NR, k.NUnit, k.MC, k.NC = 32, 32, 16, amxMC, amxNC
		k.Prefetch, k.Release, k.AlignedB, k.Masks = ukernel.Rate{Words: 16, MaxLines: 8}, releaseTilesIfHeld, true, true
		k.PackB = func(p *packArgs) { p.MinExp = exponentOf(avx512PadColumns(p, k.Packed.Bytes(p.Length))) }
	}
	addBF16Packs(table)
	addAMXGEMVs(floats, integers)
	table.AddKernels(tiny, floats, integers)
}

// isTooSmallForTiles picks the tiny and the thin products and the batched dots, which would not repay packing.
func isTooSmallForTiles(p *backend.Problem) bool {
	const tileTime = 750 // the least product of the tile unit takes as long as so many FMA instructions
	m, n, k := float64(p.M()), float64(p.N()), float64(p.K())
	short, long, instructions := min(m, n), max(m, n), math.Ceil(m/ukernel.Lanes)*n*(k+4)
	if p.DepthMajor(backend.RoleA) {
		instructions += 0.4 * m * k
	}
	if !p.DepthMajor(backend.RoleB) && k <= ukernel.MaxInOrderK { // only the tile unit needs it transposed, which a long depth repays
		instructions -= n * k
	}
	tiny := instructions <= tileTime && long <= 64 || long <= 16 && short <= 8 && short*k <= 1024
	return inBF16(p) && !p.D.Type.IsComplex() && (tiny || short <= 8 && k <= 16 || long <= 3 && p.Batch >= 8)
}

// tilesSuffice reports whether the tile unit is there to use, and no subnormal can arise in it.
func tilesSuffice(p *args) bool { return staysNormal(p) && mayUseTiles() }

// amxOrImitation uses the tile unit wherever it suffices, and its imitation elsewhere. The two agree
// bit for bit where both apply, so an element's value does not depend on which one it gets.
func amxOrImitation(p *args) {
	if tilesSuffice(p) {
		amxGEMMBF16(p, &tileConfigs[p.N])
		return
	}
	whole := *p
	p.Across(imitateTiles, 1, p.N)
	*p = whole
	roundSums(p)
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

func releaseTilesIfHeld() {
	if mayUseTiles() {
		releaseTiles()
	}
}

func amxGEMMBF16(p *args, tiles *tileConfig)
func amxGEMMI8(p *args, tiles *tileConfig)
func releaseTiles()
func imitateTiles(p *args)
func imitateTilesF32(p *args)
