package blaslt

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
)

func TestMatmulRefusesWhatItsSlicesCannotHold(t *testing.T) {
	square := func() Matrix[float32] { return NewMatrix[float32](2, 2, 1, 2, 3, 4) }
	d := square()
	for reason, err := range map[string]error{
		"A: the slice has 3 elements, but needs 4":    Matmul(d, NewMatrix[float32](2, 2, 1, 2, 3), square()),
		"B: the slice has 4 elements, but needs 5":    Matmul(d, square(), Matrix[float32]{Rows: 2, Cols: 2, Stride: 3, Data: make([]float32, 4)}),
		"bias: the slice has 1 elements, but needs 2": Matmul(d, square(), square(), Bias([]float32{1})),
		"op(B) has 3 rows":                            Matmul(d, square(), NewMatrix[float32](3, 2)),
		"epilogue":                                    Matmul(d, square(), square(), ReLU(), GELU()),
	} {
		if abi.StatusOf(err) != abi.InvalidValue || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	if !slices.Equal(d.Data, square().Data) {
		t.Errorf("D became %v", d.Data)
	}
}

func product1x1[In, Out Element](t *testing.T, a, b In, options ...Option) Out {
	d := NewMatrix[Out](1, 1)
	if err := Matmul(d, NewMatrix(1, 1, a), NewMatrix(1, 1, b), options...); err != nil {
		t.Fatal(err)
	}
	return d.At(0, 0)
}

func TestMatmulInEachKindOfType(t *testing.T) {
	if got := product1x1[complex64, complex64](t, 1+2i, 3-1i, Alpha(2)); got != 10+10i {
		t.Errorf("complex: %v", got)
	}
	if got := product1x1[int8, int32](t, 3, 3, Alpha(0.5)); got != 4 {
		t.Errorf("4.5 rounds to %v", got)
	}
	if got := product1x1[int8, int32](t, 1, 1, Alpha(0x1p32), Plus(-0x1p31, NewMatrix[int32](1, 1, 2))); got != 0 {
		t.Errorf("with an alpha past int32, 2³² − 2·2³¹ is %v", got)
	}
	if got := product1x1[Float16, Float16](t, ToFloat16(1.5), ToFloat16(-3)).Float64(); got != -4.5 {
		t.Errorf("f16: %v", got)
	}
	if got := product1x1[BFloat16, BFloat16](t, ToBFloat16(17), ToBFloat16(17)).Float64(); got != 288 {
		t.Errorf("289 rounds to %v", got)
	}
	if got := product1x1[float64, float64](t, 1, 1, GELU()); math.Abs(got-0.8411919906082768) > 1e-15 {
		t.Errorf("gelu(1) is %v", got)
	}
}

func TestSettingsReadAsPeopleTypeThem(t *testing.T) {
	variables := map[string]string{"BLASLT_BACKEND": " CPU\r", "BLASLT_THREADS": "3 "}
	getenv := func(name string) string { return variables[name] }
	if settings, err := SettingsFrom(getenv); err != nil || settings != (Settings{Backend: "cpu", Threads: 3}) {
		t.Errorf("got %+v, %v", settings, err)
	}
	variables["BLASLT_THREADS"] = "many"
	if _, err := SettingsFrom(getenv); err == nil || !strings.Contains(err.Error(), `BLASLT_THREADS is "many"`) {
		t.Errorf("got %v", err)
	}
	if _, err := New(Settings{Backend: "gpu"}); err == nil || !strings.Contains(err.Error(), "auto, cpu, cuda and ptx") {
		t.Errorf("got %v", err)
	}
}
