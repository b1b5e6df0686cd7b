package cpu

import (
	"bytes"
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
		{few, size(3000), 1 + random.IntN(33), 1 + random.IntN(2)}, {1 + random.IntN(3), 1, size(1200), size(40)}, {size(40), 1, 1 + random.IntN(70), size(40)},
		{1 + random.IntN(5), 1 + random.IntN(5), 1 + random.IntN(9), size(700)}, {size(64), size(64), size(64), 1 + random.IntN(9)},
	}[random.IntN(12)]
	return fmt.Sprintf("%s %s %dx%dx%d batch=%d ", pick("f32", "f64", "f16", "bf16", "e4m3", "e5m2", "e2m1", "i8", "c32", "c64"),
		pick("TN", "TN", "NN", "NT", "TT"), shape[0], shape[1], shape[2], shape[3]) + fmt.Sprintln(
		sometimes("b=f32", "b=e5m2", "b=f16"), sometimes("d=f32", "d=bf16", "d=e2m1 c=bf16 out.scale=vec16", "d=e4m3 c=e4m3 c.scale=vec32", "d=e4m3 c=bf16 out.scale=vec32"),
		sometimes("a.scale=vec16", "a.scale=vec32", "a.scale=vec128", "a.scale=block128", "a.scale=outer", "a.scale=per_batch"),
		sometimes("b.scale=vec16", "b.scale=vec32", "b.scale=outer", "b.scale=scalar"),
		sometimes("epilogue=relu_aux_bias", "epilogue=gelu_aux", "epilogue=drelu_bgrad", "epilogue=dgelu", "epilogue=bgrada", "epilogue=bgradb", "epilogue=bias", "epilogue=gelu_bias", "epilogue=relu"),
		sometimes("d.order=row", "d.order=row c.order=row a.order=row b.order=row", "a.order=row", "a.ld=9001", "b.ld=0", "a.ld=0", "fill=lower", "pointers=vectors", "mode=pointers", "d.amax=1", "a.order=col32 b.order=col4_4r2_8c d.order=col32 c.order=col32", "mode=pointers d.order=row"))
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

// A partial panel of such an A is read where it lies, so the sums below it are of other elements.
func TestDeepNarrowA(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for seed, text := range []string{
			"f32 NT 35x47x1030 d.amax=1", "f64 NN 19x20x1027 epilogue=dgelu_bgrad", "f32 NN 3x40x1025", "f32 NN 17x30x1100 a.ld=0",
			"f32 NN 40x30x1100 d=e4m3 c=bf16 out.scale=vec32", "f32 NT 49x20x9000 epilogue=relu_aux",
		} {
			backendtest.Check(t, newBackend(t, isa, 1+seed%3), backendtest.Host, backend.MustParse(text), backendtest.Seed(uint64(seed)))
			backendtest.Check(t, newBackend(t, isa, 1), backendtest.Host, backend.MustParse(text), backendtest.Plain)
		}
	})
}

// Both steps of a row-order vector are 1, so it seems to have columns that overlap.
func TestRowOrderVectors(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, head := range []string{"f32 NN", "f64 TN", "bf16 NT", "i8 NN"} {
			for i, shape := range []string{"64x1x64", "128x1x5", "4096x1x64", "70x1x300", "1x64x64", "1x128x1", "64x64x1", "1x1x64"} {
				for _, orders := range []string{"d.order=row c.order=row", "a.order=row b.order=row c.order=row d.order=row"} {
					backendtest.Check(t, newBackend(t, isa, 1+i%2), backendtest.Host, backend.MustParse(head+" "+shape+" "+orders), backendtest.Plain)
				}
			}
		}
	})
}

// The suite aligns each buffer to its element at least. This moves them all by an odd number of bytes.
func TestAnyAlignment(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for _, head := range []string{"f32 NN", "f32 TN", "f64 NT", "f16 TT", "bf16 TN", "c32 NN", "i8 NN"} {
			for i, shape := range []string{"64x64x64", "128x9x600", "320x1x300", "2x70x33", "8x8x8 batch=9", "64x20x30 epilogue=bias"} {
				call, b := plainCall(t, head+" "+shape), newBackend(t, isa, 1+i%2)
				p, args := call.Problem, call.Args
				var d []byte
				for role, m := range p.Matrices() {
					if operand := args.Operand(role); operand.Data != 0 {
						_, size := m.Span(p.Batch)
						moved := append(make([]byte, 1+2*i), backend.Slice[byte](operand.Data, int(size))...)[1+2*i:]
						if operand.Data = heapAddress(moved); role == backend.RoleD {
							d = moved
						}
					}
				}
				mustRun(t, b, p, &args)
				if runAndVerify(t, b, call); !bytes.Equal(d, bytesOfD(call)) {
					t.Errorf("%v: the bits depend on the alignment", p)
				}
			}
		}
	})
}
