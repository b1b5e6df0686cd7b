package cpu

// addAVX2Dots adds the streams of avx2_dot_amd64.s. Integer sums are exact, so any depth may have strands.
func addAVX2Dots(single, integer *kernel) {
	single.strandStreams[alongDepth] = [formats]*stream{
		f32: dotStream(f32, avx2DotF32), f16: dotStream(f16, avx2DotF16), bf16: dotStream(bf16, avx2DotBF16),
		e4m3: dotStream(e4m3, avx2DotE4M3), e5m2: dotStream(e5m2, avx2DotE5M2),
	}
	single.strandStreams[alongDepth][e4m3].narrowOther = true
	for f, add := range map[format]func(*product, dotWalk){e4m3: avx2DotScaledE4M3, e2m1: avx2DotScaledE2M1} {
		s := dotStream(f, add)
		s.tallest = stagingBytes / f32.bytes(floatChainDepth/rowUnit) // whose factors fit in a staging area
		single.strandStreams[alongScaledDepth][f] = s
	}
	integer.streams[alongDepth][i8] = dotStream(i8, avx2DotI8)
}

// A dotWalk is how a dot stream goes through A. Distances are in bytes.
type dotWalk struct {
	firstCols int // summed as A is decoded; the others follow in one or two groups of three to six
	tileRows  int
	fetchLead int // from the start of a stretch to where its prefetching starts
	fetchStep int // for each turn of each group
}

var firstCols = [skinnyCols + 1]int{0, 1, 2, 3, 4, 5, 3, 3, 4, 4, 4, 5, 4, 4, 4, 4, 4}

func dotStream(stored format, add func(*product, dotWalk)) *stream {
	s := &stream{rows: 8, tallest: 64, depthUnit: strandUnit, cols: skinnyCols}
	if stored == i8 {
		s.depthUnit *= i16.group()
	}
	turnBytes := stored.bytes(s.depthUnit)
	s.multiply = func(p *product) {
		if startSums(p, 4); stored == i8 {
			p.stranded = longestStretch
		}
		how := dotWalk{firstCols: firstCols[p.cols], tileRows: 4}
		if p.cols <= 2 {
			how.tileRows = 8
		}
		groups := 1 + (p.cols-how.firstCols+5)/6
		how.fetchStep = turnBytes / groups
		how.fetchLead = 3*cacheLine + min(p.stranded, p.depth)/strandUnit*(turnBytes-how.fetchStep) // any further ahead is slower
		add(p, how)
	}
	return s
}

func avx2DotBF16(p *product, how dotWalk)
func avx2DotE4M3(p *product, how dotWalk)
func avx2DotE5M2(p *product, how dotWalk)
func avx2DotF16(p *product, how dotWalk)
func avx2DotF32(p *product, how dotWalk)
func avx2DotI8(p *product, how dotWalk)
func avx2DotScaledE2M1(p *product, how dotWalk)
func avx2DotScaledE4M3(p *product, how dotWalk)
