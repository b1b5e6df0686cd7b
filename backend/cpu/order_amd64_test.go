package cpu

import (
	"fmt"
	"slices"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/cpu/portable"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// addImitatedAMX gives a machine that lacks the tile unit the plans of amx. Linux then refuses the tiles, and FMA imitates them.
func addImitatedAMX(t *testing.T) {
	if slices.Contains(ISAs(), "amx") {
		return
	}
	if !slices.Contains(ISAs(), "avx512bf16") {
		t.Skip("SKIPPED: this machine has neither amx nor the instructions to imitate it")
	}
	intels := slices.DeleteFunc(slices.Clone(extensions), func(e ukernel.Extension) bool { return e.Name == "avx512bf16" })
	intels[len(intels)-1].Available = func() bool { return true }
	tables, before := ukernel.Tables(portable.Table(), intels), instructionSets
	instructionSets = func() []*ukernel.Table { return tables }
	t.Cleanup(func() { instructionSets = before })
}

// Small sizes, and batches of tiny ones, take a kernel of their own.
func TestNoKCBlockCutsAGroupOfAMXsTerms(t *testing.T) {
	addImitatedAMX(t)
	for _, form := range []string{"NN", "NT", "TN", "TT"} {
		for _, k := range []int{77, 250, 4096, 9001} {
			call := plainCall(t, fmt.Sprintf("bf16 %s 40x20x%d d=f32", form, k))
			compareWindows(t, "amx", call, []window{{0, 0, 0, 12, 8}, {0, 3, 1, 16, 16}, {0, 1, 2, 8, 5}, {0, 7, 0, 17, 3}, {0, 2, 2, 1, 1}})
			call = plainCall(t, fmt.Sprintf("bf16 %s 3x2x%d batch=9 d=f32", form, k))
			compareWindows(t, "amx", call, []window{{0, 0, 0, 3, 2}, {8, 1, 1, 2, 1}})
		}
	}
}

// AMX sums each 32 terms from zero, and threads may share those as they do partial accumulators.
func TestSplitTileSteps(t *testing.T) {
	addImitatedAMX(t)
	b := newBackend(t, "amx", 16)
	for seed, text := range []string{"bf16 NN 4096x1x2080 d=f32", "bf16 NN 2048x1x4640 epilogue=bias", "bf16 NT 1x4096x3072 d=f32"} {
		p := backend.MustParse(text)
		if !planFor(t, b, p).splitsPartials() {
			t.Errorf("%v keeps each sum on one thread", p)
		}
		backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
		compareWindows(t, "amx", plainCall(t, text), nil)
	}
}
