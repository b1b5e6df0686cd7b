package cpu

import "testing"

// Only the AVX-512 and AMX kernels use the shelf, so this lends it to the others.
func shelvingBackend(t *testing.T, isa string, threads int) *Backend {
	b := newBackend(t, isa, threads)
	shelving := *b.isa
	shelving.kernels = nil
	for _, k := range b.isa.kernels {
		changed := *k
		changed.gait, changed.blockRows, changed.blockCols = gait{words: 2, mostLines: 1, mostLeft: level2}, 128, 16
		shelving.kernels = append(shelving.kernels, &changed)
	}
	b.isa = &shelving
	return b
}

func TestShelf(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := shelvingBackend(t, isa, 5)
		for _, text := range []string{"bf16 NN 500x130x4200", "i8 TN 650x100x2100", "c32 NT 400x100x300", "f32 TN 1333x97x50 fill=lower", "f64 NT 130x70x9000"} {
			call := plainCall(t, text)
			if planFor(t, b, call.Problem).shelfBlocks == 0 {
				t.Errorf("%s has no shelf", text)
			}
			runAndVerify(t, b, call)
		}
		runAndVerify(t, newBackend(t, isa, 1), plainCall(t, "bf16 NN 300x1100x1100"))
	})
}

// This A overflows the shelf of one worker, and fits in those of two.
func TestShelfOverflows(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		call := plainCall(t, "f64 NN 3000x97x2100 a.ld=0")
		for threads := 1; threads <= 2; threads++ {
			b := shelvingBackend(t, isa, threads)
			p := planFor(t, b, call.Problem)
			if blocks := p.rowTasks * p.depthBlocks(); p.shelfRoom >= blocks || p.shelfBlocks == blocks != (threads == 2) {
				t.Errorf("%d workers have room for %d each, and %d of the %d blocks", threads, p.shelfRoom, p.shelfBlocks, blocks)
			}
			call.Reset()
			runAndVerify(t, b, call)
		}
	})
}
