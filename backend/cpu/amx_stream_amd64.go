package cpu

import "unsafe"

// An amxStream takes its format's table. It returns what leastBF16 would.
type amxStream func(p *product, tiles *tileConfig, table unsafe.Pointer) uint16

// addAMXStreams adds the streams of amx_stream_amd64.s.
func addAMXStreams(floats, integers *kernel) {
	add := func(k *kernel, way int, stored format, depthUnit int, run amxStream, table unsafe.Pointer) {
		s := &stream{rows: k.rows, depthUnit: depthUnit, cols: skinnyCols, multiply: func(p *product) {
			if mayUseTiles() {
				p.leastA = min(p.leastA, exponentOf(run(p, &tileConfigs[p.cols], table)))
			}
		}}
		if k == floats {
			s.holds = tilesSuffice
		}
		k.streams[way][stored] = s
	}
	add(integers, alongDepth, i8, 128, amxStreamI8, nil)
	add(floats, alongDepth, bf16, 64, amxStreamBF16, nil)
	add(floats, alongDepth, e4m3, 64, amxStreamFP8, unsafe.Pointer(bf16Bytes(e4m3)))
	add(floats, alongDepth, e5m2, 64, amxStreamFP8, unsafe.Pointer(bf16Bytes(e5m2)))
	add(floats, alongScaledDepth, e2m1, 128, amxStreamFP4, unsafe.Pointer(&e2m1Values()[0]))
}

func amxStreamBF16(p *product, tiles *tileConfig, table unsafe.Pointer) uint16
func amxStreamFP4(p *product, tiles *tileConfig, table unsafe.Pointer) uint16
func amxStreamFP8(p *product, tiles *tileConfig, table unsafe.Pointer) uint16
func amxStreamI8(p *product, tiles *tileConfig, table unsafe.Pointer) uint16
