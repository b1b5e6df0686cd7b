package backend

import (
	"math/rand/v2"
	"testing"

	"github.com/blaslt/blaslt/abi"
)

func TestAMergedProductHasTheBatchsAddresses(t *testing.T) {
	random, merges := rand.New(rand.NewPCG(1, 2)), 0
	for range 30_000 {
		p := MustParse("f32 NN 1x1x1 batch=3")
		m, n, k := 1+random.Int64N(2), 1+random.Int64N(2), 1+random.Int64N(2)
		for role, shape := range [...][2]int64{{m, k}, {k, n}, {m, n}, {m, n}} {
			x := p.Matrix(Role(role))
			if x.Rows, x.Cols, x.Order = shape[0], shape[1], abi.Order(random.IntN(2)); role < 2 && random.IntN(2) == 0 {
				x.Rows, x.Cols, x.Op = x.Cols, x.Rows, abi.OpT
			}
			length, count := x.Runs()
			x.LD = length * (1 + 2*random.Int64N(2))
			x.Stride = [...]int64{0, 1, length, x.LD * count, 7}[random.IntN(5)]
		}
		whole, ok := p.Merged()
		if !ok {
			continue
		}
		merges++
		for role := RoleA; role <= RoleD; role++ {
			part, all := p.Matrix(role), whole.Matrix(role)
			rows, cols := part.Shape()
			allRows, allCols := all.Shape()
			for b := range p.Batch {
				i, j := random.Int64N(rows), random.Int64N(cols)
				if all.OpIndex((i+b*rows)%allRows, (j+b*cols)%allCols) != b*part.Stride+part.OpIndex(i, j) {
					t.Fatalf("%v became %v, which moves %s", p.String(), whole.String(), p.Name(role))
				}
			}
		}
	}
	if merges < 200 {
		t.Errorf("only %d batches were merged", merges)
	}
}

func TestWhatIsMerged(t *testing.T) {
	for text, want := range map[string]string{
		"bf16 NN 64x1x32 batch=5 a.stride=0":                             "bf16 NN 64x5x32",
		"bf16 TN 64x3x32 batch=5 a.stride=0 epilogue=bias bias.stride=0": "bf16 TN 64x15x32 epilogue=bias",
		"f32 TN 1x64x32 batch=5 b.stride=0":                              "f32 TN 5x64x32 c.order=row d.order=row",
		"f32 TN 1x64x32 batch=5 b.stride=0 epilogue=bias bias.stride=0":  "",
		"bf16 NT 64x3x32 batch=5 a.stride=0":                             "",
		"bf16 NN 64x3x32 batch=5":                                        "",
	} {
		p := MustParse(text)
		if whole, ok := p.Merged(); ok != (want != "") || ok && whole != MustParse(want) {
			t.Errorf("%s: got %v, %s", text, ok, whole.String())
		}
	}
}
