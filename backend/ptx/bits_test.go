package ptx_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
)

type shape struct {
	m, n int64
	more string
}

// A pool of random numbers serves as every input. The leading dimensions make the first matrix of each shape a corner of the largest.
type pool struct {
	gputest.Device
	inputs, d backend.Addr
	largest   shape
	scalars   [2]uint64
}

func newPool(t *testing.T, device gputest.Device, element abi.DataType, largest shape, count int64) *pool {
	const period = 100_003
	random, values := rand.New(rand.NewPCG(1, 2)), []byte{}
	for range period {
		code := backend.Encode(element, random.NormFloat64())
		for i := range element.Bytes(1) {
			values = append(values, byte(code>>(8*i)))
		}
	}
	values = bytes.Repeat(values, int(count/period+1))
	p := &pool{Device: device, inputs: device.Alloc(int64(len(values))), d: device.Alloc(8 * largest.m * largest.n), largest: largest}
	t.Cleanup(func() { device.Free(p.inputs); device.Free(p.d) })
	device.Write(p.inputs, values)
	return p
}

// A variant is what a product has besides its sizes.
type variant struct {
	form, settings string
	alpha, beta    float64
}

// run returns the columns of the first matrix, and the route's name.
func (p *pool) run(t *testing.T, b backend.Backend, element abi.DataType, s shape, k int64, v variant) (columns [][]byte, route string) {
	problem := backend.MustParse(fmt.Sprintf("%v %s %dx%dx%d %s %s", element, v.form, s.m, s.n, k, v.settings, s.more))
	if problem.C.LD = p.largest.m; v.form == "NT" {
		problem.A.LD, problem.B.LD = p.largest.m, p.largest.n
	}
	args := gputest.PlainArgs(p.inputs, p.inputs.Plus(1024), p.d)
	p.scalars = [2]uint64{backend.Encode(problem.ScaleType, v.alpha), backend.Encode(problem.ScaleType, v.beta)}
	args.Alpha, args.Beta, args.C.Data = backend.Addr(unsafe.Pointer(&p.scalars[0])), backend.Addr(unsafe.Pointer(&p.scalars[1])), p.inputs
	if problem.Epilogue.AddsBias() {
		args.Bias.Data = p.inputs
	}
	plan, _ := b.Plan(problem)
	if err := plan.Run(&args); err != nil {
		t.Fatal(problem, err)
	}
	d := make([]byte, problem.D.Type.Bytes(s.m*min(s.n, 40)))
	p.Read(p.d, d)
	for size := problem.D.Type.Bytes(s.m); len(d) > 0; d = d[size:] {
		columns = append(columns, d[:size])
	}
	return columns, plan.Route(&args)
}

func TestBitsDoNotDependOnTheSizesOrTheBatch(t *testing.T) {
	shapes := []shape{{100, 150, ""}, {100, 1, ""}, {100, 17, ""}, {20, 150, ""}, {100, 3, "batch=2 a.stride=0"}, {5, 7, "batch=9"}}
	depths := []int64{19, 333}
	if *gputest.Real { // every size of tile gets its turn
		shapes = []shape{
			{4001, 4096, ""}, {4001, 1, ""}, {4000, 2, ""}, {4001, 17, ""}, {4001, 512, ""}, {20, 4096, ""}, {3, 4096, ""}, {128, 4096, ""}, {768, 16, ""},
			{4001, 3, "batch=2 a.stride=0"}, {5, 7, "batch=300"}, {32, 32, "batch=100"}, {1, 1, "batch=1000"}, {33, 1, "batch=50"},
		}
		depths = []int64{3, 16, 40, 64, 333, 2500, 70_001}
	}
	eachKernel(t, func(t *testing.T, device gputest.Device, b backend.Backend) {
		ran := map[string]bool{}
		for _, element := range []abi.DataType{abi.BF16, abi.F16, abi.F32, abi.F64} {
			p := newPool(t, device, element, shapes[0], 2*shapes[0].n*(shapes[0].m+333))
			variants := []variant{{"TN", "", 1, 0}, {"NT", "epilogue=bias", 1.3, 0.7}}
			if element.Bits() == 16 {
				variants = append(variants, variant{"TN", "d=f32", 1, 0})
			}
			if *gputest.Real && element != abi.F64 {
				variants = append(variants, variant{"TN", "epilogue=bias", 1.3, 0}, variant{"NT", "epilogue=gelu_bias", 1, 0})
			}
			for _, k := range depths {
				shapes := shapes
				if k > 10_000 {
					if device.Capability != 90 {
						continue
					}
					p.largest, shapes = shape{200, 150, ""}, []shape{{200, 150, ""}, {8, 8, ""}, {100, 3, ""}, {33, 64, ""}, {1, 1, "batch=3"}}
				}
				for _, v := range variants {
					want, firstRoute := p.run(t, b, element, shapes[0], k, v)
					if bytes.Count(want[0], []byte{0}) == len(want[0]) {
						t.Errorf("%v %v with a k of %d gives zeros", element, v, k)
					}
					for _, s := range shapes[1:] {
						got, route := p.run(t, b, element, s, k, v)
						ran[strings.Split(route, ":")[0]] = true
						for j := range got {
							if !bytes.HasPrefix(want[j], got[j]) {
								t.Errorf("%v %v with a k of %d: column %d of %v on %q is not that of %v on %q", element, v, k, j, s, route, shapes[0], firstRoute)
								break
							}
						}
					}
				}
			}
		}
		if device.Capability == 90 && !(ran["shallow"] && ran["deep"]) {
			t.Errorf("only these routes ran: %v", ran)
		}
	})
}
