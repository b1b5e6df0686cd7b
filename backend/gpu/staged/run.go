package staged

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/gpu/kernels"
)

// ones holds alpha for bare sums, and then a beta of zero for any type.
var ones = struct {
	f64  float64
	f32  float32
	i32  int32
	zero uint64
}{1, 1, 1, 0}

func one(t abi.DataType) backend.Addr {
	switch t {
	case abi.F64:
		return backend.Addr(unsafe.Pointer(&ones.f64))
	case abi.F32:
		return backend.Addr(unsafe.Pointer(&ones.f32))
	default:
		return backend.Addr(unsafe.Pointer(&ones.i32))
	}
}

// A pass is one run of a pipeline.
type pass struct {
	*Pipeline
	queue          *driver.Queue
	args, coreArgs backend.Args
	copies         kernels.Copies
	epilogue       *kernels.Epilogue
	held           [2][2]kernels.Range // the batches and the rows that each factor's buffer holds
}

// Scratch is how many bytes of workspace Launch needs.
func (r *Pipeline) Scratch() int64 {
	var most int64
	for _, c := range r.cores {
		most = max(most, c.product.Scratch())
	}
	return r.bytes + most
}

// Launch queues every chunk.
func (r *Pipeline) Launch(q *driver.Queue, args *backend.Args) {
	s := &pass{Pipeline: r, queue: q, args: *args}
	if r.swapped {
		s.args.A, s.args.B = args.B, args.A
	}
	s.coreArgs, q.ToScratch = s.args, true
	if r.form.epilogue {
		s.coreArgs = backend.Args{Alpha: one(r.outputType()), Beta: backend.Addr(unsafe.Pointer(&ones.zero)), Stream: args.Stream, MantissaBits: args.MantissaBits}
		s.epilogue = kernels.NewEpilogue(q, r.problem, &s.args)
	}
	s.coreArgs.Workspace, s.coreArgs.WorkspaceSize = args.Workspace.Plus(r.bytes), args.WorkspaceSize-uint64(r.bytes)
	for batches := range split(r.problem.Batch, r.chunk.batches) {
		for rows := range split(r.problem.M(), r.chunk.rows) {
			for cols := range split(r.problem.N(), r.chunk.cols) {
				s.launchChunk(kernels.Window{Batches: batches, Rows: rows, Cols: cols})
			}
		}
	}
}

func (s *pass) launchChunk(w kernels.Window) {
	p, q := s.problem, s.queue
	core := s.cores[size{w.Batches.Count, w.Rows.Count, w.Cols.Count}]
	q.ToScratch = true
	for i := range s.factors {
		s.packFactor(&s.factors[i], &core.problem, w)
	}
	s.placeOutputs(&core.problem, w)
	s.copies.Launch(q)
	q.ToScratch = s.stagesD
	core.product.Launch(q, &s.coreArgs)
	q.ToScratch = false
	switch {
	case s.form.epilogue:
		s.epilogue.Launch(w, bufferOf(&core.problem.D, s.coreArgs.D.Data))
	case s.stagesD:
		to := runsOf(&p.D, s.args.D.Data, w.Batches, w.Rows, w.Cols)
		s.copies.Realign(wholeRuns(&core.problem.D, s.coreArgs.D.Data), to, w.Batches.Count)
		s.copies.Launch(q)
	}
}

// place points the core's operand at its buffer, or at the window in the caller's memory.
func (s *pass) place(role backend.Role, window kernels.Runs) backend.Addr {
	address := window.Data.Plus(window.Offset)
	if s.stages(role) {
		address = s.args.Workspace.Plus(s.offsets[role])
	}
	s.coreArgs.Operand(role).Data = address
	return address
}

// distinct is the batches that a buffer holds: one, where all are the same.
func distinct(m *backend.Matrix, batches kernels.Range) kernels.Range {
	if isBroadcast(m) {
		return kernels.Range{Count: 1}
	}
	return batches
}

func (s *pass) packFactor(f *factor, core *backend.Problem, w kernels.Window) {
	p, m, operand := s.problem, s.problem.Matrix(f.role), s.args.Operand(f.role)
	outer, depth, batches := f.outerRange(w), kernels.Range{Count: p.K()}, distinct(m, w.Batches)
	if s.held[f.role] == [2]kernels.Range{batches, outer} {
		return
	}
	s.held[f.role] = [2]kernels.Range{batches, outer}
	from := runsOf(m, operand.Data, batches, outer, depth)
	if f.role == backend.RoleB {
		from = runsOf(m, operand.Data, batches, depth, outer)
	}
	target, buffer := core.Matrix(f.role), s.place(f.role, from)
	if target.Scale == backend.ScaleNone {
		s.coreArgs.Operand(f.role).Scale = 0
	}
	switch to := wholeRuns(target, buffer); f.method {
	case realigned:
		s.copies.Realign(from, to, batches.Count)
	case transposed:
		s.copies.Transpose(from, to, batches.Count, m.Type.Bytes(1))
	case widened:
		s.copies.Widen(from, to, batches, m.Type, p.Scales(f.role), operand.Scale, outer.First)
	case packed:
		if f.role == backend.RoleA {
			outer.First *= s.parts()
		}
		outer.Count = target.Cols
		kernels.Pack(s.queue, p, &s.args, f.role, batches, outer, target.Rows, bufferOf(target, buffer))
	}
}

// placeOutputs points the core at C, D and the bias, and brings those that it reads to their buffers.
func (s *pass) placeOutputs(core *backend.Problem, w kernels.Window) {
	p := s.problem
	d := s.place(backend.RoleD, runsOf(&p.D, s.args.D.Data, w.Batches, w.Rows, w.Cols))
	s.coreArgs.C.Data = d
	if s.form.epilogue {
		return
	}
	switch c := runsOf(&p.C, s.args.C.Data, w.Batches, w.Rows, w.Cols); {
	case s.key.ReadsC && s.stagesD:
		s.copies.Realign(c, wholeRuns(&core.D, d), w.Batches.Count)
	case s.key.ReadsC:
		s.place(backend.RoleC, c)
	case p.C.Type != p.D.Type, p.ReadsC(&s.coreArgs): // D may stand in for an unread C only under a beta that is known to be 0
		s.coreArgs.C.Data = 0
	}
	if p.Epilogue.AddsBias() {
		batches := distinct(&p.Bias, w.Batches)
		from := runsOf(&p.Bias, s.args.Bias.Data, batches, w.Rows, kernels.Range{Count: 1})
		if bias := s.place(backend.RoleBias, from); s.stagesBias {
			s.copies.Realign(from, wholeRuns(&core.Bias, bias), batches.Count)
		}
	}
}
