package backend

import (
	"math/rand/v2"
	"testing"

	"github.com/blaslt/blaslt/abi"
)

func TestOverlapAgreesWithCountingEveryElement(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	overlaps := 0
	for range 100000 {
		m := Matrix{Type: abi.F32, Rows: 1 + random.Int64N(4), Cols: 1 + random.Int64N(7), Stride: random.Int64N(200) - 100}
		m.LD = m.Rows + random.Int64N(40)
		batch := 1 + random.Int64N(9)
		seen := map[int64]bool{}
		for i := range batch * m.Rows * m.Cols {
			seen[i/(m.Rows*m.Cols)*m.Stride+m.Index(i%m.Rows, i/m.Rows%m.Cols)] = true
		}
		want := int64(len(seen)) < batch*m.Rows*m.Cols
		if got := m.batchesOverlap(batch); got != want {
			t.Fatalf("%+v in a batch of %d: overlap %v, want %v", m, batch, got, want)
		}
		if want {
			overlaps++
		}
	}
	if overlaps < 10000 {
		t.Fatalf("only %d of the cases overlap", overlaps)
	}
}

func TestPlaneOverlapAgreesWithMarkingEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for range 30000 {
		m := Matrix{Type: abi.C16, Rows: 1 + random.Int64N(3), Cols: 1 + random.Int64N(5), Stride: 2*random.Int64N(40) - 39}
		m.LD, m.Plane = m.Rows+random.Int64N(20), (1+random.Int64N(300))*(1-2*random.Int64N(2))
		batch := 1 + random.Int64N(6)
		starts, want := map[int64]bool{}, false
		for i := range batch * m.Rows * m.Cols {
			starts[2*(i/(m.Rows*m.Cols)*m.Stride+m.Index(i%m.Rows, i/m.Rows%m.Cols))] = true
		}
		for start := range starts {
			want = want || starts[start+m.Plane-1] || starts[start+m.Plane] || starts[start+m.Plane+1]
		}
		if outcomes[want]++; m.planesOverlap(batch) != want {
			t.Fatalf("%+v in a batch of %d: want overlap %v", m, batch, want)
		}
	}
	if min(outcomes[true], outcomes[false]) < 3000 {
		t.Fatalf("the outcomes are lopsided: %v", outcomes)
	}
}
