package cpu

import (
	"bytes"
	"slices"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/backendtest"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
	"github.com/blaslt/blaslt/backend/reference"
)

// withoutSmallKernels sends what the small-batch driver would multiply unpacked to the microkernel.
func withoutSmallKernels(b *Backend) *Backend {
	table := *b.isa
	table.Amend(func(k *ukernel.Kernel) { k.Small, k.Dots = nil, nil })
	return &Backend{isa: &table, threads: b.threads}
}

func TestSmallBatches(t *testing.T) {
	const rowOrder = " a.order=row b.order=row c.order=row d.order=row"
	methods := map[smallMethod][]string{
		unpacked: {
			"f32 NN 4x4x4 batch=700", "f32 NN 4x4x4 batch=700 epilogue=bias", "f32 NT 5x3x7 batch=99 mode=pointers", "f64 TN 13x9x5 batch=40 epilogue=gelu_bias",
			"bf16 NN 4x4x4 batch=300 epilogue=relu_bias" + rowOrder, "f16 TT 3x11x2 batch=50 d=f32 d.order=row", "f32 NN 47x21x30 batch=3", "f32 NN 6x5x4 batch=20 epilogue=relu_aux",
			"f32 TN 5x1x30 batch=90", "bf16 TN 13x1x39 batch=90 mode=pointers", "f64 TN 7x1x11 batch=90", "e4m3 TN 8x8x16 batch=30 a.scale=scalar d=f32",
			"i8 NT 4x4x4 batch=700", "i8 TN 3x5000x20 epilogue=bias", "f32 NN 5x3x4 batch=77 d.amax=1", "f32 NN 4x4x4 batch=90 epilogue=gelu_aux_bias", "f16 NT 6x3x9 batch=90 epilogue=dgelu",
			"f32 NN 2x9001x2", "bf16 TN 3x7001x3 epilogue=bias", "bf16 NN 7x5000x2", "bf16 NT 16x12x9 batch=9", "f64 NN 5001x3x2" + rowOrder, "f32 TN 20x3000x70 batch=2", "f32 NN 5x3000x4 d.amax=1",
			"f32 NN 8x999x8", "bf16 TN 4x3001x5 d=f32", "bf16 NN 6x2000x7 d=f32", "f32 NN 2x777x1", "f32 NN 3x999x4 b.ld=5",
		},
		complexParts: {"c32 NN 4x4x4 batch=300", "c64 CT 12x12x12 batch=5", "c32 NC 3x7x5 batch=50 d.order=row", "c64 CC 1x1x9 batch=40 mode=pointers"},
		dots: {
			"f32 TN 1x1x64 batch=500", "f64 TN 1x1x1023 batch=43", "bf16 TN 1x1x1100 batch=35 d=f32", "f32 TN 3x1x867 batch=24 epilogue=bias",
			"f32 NN 1x2x37 batch=50 mode=pointers", "f32 NT 3x1x300 batch=9", "f32 TN 1x1x4096 batch=16",
			"bf16 TN 1x1x109 batch=203 d=f32", "bf16 TN 3x1x29 batch=77 d=f32", "bf16 TN 1x2x256 batch=40 epilogue=bias", "bf16 TN 1x1x8 batch=1111",
			"bf16 TN 1x1x755 batch=37 d=f32",
		},
	}
	onEveryISA(t, func(t *testing.T, isa string) {
		b := newBackend(t, isa, 2)
		for method, texts := range methods {
			for seed, text := range texts {
				call := plainCall(t, text)
				if got := planFor(t, b, call.Problem).method; got != method && isa != "portable" && isa != "neon" {
					t.Errorf("%s has method %d, want %d", text, got, method)
				}
				backendtest.Check(t, b, backendtest.Host, call.Problem, backendtest.Seed(uint64(seed)))
				runAndVerify(t, b, call)
				if call.Problem.D.Batch != abi.BatchStrided {
					continue
				}
				small := bytes.Clone(bytesOfD(call))
				call.Reset()
				if mustRun(t, withoutSmallKernels(b), call.Problem, &call.Args); !bytes.Equal(small, bytesOfD(call)) {
					t.Errorf("%s: the microkernel gives other bits", text)
				}
			}
		}
	})
}

func TestSmallBatchesThatArePacked(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := withoutSmallKernels(newBackend(t, isa, 2))
		for seed, text := range []string{"bf16 NN 32x32x32 batch=20", "bf16 TN 48x19x72 batch=7 epilogue=bias", "f32 NN 64x9x5 batch=9 mode=pointers", "i8 NN 64x30x64 batch=11"} {
			p := backend.MustParse(text)
			if got := planFor(t, b, p).method; got != packed && (p.A.Type == abi.F32 || isa != "portable" && isa != "neon") {
				t.Errorf("%s has method %d", text, got)
			}
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Plain)
		}
	})
}

