package x86

import (
	"math/bits"

	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A smallTiling cuts small products into the tiles of a kernel of _generate/small.go.
type smallTiling struct {
	run      func(p *smallArgs, height, lanes, cols int)
	size     int // of an element
	heights  int // the bytes of a column are 8<<height, and the tallest has two vectors unless single
	single   bool
	mostCols int
	thin     func(p *smallArgs, cols int, places *lanePlaces) // if set, a kernel of _generate/thin.go
}

var (
	smallAVX2   = [...]smallTiling{f32: {avx2SmallF32, 4, 3, false, 6, nil}, f64: {avx2SmallF64, 8, 3, false, 6, nil}}
	smallAVX512 = [...]smallTiling{f32: {avx512SmallF32, 4, 4, false, 8, avx512ThinF32}, f64: {avx512SmallF64, 8, 4, false, 8, nil}}
	smallAMX    = smallTiling{imitateTilesSmall, 4, 3, true, 8, imitateTilesThin}
)

// lanePlaces has the row and the column of each lane, in a vector of whole columns.
type lanePlaces struct{ row, col [ukernel.Lanes]uint8 }

// thinPlaces is indexed by the number of rows.
var thinPlaces = func() (places [ukernel.Lanes/2 + 1]lanePlaces) {
	for m := 1; m < len(places); m++ {
		for lane := range ukernel.Lanes {
			places[m].row[lane], places[m].col[lane] = uint8(lane%m), uint8(lane/m)
		}
	}
	return places
}()

func (t *smallTiling) multiply(p *smallArgs) {
	if p.Count > 1 || p.N < 4*t.mostCols || p.M*t.size > 8<<t.heights {
		t.overTiles(p)
		return
	}
	rest := *p
	for _, b := range [...]*batch{&p.A, &p.B, &p.D} {
		*b = batch{At: b.Matrix(0)}
	}
	if done := t.wide(p); done < rest.N {
		*p = rest
		p.B.Offset, p.D.Offset, p.N = p.B.Offset+done*p.BCol, p.D.Offset+done*p.DLD, p.N-done
		t.overTiles(p)
	}
}

// wide multiplies most of the columns of one wide product, and says how many.
func (t *smallTiling) wide(p *smallArgs) int {
	dense := p.BStep == t.size && p.BCol == p.K*t.size && p.DLD == p.M*t.size
	if cols := ukernel.Lanes / max(p.M, p.K); t.thin != nil && dense && cols > 1 {
		p.N -= p.N % cols
		t.thin(p, cols, &thinPlaces[p.M])
		return p.N
	}
	// Its tiles make a batch, which saves a call for each.
	p.B.Next, p.D.Next, p.Count, p.N = t.mostCols*p.BCol, t.mostCols*p.DLD, p.N/t.mostCols, t.mostCols
	t.overTiles(p)
	return p.Count * p.N
}

func (t *smallTiling) overTiles(p *smallArgs) {
	a, b, d, tallest, rowBytes := p.A.Offset, p.B.Offset, p.D.Offset, 8<<t.heights, p.M*t.size
	for j := 0; j < p.N; {
		cols := min(t.mostCols, p.N-j)
		if p.N-j > cols && p.N-j < 2*cols {
			cols = (p.N - j + 1) / 2 // a very narrow tile would wait on its own sums
		}
		for i := 0; i < rowBytes; i += tallest {
			bytes := min(tallest, rowBytes-i)
			height := max(bits.Len(uint(bytes-1))-3, 1)
			if height == t.heights && !t.single {
				bytes -= tallest / 2
			}
			p.A.Offset, p.B.Offset, p.D.Offset = a+i, b+j*p.BCol, d+i+j*p.DLD
			t.run(p, height, bytes/4, cols)
		}
		j += cols
	}
}

func avx2SmallF32(p *smallArgs, height, lanes, cols int)
func avx2SmallF64(p *smallArgs, height, lanes, cols int)
func avx512SmallF32(p *smallArgs, height, lanes, cols int)
func avx512SmallF64(p *smallArgs, height, lanes, cols int)
func imitateTilesSmall(p *smallArgs, height, lanes, cols int)

func avx512ThinF32(p *smallArgs, cols int, places *lanePlaces)
func imitateTilesThin(p *smallArgs, cols int, places *lanePlaces)

func avx2DotsF32(p *args)
func avx2DotsF64(p *args)
func avx512DotsBF16(p *args)
func imitateTilesDots(p *args)
func imitateTilesDotsBF16(p *args)

func avx2SmallGEMVF32(p *smallArgs)
func avx2SmallGEMVF64(p *smallArgs)
func imitateTilesSmallGEMV(p *smallArgs)
