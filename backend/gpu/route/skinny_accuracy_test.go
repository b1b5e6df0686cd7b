package route_test

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/gpu/route"
)

// Periodic factors repeat a few random numbers, so that large ones are quick to make.
type periodic struct {
	gputest.Device
	values []float64
	args   backend.Args
}

func newPeriodic(t *testing.T, device gputest.Device, element abi.DataType, positive bool) *periodic {
	const period, count, outputBytes, workspaceBytes = 200_003, 1 << 24, 1 << 26, 32 << 20
	f, random, codes := &periodic{Device: device}, rand.New(rand.NewPCG(1, 2)), []byte{}
	for range period {
		x := random.NormFloat64() / 16
		if positive {
			x = math.Abs(x)
		}
		code := backend.Encode(element, x)
		f.values = append(f.values, backend.Load(element, backend.Addr(unsafe.Pointer(&code)), 0))
		codes = append(codes, unsafe.Slice((*byte)(unsafe.Pointer(&code)), element.Bytes(1))...)
	}
	inputs := device.Alloc(element.Bytes(count+period) + outputBytes + workspaceBytes + 1024)
	t.Cleanup(func() { device.Free(inputs) })
	device.Write(inputs, bytes.Repeat(codes, count/period+1))
	f.args = gputest.PlainArgs(inputs, inputs.Plus(element.Bytes(offsetOfB)), inputs.Plus(backend.RoundUp(element.Bytes(count+period), 256)))
	f.args.Workspace, f.args.WorkspaceSize = f.args.D.Data.Plus(outputBytes), workspaceBytes
	return f
}

const offsetOfB = 77 << 10

func (f *periodic) run(t *testing.T, b backend.Backend, p backend.Problem, args backend.Args) (d []byte, ran string) {
	plan, _ := b.Plan(p)
	if err := plan.Run(&args); err != nil {
		t.Fatal(p, err)
	}
	d = make([]byte, p.D.Type.Bytes(min(p.M()*p.N()*p.Batch, 2000, 1e8/p.K())))
	f.Read(args.D.Data, d)
	return d, plan.Route(&args)
}

// errorsOf gives the RMS of |error| / Σ|a||b| over the first elements of some results.
func (f *periodic) errorsOf(p backend.Problem, results ...[]byte) []float64 {
	errors, count := make([]float64, len(results)), int64(len(results[0]))/p.D.Type.Bytes(1)
	for e := range count {
		batch, i, j := e/(p.M()*p.N()), e%p.M(), e/p.M()%p.N()
		var sum, size float64
		for step := range p.K() {
			period := int64(len(f.values))
			term := f.values[(batch*p.A.Stride+p.A.OpIndex(i, step))%period] * f.values[(offsetOfB+batch*p.B.Stride+p.B.OpIndex(step, j))%period]
			sum, size = sum+term, size+math.Abs(term)
		}
		for r, d := range results {
			errors[r] += math.Pow((backend.Load(p.D.Type, backend.Addr(unsafe.Pointer(&d[0])), e)-sum)/size, 2) / float64(count)
		}
	}
	for r := range errors {
		errors[r] = math.Sqrt(errors[r])
	}
	return errors
}

func TestSkinnyErrorIsNoMoreThanNVIDIAs(t *testing.T) {
	device := gputest.NeedReal(t)
	if device.Capability != 90 {
		t.Skip("SKIPPED: the skinny GEMMs run only on Hopper")
	}
	nvidia, usual := withNVIDIA(t, device, route.All.Only("direct")), withNVIDIA(t, device, route.All)
	shapes := []string{
		"TN 1x1x7 batch=50000", "TN 1x1x31 batch=50000", "TN 1x1x48 batch=50000", "NN 1x1x96 batch=20000", "TN 1x1x760 batch=5000", "TN 1x1x2040 batch=5000",
		"TN 1x1x30000 batch=400", "NN 3x1x15 batch=50000", "TN 3x1x33 batch=50000", "TN 8x1x90 batch=10000", "NN 6x1x600 batch=2000", "TN 2x3x7 batch=50000",
		"TN 4x2x32 batch=50000", "NN 4x4x4 batch=50000", "NT 9x9x9 batch=50000", "TN 7x13x33 batch=20000", "NN 2x100000x45", "TN 100000x3x13", "TN 3x100000x61",
		"NT 24x9x100003", "NT 100x3x100000", "NT 40x8x20000", "TN 50x2x40001",
	}
	for _, types := range []string{"f32", "bf16", "f16 d=f32"} {
		element, settings, _ := strings.Cut(types, " ")
		for _, positive := range []bool{false, true} {
			f, ours, texts := newPeriodic(t, device, backend.MustParse(element+" NN 1x1x1").A.Type, positive), 0, shapes
			if element == "f32" {
				texts = append(texts, "TN 512x2x6144", "TN 768x16x3072", "NN 2048x8x1024", "TN 1024x1x1024", "NN 512x1x4096", "TN 2000x3x400")
			}
			for _, text := range texts {
				p := backend.MustParse(element + " " + text + " " + settings)
				d, ran := f.run(t, usual, p, f.args)
				if !strings.HasPrefix(ran, "shallow") && !strings.HasPrefix(ran, "deep") && !strings.HasPrefix(ran, "decoding_f32") {
					continue
				}
				ours++
				theirs, _ := f.run(t, nvidia, p, f.args)
				errors := f.errorsOf(p, d, theirs)
				if t.Logf("%v, positive %v, %s: %.2f of NVIDIA's error", p, positive, ran, errors[0]/errors[1]); !(errors[0] <= 1.25*errors[1]) {
					t.Error("that is too much")
				}
			}
			if 2*ours < len(texts) {
				t.Errorf("only %d of %d products of %s took the skinny GEMMs", ours, len(texts), types)
			}
		}
	}
}

// A capture has no pool.
func TestDeepBitsDoNotDependOnTheScratchMemory(t *testing.T) {
	device := gputest.NeedReal(t)
	if device.Capability != 90 {
		t.Skip("SKIPPED: the skinny GEMMs run only on Hopper")
	}
	b, f := withNVIDIA(t, device, route.All.Only("deep")), newPeriodic(t, device, abi.F32, false)
	for _, text := range []string{"f32 NT 8x8x1000000", "f32 NT 100x60x100000", "f32 TN 1x1x131072 batch=2"} {
		p, args := backend.MustParse(text), f.args
		want, first := f.run(t, b, p, args)
		for workspace, way := range map[uint64]string{1 << 20: "in scratch", 0: "in turn"} {
			device.Write(args.D.Data, make([]byte, len(want)))
			args.WorkspaceSize = workspace
			got, ran := make([]byte, len(want)), ""
			device.Must(func() (err error) {
				if args.Stream, err = device.NewStream(); err != nil {
					return err
				}
				plan, _ := b.Plan(p)
				return device.AsGraph(args.Stream, func() error {
					defer func() { ran = plan.Route(&args) }()
					return plan.Run(&args)
				}, func(run func() error) error { return cmp.Or(run(), device.Wait(args.Stream)) })
			})
			if f.Read(args.D.Data, got); !bytes.Equal(got, want) || !strings.HasSuffix(ran, way) {
				t.Errorf("%v with %d bytes: %q should end in %q, and have the bits of %q", p, workspace, ran, way, first)
			}
		}
	}
}
