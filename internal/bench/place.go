package bench

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/reference"
)

const (
	workspaceBytes = 32 << 20 // what PyTorch gives on Hopper
	maxCopies      = 1 << 16
	defaultStream  = 0
)

// A place holds one problem's operands at a time, on the host or on the GPU, for all the contestants there.
type place struct {
	budget time.Duration
	lap    time.Duration // the least that is timed at once; on a GPU, the whole turn
	cache  int64         // the bytes that operands must outgrow to be cold

	// The arena only grows, because fresh pages are slow. The host has a mirror of the GPU's arena, and is its own.
	arena  backend.Addr
	mirror []byte
	shared *os.File // the arena's memory, where workers map it too

	context    *driver.Context // nil on the host
	workspace  backend.Addr
	start, end driver.Event
	// Calls go to stream, which is either the default one or capturable.
	stream, capturable backend.Addr
}

func newHost() *place {
	return &place{budget: 200 * time.Millisecond, lap: 200 * time.Microsecond, cache: hostCaches()}
}

// hostCaches is the size of all the processors' caches together. A sandbox may hide them from /sys.
func hostCaches() int64 {
	var total int64
	folders, _ := filepath.Glob("/sys/devices/system/cpu/cpu*/cache/index*") // the pattern is well formed
	counted := map[string]bool{}
	for _, folder := range folders {
		sharers, _ := os.ReadFile(folder + "/shared_cpu_list")
		size, _ := os.ReadFile(folder + "/size")
		kib, _ := strconv.ParseInt(strings.TrimRight(string(size), "K\n"), 10, 64)
		if cache := filepath.Base(folder) + " " + string(sharers); !counted[cache] {
			counted[cache], total = true, total+kib<<10
		}
	}
	return max(total, int64(cpuid.CPU.Cache.L3+runtime.NumCPU()*cpuid.CPU.Cache.L2))
}

func newSharedHost() (*place, error) {
	file, err := unix.MemfdCreate("operands", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p := newHost()
	p.shared = os.NewFile(uintptr(file), "operands")
	return p, nil
}

// newDevice binds the goroutine to its thread, and the first GPU to that, for good.
func newDevice() (*place, error) {
	libcuda, err := driver.Open()
	if err != nil {
		return nil, err
	}
	p := &place{budget: 20 * time.Millisecond, lap: math.MaxInt64}
	if p.context, err = libcuda.Enter(0); err != nil {
		return nil, err
	}
	var startErr, endErr error
	p.cache = p.context.L2
	p.workspace, err = p.context.Allocate(workspaceBytes)
	p.start, startErr = p.context.NewEvent()
	p.end, endErr = p.context.NewEvent()
	return p, cmp.Or(err, startErr, endErr)
}

// useGraphs says whether a GPU's calls are timed in graphs from now on.
func (p *place) useGraphs(wanted bool) (err error) {
	if p.stream = defaultStream; wanted && p.context != nil {
		if p.capturable == 0 {
			p.capturable, err = p.context.NewStream()
		}
		p.stream = p.capturable
	}
	return err
}

// load gives each of the problems random operands of its own, or says why it has none. Cold operands come in
// as many copies as outgrow twice the cache.
func (p *place) load(problems []backend.Problem, t Timing) map[backend.Problem]*operands {
	all, limit := map[backend.Problem]*operands{}, memoryLimit()
	var used int64
	for _, problem := range problems {
		if all[problem] != nil {
			continue
		}
		o := &operands{placement: placement{Problem: problem, Offset: used, Copies: 1}}
		all[problem] = o
		switch {
		case problem.Grouped():
			o.err = abi.NotSupported.Errorf("a grouped problem's text does not hold its sizes")
		default:
			inputs, outputs := sizes(&problem)
			if t.Cold {
				o.Copies = int(min(2*p.cache/(inputs+outputs)+2, maxCopies))
			}
			if size := (inputs + outputs) * int64(o.Copies); size > limit-used {
				o.err = abi.NotSupported.Errorf("the operands take %d MiB, which is over half of this machine's memory", (used+size)>>20)
			} else {
				used += backend.RoundUp(size, 4096)
			}
		}
	}
	err := cmp.Or(p.useGraphs(t.Graph), p.reserve(used, limit))
	for _, o := range all {
		if o.err = cmp.Or(o.err, err); o.err == nil {
			o.err = p.fill(o)
		}
	}
	return all
}

// arrange works out where each copy of the operands is: first come all the inputs, then all the outputs.
// It hands each copy's layout to visit.
func (p *place) arrange(o *operands, visit func(*layout)) {
	inputs, outputs := sizes(&o.Problem)
	o.inputs = span{p.arena.Plus(o.Offset), inputs * int64(o.Copies)}
	o.args = make([]backend.Args, o.Copies)
	for i := range int64(o.Copies) {
		l := newLayout(&o.Problem, o.inputs.start.Plus(i*inputs), o.inputs.start.Plus(o.inputs.size+i*outputs), &o.factors)
		if p.context != nil {
			l.args.Workspace, l.args.WorkspaceSize, l.args.Stream = p.workspace, workspaceBytes, p.stream
		}
		o.args[i], o.lastOutputs = l.args, l.outputs
		visit(l)
	}
}

func (p *place) fill(o *operands) error {
	p.arrange(o, func(l *layout) {
		for _, f := range l.fills {
			f.write(p.View(f.start, f.size))
		}
		if o.Copies > 1 { // a warm-up may not reach this copy, and its pages would fault under the clock
			clear(p.View(l.outputs.start, l.outputs.size))
		}
	})
	return p.upload(o.inputs)
}

// View is the mirror of a part of the arena.
func (p *place) View(from backend.Addr, size int64) []byte {
	if size == 0 {
		return nil
	}
	return p.mirror[from-p.arena:][:size]
}

// mirrors lets the reference read the operands in place.
func (p *place) mirrors() reference.Memory {
	return struct {
		reference.Memory
		reference.Viewer
	}{Viewer: p}
}

func (p *place) upload(s span) error {
	if p.context == nil {
		return nil
	}
	return p.context.Write(s.start, p.View(s.start, s.size), defaultStream)
}

// runAfresh runs once over outputs that are all NaN, and leaves the result in the mirror.
func (p *place) runAfresh(s span, run func() error) error {
	outputs := p.View(s.start, s.size)
	tile(outputs, []byte{0xff})
	if err := p.upload(s); err != nil {
		return err
	}
	if err := run(); err != nil || p.context == nil {
		return err
	}
	return p.context.Read(s.start, outputs, defaultStream)
}

// time is the seconds of one call, among several back to back on the copies from first on.
func (p *place) time(c call, first, calls int) (float64, error) {
	if p.context == nil {
		start := time.Now()
		err := c.Run(first, calls)
		return time.Since(start).Seconds() / float64(calls), err
	}
	// An untimed call goes first, so that the GPU is not waiting for the first launch when the clock starts.
	lead := min(calls-1, 1)
	queue := func(record func(driver.Event, backend.Addr) error) error {
		return cmp.Or(c.Run(first, lead), record(p.start, p.stream), c.Run(first+lead, calls), record(p.end, p.stream))
	}
	var err error
	if p.stream == defaultStream {
		err = queue(driver.Event.Record)
	} else {
		err = p.context.AsGraph(p.stream, func() error { return queue(driver.Event.RecordInGraph) }, func(launch func() error) error { return launch() })
	}
	elapsed, waitErr := p.end.Since(p.start)
	return elapsed.Seconds() / float64(calls), cmp.Or(err, waitErr)
}
