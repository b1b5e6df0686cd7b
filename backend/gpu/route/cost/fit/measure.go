package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cuda"
	"github.com/blaslt/blaslt/backend/gpu"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/route"
	"github.com/blaslt/blaslt/backend/gpu/route/cost"
)

const arenaBytes, workspaceBytes = 1 << 30, 32 << 20

// A stopwatch times launches in a graph, on operands that rotate through an arena of random numbers.
type stopwatch struct {
	*driver.Context
	stream, inputs, outputs, workspace backend.Addr
	start, end                         driver.Event
	scalars                            *[4]float32
	err                                error
}

func (s *stopwatch) must(err error) { s.err = cmp.Or(s.err, err) }

func newStopwatch(c *driver.Context, random *rand.Rand) (*stopwatch, error) {
	stream, err := c.NewStream()
	s := &stopwatch{Context: c, stream: stream, scalars: new([4]float32), err: err}
	for _, event := range [...]*driver.Event{&s.start, &s.end} {
		*event, err = c.NewEvent()
		s.must(err)
	}
	s.inputs, err = c.Allocate(2*arenaBytes + workspaceBytes)
	s.must(err)
	s.outputs, s.workspace = s.inputs.Plus(arenaBytes), s.inputs.Plus(2*arenaBytes)
	values := make([]float32, 1<<20)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	s.must(c.Write(s.inputs, unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values)), 0))
	for filled := int64(4 * len(values)); filled < arenaBytes; filled *= 2 {
		s.must(c.Copy(s.inputs.Plus(filled), s.inputs, filled, 0))
	}
	return s, s.err
}

// args are those of a turn, with an alpha of 1 and a beta of 1 or 0.
func (s *stopwatch) args(p *backend.Problem, turn int64, readsC bool) *backend.Args {
	size := largestOperand(p)
	at := turn % (arenaBytes / size / 2) * size
	*s.scalars = [4]float32{1}
	if p.ScaleType == abi.I32 {
		*(*int32)(unsafe.Pointer(s.scalars)) = 1
	}
	args := &backend.Args{Alpha: backend.Addr(driver.Address(s.scalars)), Stream: s.stream, Workspace: s.workspace, WorkspaceSize: workspaceBytes}
	args.A.Data, args.B.Data, args.D.Data, args.Beta = s.inputs.Plus(at), s.inputs.Plus(arenaBytes/2+at), s.outputs.Plus(at), args.Alpha.Plus(8)
	if args.C.Data = args.D.Data; readsC {
		args.C.Data, args.Beta = args.A.Data, args.Alpha
	}
	if p.Epilogue.AddsBias() {
		args.Bias.Data = s.inputs
	}
	for role := backend.RoleA; role <= backend.RoleB; role++ {
		if p.Matrix(role).Scale != backend.ScaleNone {
			args.Operand(role).Scale = args.B.Data
		}
	}
	return args
}

// time runs the graph twice, so that the device is busy when the second run is queued.
func (s *stopwatch) time(turns int64, launch func(turn int64) error) time.Duration {
	s.must(s.AsGraph(s.stream, func() (err error) {
		for turn := range turns {
			err = cmp.Or(err, launch(turn))
		}
		return err
	}, func(run func() error) error {
		return cmp.Or(run(), s.start.Record(s.stream), run(), s.end.Record(s.stream))
	}))
	elapsed, err := s.end.Since(s.start)
	s.must(err)
	return elapsed / time.Duration(turns)
}

// measureProblem times NVIDIA's choice, our best way and a few of our others. A row has the problem, the capability
// that our kernels were chosen for, beta, the way and the microseconds.
func (s *stopwatch) measureProblem(p backend.Problem, nvidia *cuda.Backend, random *rand.Rand) (rows [][]string) {
	const others, slowest, slowestRatio = 3, 1e-3, 2
	readsC := p.A.Type == abi.F32 && random.IntN(6) == 0
	key := gpu.KeyOf(s.Context, &p, s.args(&p, 0, readsC))
	turns := 16 / (1 + p.M()*p.N()*p.K()*p.Batch*p.A.Type.Bytes(1)>>31 + largestOperand(&p)>>24)
	add := func(way fmt.Stringer, launch func(q *driver.Queue, args *backend.Args)) {
		s.must(key.Load(s.args(&p, 0, readsC), launch))
		elapsed := s.time(max(turns, 1), func(turn int64) error {
			q := key.NewQueue(s.stream)
			defer q.Close()
			launch(q, s.args(&p, turn, readsC))
			return q.Flush()
		})
		beta := map[bool]string{false: "0", true: "1"}[readsC]
		rows = append(rows, []string{p.String(), fmt.Sprint(s.Capability), beta, way.String(), fmt.Sprintf("%.4g", elapsed.Seconds()*1e6)})
	}
	if direct := directCandidate(nvidia, p, s.args(&p, 0, readsC)); direct != nil {
		add(direct.Kernel, direct.Launch)
	}
	taken := map[*cost.Family]int{}
	best := map[*cost.Family]float64{}
	ways := route.Ways(&p, &key)
	for _, way := range slices.Backward(ways) {
		best[way.Family] = way.Seconds(s.Context)
	}
	for i, way := range ways {
		seconds := way.Seconds(s.Context)
		plausible := seconds <= min(slowest, slowestRatio*best[way.Family]) && (way.Family.Name != "Generic" || p.K() <= 1024 && largestOperand(&p) < 1<<18)
		if plausible && (taken[way.Family] == 0 || taken[way.Family] <= others && random.IntN(min(len(ways)-i, 6*others)) < 2*others) {
			taken[way.Family]++
			add(way, func(q *driver.Queue, args *backend.Args) { way.Launch(q, &p, args) })
		}
	}
	return rows
}

// directCandidate is nil where NVIDIA's library cannot run the call.
func directCandidate(nvidia *cuda.Backend, p backend.Problem, args *backend.Args) (candidate *route.Candidate) {
	nvidia.Routes = route.All.Only("direct")
	propose := nvidia.Routes[0].Propose
	nvidia.Routes[0].Propose = func(r *route.Request) (c *route.Candidate, err error) {
		candidate, err = propose(r)
		return candidate, err
	}
	plan, _ := nvidia.Plan(p)
	plan.Route(args)
	return candidate
}

func measure(folder, set string) error {
	if sets[set] == nil {
		return fmt.Errorf("there is no set of problems called %q", set)
	}
	libcuda, err := driver.Open()
	if err != nil {
		return err
	}
	vendor, err := cuda.OpenVendor(abi.Latest, os.Getenv("BLASLT_VENDOR_LIBRARY"))
	if err != nil {
		return err
	}
	c, err := libcuda.Enter(0)
	if err != nil {
		return err
	}
	defer c.Leave()
	random := rand.New(rand.NewPCG(1, 2))
	s, err := newStopwatch(c, random)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(folder, set+".csv"))
	if err != nil {
		return err
	}
	version, _ := vendor.Versions()
	out, actual := csv.NewWriter(file), c.Capability
	s.must(out.Write([]string{c.Name, fmt.Sprint(version), fmt.Sprint(c.SMs), fmt.Sprint(c.Clock), fmt.Sprint(c.Bandwidth)}))
	for _, population := range sets[set] {
		c.Capability = cmp.Or(population.capability, actual)
		for i := 0; i < population.count && s.err == nil; i++ {
			s.must(out.WriteAll(s.measureProblem(population.draw(random), cuda.New(libcuda, vendor), random)))
		}
	}
	return cmp.Or(s.err, file.Close())
}