func TestRaggedBF16BatchesArePacked(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		for seed, text := range []string{"bf16 NN 26x20x19 batch=40", "bf16 TN 35x21x47 batch=9 d=f32", "bf16 TN 20x64x21 batch=5 mode=pointers", "bf16 NT 50x51x53 batch=6", "bf16 TT 64x49x48 batch=5 mode=pointers",
			"bf16 NN 33x17x65 batch=4 d.amax=1"} {
			b, p := newBackend(t, isa, 2), backend.MustParse(text)
			if got := planFor(t, b, p).method; got != packed && (isa == "amx" || isa == "avx512bf16") {
				t.Errorf("%s has method %d", text, got)
			}
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Plain)
		}
	})
}

func TestSmallAndThinTransforms(t *testing.T) {
	onEveryISA(t, func(t *testing.T, isa string) {
		b := newBackend(t, isa, 2)
		for seed, text := range []string{
			"f32 NN 1x20000", "f32 NN 4x4 batch=999", "f16 TN 3x9000 d=f32", "f64 NT 5x7 batch=300 d.order=row", "i8 TN 6x6 batch=70 mode=pointers", "bf16 NN 20000x1",
		} {
			p := backend.MustParse("transform " + text)
			if got := planFor(t, b, p).method; got != transformed {
				t.Errorf("%s has method %d", text, got)
			}
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Seed(uint64(seed)))
			backendtest.Check(t, b, backendtest.Host, p, backendtest.Plain)
		}
	})
}

// asGroups describes a batch of pointers as groups, which all have the same sizes.
func asGroups(call *reference.Call) (backend.Problem, backend.Args) {
	p, args := call.Problem, call.Args
	repeat := func(size int64) backend.Addr { return heapAddress(slices.Repeat([]int32{int32(size)}, int(p.Batch))) }
	for role, m := range p.Matrices() {
		if operand := args.Operand(role); role <= backend.RoleD {
			operand.Rows, operand.Cols, operand.LD = repeat(m.Rows), repeat(m.Cols), repeat(m.LD)
			m.Batch, m.SizeWidth, m.LDWidth, m.Rows, m.Cols, m.LD = abi.BatchGrouped, abi.Width32, abi.Width32, 0, 0, 0
		}
	}
	return p, args
}

func TestEqualGroupsRunAsABatch(t *testing.T) {
	for seed, text := range []string{"f32 NN 16x16x16", "bf16 TN 5x7x9 epilogue=bias", "e4m3 TN 32x16x32 a.scale=scalar d.amax=1", "c32 NN 3x4x5", "f64 NT 70x40x30"} {
		call := reference.NewCall(backend.MustParse(text+" batch=60 mode=pointers"), reference.Host, reference.Options{Seed: uint64(seed)})
		p, args := asGroups(call)
		b := newBackend(t, "", 1+seed%3)
		if alike := (&groupCall{plan: planFor(t, b, p), args: &args}).alike(3, 60); alike != 57 {
			t.Errorf("%s: %d groups are alike", text, alike)
		}
		mustRun(t, b, p, &args)
		if err := call.Verify(); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		call.Free()
	}
}

func TestEqualGroupsAreEachChecked(t *testing.T) {
	for name, spoil := range map[string]func(args *backend.Args){
		"a NULL B":   func(args *backend.Args) { backend.Slice[backend.Addr](args.B.Data, 9)[5] = 0 },
		"a short ld": func(args *backend.Args) { backend.Slice[int32](args.A.LD, 9)[8] = 3 },
		"a C that is D in another ld": func(args *backend.Args) {
			backend.Slice[backend.Addr](args.C.Data, 9)[4] = backend.Slice[backend.Addr](args.D.Data, 9)[4]
		},
	} {
		call := plainCall(t, "f32 NN 4x4x4 batch=9 mode=pointers c.ld=5")
		p, args := asGroups(call)
		*backend.At[float32](args.Beta) = 1
		spoil(&args)
		first := backend.Slice[byte](*backend.At[backend.Addr](args.D.Data), 4*int(call.Problem.D.Extent()))
		before := bytes.Clone(first)
		if err := planFor(t, newBackend(t, "", 1), p).Run(&args); abi.StatusOf(err) != abi.InvalidValue || !bytes.Equal(first, before) {
			t.Errorf("%s: got %v, or group 0 has changed", name, err)
		}
	}
}
