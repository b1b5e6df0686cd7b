package cpu

import "github.com/klauspost/cpuid/v2"

func init() {
	extensions = append(extensions, extension{
		name: "avx2", rank: 10, install: installAVX2,
		available: func() bool { return cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C) },
	})
}

func installAVX2(set *instructionSet) {
	addAVX2Kernels(set)
	addAVX2Movers(set)
	set.stages[f32] = stages{
		affine: avx2AffineF32, accumulate: avx2AccumulateF32, relu: avx2ReLU, gelu: avx2GELU, dgelu: avx2DGELU, amax: avx2Amax,
		scaleDown: avx2ScaleDown, scaleAcross: avx2ScaleAcross,
	}
	set.stages[f64].affine, set.stages[f64].accumulate = avx2AffineF64, avx2AccumulateF64
}

func addAVX2Kernels(set *instructionSet) {
	single := &kernel{packed: f32, sum: f32, rows: 16, cols: 6, depthUnit: 1, strided: true, stranded: true, speed: 48, multiply: avx2MultiplyF32}
	double := &kernel{packed: f64, sum: f64, rows: 8, cols: 6, depthUnit: 1, strided: true, speed: 24, multiply: avx2MultiplyF64}
	integer := &kernel{packed: i16, sum: i32, rows: 16, cols: 6, depthUnit: 2, speed: 80, multiply: avx2MultiplyI16}
	sweep := func(k *kernel, multiply func(*product)) *stream {
		return &stream{rows: k.rows, tallest: sweepRows, depthUnit: sweepDepth, cols: skinnyCols, multiply: multiply}
	}
	single.streams[alongOuter] = [formats]*stream{
		f32: sweep(single, avx2SweepF32), f16: sweep(single, avx2SweepF16), bf16: sweep(single, avx2SweepBF16),
		e4m3: sweep(single, avx2SweepE4M3), e5m2: sweep(single, avx2SweepE5M2),
	}
	double.streams[alongOuter][f64] = sweep(double, avx2SweepF64)
	integer.streams[alongOuter][i8] = sweep(integer, avx2SweepI8)

	narrowed := func(narrow func(*move), multiply func(*product)) *stream {
		return &stream{rows: 16, depthUnit: 32, leastCols: 5, cols: 6, narrow: narrow, multiply: multiply}
	}
	single.streams[alongDepth] = [formats]*stream{
		f32:  {rows: 16, depthUnit: 16, cols: 4, multiply: streamF32},
		bf16: {rows: 16, depthUnit: 32, cols: 4, multiply: avx2StreamBF16, wider: narrowed(avx2NarrowPanelF16, avx2MultiplyBF16)},
		f16:  narrowed(avx2NarrowPanelF16, avx2MultiplyF16),
		e4m3: narrowed(avx2NarrowPanelE4M3, avx2MultiplyPanelE4M3),
		e5m2: narrowed(avx2NarrowPanelE5M2, avx2MultiplyF16),
	}
	single.streams[alongDepth][e4m3].narrowOther = true
	double.streams[alongDepth][f64] = &stream{rows: 8, depthUnit: 8, cols: 4, multiply: streamF64}
	addAVX2Dots(single, integer)
	addAVX2Broadcasts(&single.strandStreams[alongDepth])
	set.addKernels(single, double, integer)
}

func addAVX2Movers(set *instructionSet) {
	set.addMover(turned, f32, f32, mover{run: avx2TurnFewWords, minLength: 4, minCount: 4})
	for _, m := range []struct {
		how                 shape
		from, to            format
		minLength, minCount int
		run                 func(*move)
	}{
		{straight, f32, f32, 8, 1, avx2Copy32},
		{straight, i32, i32, 8, 1, avx2Copy32},
		{straight, f64, f64, 4, 1, avx2Copy64},
		{straight, f16, f32, 8, 1, avx2DecodeF16},
		{straight, bf16, f32, 8, 1, avx2DecodeBF16},
		{straight, e4m3, f32, 8, 1, avx2DecodeE4M3},
		{straight, e5m2, f32, 8, 1, avx2DecodeE5M2},
		{straight, e2m1, f32, 16, 1, avx2DecodeE2M1},
		{straight, i8, f32, 8, 1, avx2DecodeI8},
		{straight, i32, f32, 8, 1, avx2DecodeI32},
		{straight, i8, i16, 16, 1, avx2WidenI8},
		{straight, i32, f64, 4, 1, avx2WidenI32},
		{straight, f32, f64, 4, 1, avx2WidenF32},
		{straight, f32, f16, 8, 1, avx2EncodeF16},
		{straight, f32, bf16, 8, 1, avx2EncodeBF16},
		{straight, f32, bf16, 16, 1, roundBF16},
		{straight, f32, e4m3, 8, 1, avx2EncodeE4M3},
		{straight, f32, e5m2, 8, 1, avx2EncodeE5M2},
		{straight, f32, e2m1, 8, 1, avx2EncodeE2M1},
		{straight, f32, i8, 8, 1, avx2EncodeI8},
		{straight, f32, i16, 8, 1, avx2EncodeI16},
		{straight, f64, i32, 4, 1, avx2EncodeI32},

		{turned, f32, f32, 4, 8, avx2TurnF32},
		{turned, f64, f64, 2, 4, avx2TurnF64},
		{turned, bf16, f32, 8, 8, avx2TurnBF16},
		{turned, f16, f32, 16, 8, avx2TurnF16},
		{turned, e4m3, f32, 32, 8, avx2TurnE4M3},
		{turned, e5m2, f32, 32, 8, avx2TurnE5M2},
		{turned, e2m1, f32, 64, 8, avx2TurnE2M1},
		{turned, i8, i16, 16, 8, avx2TurnI8},
		{turned, bf16, bf16, 8, 8, inWords(bf16)},
		{turned, i8, i8, 16, 8, inWords(i8)},

		{woven, i8, i16, 8, 2, avx2WeaveI16},
		{woven, bf16, bf16, 8, 2, avx2WeaveBF16},
		{woven, i8, i8, 8, 4, avx2WeaveI8},
	} {
		set.addMover(m.how, m.from, m.to, mover{run: m.run, minLength: m.minLength, minCount: m.minCount})
	}
}

// streamF64 leaves shorter rows to the stream that prefetches them as a few long walks.
func streamF64(p *product) {
	if p.depth >= 2048 {
		avx2LongStreamF64(p)
	} else {
		avx2StreamF64(p)
	}
}

// streamF32 takes a panel eight rows at a time.
func streamF32(p *product) {
	const rows, sumBytes = 8, 8 * 4
	a, from, to, next := p.a, p.from, p.to, p.nextBlock
	p.nextBlock = plus(a, rows*p.aStep)
	avx2StreamF32(p)
	if p.a, p.to, p.nextBlock = p.nextBlock, to+sumBytes, next; from != 0 {
		p.from += sumBytes
	}
	avx2StreamF32(p)
	p.a, p.from, p.to = a, from, to
}

// roundBF16 rounds as if there were no NaN, and starts again if there was.
func roundBF16(m *move) {
	from, to, layers := m.from, m.to, m.layers
	if avx2RoundBF16(m) {
		m.from, m.to, m.layers = from, to, layers
		avx2EncodeBF16(m)
	}
}

// inWords turns a narrow format that needs no converting.
func inWords(f format) func(*move) {
	return func(m *move) {
		m.length /= f.group()
		avx2TurnF32(m)
	}
}
