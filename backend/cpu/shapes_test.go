package cpu

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
)

var shapeCases = flag.Uint64("shapes", 120, "how many problems TestLopsidedShapes runs")

// lopsidedProblem mixes features at the shapes that have paths of their own: skinny, swapped, deep, tiny, and shared by many threads.
// Some of its texts are not valid problems.
func lopsidedProblem(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 5))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	sometimes := func(choices ...string) string { return pick("", "", pick(choices...)) }
	size := func(most int) int { return backend.RoundUp(1+random.IntN(most), 1<<(random.IntN(3)*3)) }
	few := 1 + random.IntN(1<<random.IntN(5))
	shape := [][4]int{
		{size(300), few, size(1500), 1}, {few, size(300), size(1500), 2}, {size(70), few, size(9000), 1},
		{size(2500), few, size(70), 1}, {1 + random.IntN(33), 1 + random.IntN(33), 1 + random.IntN(33), size(70)},
		{size(300), size(150), size(130), 1 + random.IntN(2)}, {size(40), size(40), size(20000), 1},
	}[random.IntN(7)]
	return fmt.Sprintf("%s %s %dx%dx%d batch=%d ", pick("f32", "f64", "f16", "bf16", "e4m3", "e5m2", "e2m1", "i8"),
		pick("TN", "TN", "NN", "NT", "TT"), shape[0], shape[1], shape[2], shape[3]) + fmt.Sprintln(
		sometimes("b=f32", "b=e5m2", "b=f16"), sometimes("d=f32", "d=bf16", "d=e2m1 c=bf16 out.scale=vec16", "d=e4m3 c=e4m3 c.scale=vec32", "d=e4m3 c=bf16 out.scale=vec32"),
		sometimes("a.scale=vec16", "a.scale=vec32", "a.scale=vec128", "a.scale=block128", "a.scale=outer", "a.scale=per_batch"),
		sometimes("b.scale=vec16", "b.scale=vec32", "b.scale=outer", "b.scale=scalar"),
		sometimes("epilogue=relu_aux_bias", "epilogue=gelu_aux", "epilogue=drelu_bgrad", "epilogue=dgelu", "epilogue=bgrada", "epilogue=bgradb"),
		sometimes("d.order=row", "a.order=row", "a.ld=9001", "b.ld=0", "a.ld=0", "fill=lower", "pointers=vectors", "mode=pointers", "d.amax=1"))
}

func TestLopsidedShapes(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for seed, ran := uint64(0), uint64(0); ran < *shapeCases && !t.Failed(); seed++ {
			if p, err := backend.Parse(lopsidedProblem(seed)); err == nil {
				backendtest.Check(t, newBackend(t, isa, []int{1, 2, 3, 16}[seed%4]), backendtest.Host, p, backendtest.Seed(seed))
				ran++
			}
		}
	})
}
