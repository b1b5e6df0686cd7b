package backend

import (
	"math"
	"testing"

	"github.com/blaslt/blaslt/abi"
)

// The backends and the reference all round through Encode, so it is held against the formats' definitions here.
var formats = []struct {
	kind               abi.DataType
	exponent, fraction int
	largest            float64
}{
	{abi.F16, 5, 10, 65504}, {abi.BF16, 8, 7, 0x1.fep127}, {abi.E5M2, 5, 2, 57344}, {abi.E4M3, 4, 3, 448}, {abi.E2M1, 2, 1, 6},
}

func TestEveryFiniteCodeAndEveryTie(t *testing.T) {
	for _, f := range formats {
		value := func(code uint64) float64 {
			exponent, fraction := int(code>>f.fraction), float64(code&(1<<f.fraction-1))/float64(int(1)<<f.fraction)
			if exponent > 0 {
				fraction++
			}
			return math.Ldexp(fraction, max(exponent, 1)-(1<<(f.exponent-1)-1))
		}
		sign := uint64(1) << (f.exponent + f.fraction)
		for code := uint64(0); value(code) <= f.largest; code++ {
			x, tie := value(code), (value(code)+value(code+1))/2
			if Decode(f.kind, code) != x || Decode(f.kind, code|sign) != -x || Encode(f.kind, x) != code || Encode(f.kind, -x) != code|sign {
				t.Fatalf("%v: code %#x does not stand for %v", f.kind, code, x)
			}
			got := [...]uint64{Encode(f.kind, math.Nextafter(tie, 0)), Encode(f.kind, tie), Encode(f.kind, math.Nextafter(tie, 2*tie))}
			if want := [...]uint64{code, code + code&1, code + 1}; x < f.largest && got != want {
				t.Fatalf("%v: around %v it gives %#x, want %#x", f.kind, tie, got, want)
			}
		}
		overflow := math.Inf(1)
		if f.kind.IsNarrow() {
			overflow = f.largest
		}
		if got := Decode(f.kind, Encode(f.kind, 2*f.largest)); got != overflow || Largest(f.kind) != f.largest {
			t.Errorf("%v: the largest value is %v, and twice that becomes %v", f.kind, Largest(f.kind), got)
		}
	}
}
