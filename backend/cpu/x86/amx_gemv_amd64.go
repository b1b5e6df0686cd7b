package x86

import (
	"unsafe"

	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// An amxGEMV takes its format's table. It returns what minBF16 would.
type amxGEMV func(p *args, tiles *tileConfig, table unsafe.Pointer) uint16

// addAMXGEMVs adds the kernels of _generate/amx_gemv.go.
func addAMXGEMVs(floats, integers *ukernel.Kernel) {
	add := func(k *ukernel.Kernel, way int, stored ukernel.Format, depthUnit int, run amxGEMV, table unsafe.Pointer) {
		s := &ukernel.GEMV{MR: k.MR, KR: depthUnit, NR: ukernel.MaxGEMVN, Run: func(p *args) {
			if mayUseTiles() {
				p.MinExpA = min(p.MinExpA, leastOfA(stored, run(p, &tileConfigs[p.N], table)))
			}
		}}
		if k == floats {
			s.Valid = tilesSuffice
		}
		if way == ukernel.KMajor {
			s.MinM = 1
		}
		k.GEMVs[way][stored] = s
	}
	add(integers, ukernel.KMajor, i8, 128, amxGEMVI8, nil)
	add(floats, ukernel.KMajor, bf16, 64, amxGEMVBF16, nil)
	add(floats, ukernel.KMajor, e4m3, 64, amxGEMVFP8, unsafe.Pointer(bf16Bytes(e4m3)))
	add(floats, ukernel.KMajor, e5m2, 64, amxGEMVFP8, unsafe.Pointer(bf16Bytes(e5m2)))
	add(floats, ukernel.KMajorScaled, e2m1, 128, amxGEMVFP4, unsafe.Pointer(&ukernel.E2M1Values()[0]))

	wider := floats.GEMVs[ukernel.KMajor][bf16]
	wider.MinN = 2
	floats.GEMVs[ukernel.KMajor][bf16] = &ukernel.GEMV{MR: 32, MinM: 1, KR: 64, NR: 1, Valid: tilesSuffice, Wider: wider, Run: amxColumn}
	floats.GEMVs[ukernel.MNMajor][bf16] = &ukernel.GEMV{MR: 32, MaxM: ukernel.AxpyM, KR: 32, Terms: 32, SumsFromZero: true, NR: 4, MaxN: 4, Run: func(p *args) {
		p.MinExpA = 0                                                     // unknown, so the tile unit must not continue these sums
		if p.NextA = ukernel.Plus(p.A, 4*ukernel.CacheLine); p.M < 1024 { // too short a run to prefetch along
			p.NextA = ukernel.Plus(p.A, 64*p.AStep)
		}
		imitateTilesAxpy(p)
	}}
}

// leastOfA turns what an amxGEMV returns into Args.MinExpA.
func leastOfA(stored ukernel.Format, found uint16) uint8 {
	switch stored {
	case bf16:
		return exponentOf(found)
	case e2m1: // whose least magnitude is a half
		return max(exponentOf(found), 1) - 1
	default:
		return ukernel.MinNarrowExponent
	}
}

func amxColumn(p *args) {
	const most = len(columnTiles) - 1
	a, to, m := p.A, p.To, p.M
	for i := 0; i < m && mayUseTiles(); i += most {
		p.A, p.To, p.M = ukernel.Plus(a, i*p.AStep), ukernel.Plus(to, 4*i), min(most, m-i)
		p.MinExpA = min(p.MinExpA, exponentOf(amxColumnBF16(p, &columnTiles[p.M])))
	}
}

// columnTiles has the tiles of amxColumnBF16 for each number of rows.
var columnTiles = func() (configs [17]tileConfig) {
	for i := range configs {
		rows := uint8(i)
		configs[i] = tileConfig{palette: 1, rows: [16]uint8{0: rows, 2: rows, rows, 6: 16, 16}, rowBytes: [16]uint16{0: 4, 2: 64, 64, 6: 4, 4}}
	}
	return configs
}()

func amxColumnBF16(p *args, tiles *tileConfig) uint16
func imitateTilesAxpy(p *args)

func amxGEMVBF16(p *args, tiles *tileConfig, table unsafe.Pointer) uint16
func amxGEMVFP4(p *args, tiles *tileConfig, table unsafe.Pointer) uint16
func amxGEMVFP8(p *args, tiles *tileConfig, table unsafe.Pointer) uint16
func amxGEMVI8(p *args, tiles *tileConfig, table unsafe.Pointer) uint16
