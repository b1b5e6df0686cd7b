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
