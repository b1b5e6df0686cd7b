package cpu

import (
	"sync"
	"sync/atomic"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/pool"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A worker is what one thread needs to take part in a call. The arguments of the instruction set's
// routines live here, because on the stack they would escape to the heap.
type worker struct {
	scratch, staging backend.Addr

	isa            *ukernel.Table
	plan           *plan
	args           *backend.Args
	shared         *call
	batch, rowTask int

	taskRows span // of the GEMV driver
	nextTile tile // empty if there is none, or the kernel has no use for it

	a, b         operand // located
	plain        operand // a piece of a tiled matrix
	heldA, heldB held
	heldMinExp   uint8 // what Kernel.MinExponent found in heldA
	panelBytes   int   // of the block that is being packed
	blocksShared int   // in this call, to which it may attach more than once
	found        packedExponents
	epilogue     epilogue

	kernelArgs ukernel.Args
	smallArgs  ukernel.SmallArgs
	packArgs   ukernel.PackArgs
	axpbyArgs  ukernel.AxpbyArgs
	stageArgs  ukernel.EpilogueArgs

	// These serve a worker that leads a call, and its helpers read them.
	_      [ukernel.CacheLine]byte
	call   call
	groups groupCall
	group  group
	team   pool.Team[*worker]
}

// idleWorkers keeps every worker ever made, so memory follows the most callers there have been at once.
var idleWorkers struct {
	sync.Mutex
	stack []*worker
	last  atomic.Pointer[worker] // spares a lone caller the lock
}

func acquireWorker() (*worker, error) {
	if w := idleWorkers.last.Swap(nil); w != nil {
		return w, nil
	}
	idleWorkers.Lock()
	if last := len(idleWorkers.stack) - 1; last >= 0 {
		w := idleWorkers.stack[last]
		idleWorkers.stack = idleWorkers.stack[:last]
		idleWorkers.Unlock()
		return w, nil
	}
	idleWorkers.Unlock()
	scratch, err := mapScratch()
	if err != nil {
		return nil, err
	}
	w := &worker{scratch: scratch, staging: scratch}
	w.epilogue.worker, w.call.scratch = w, scratch
	return w, nil
}

func (w *worker) release() {
	if idleWorkers.last.CompareAndSwap(nil, w) {
		return
	}
	idleWorkers.Lock()
	idleWorkers.stack = append(idleWorkers.stack, w)
	idleWorkers.Unlock()
}

// attach readies the worker for the tasks of a call.
func (w *worker) attach(c *call) {
	p := c.plan
	w.isa, w.plan, w.args, w.shared = p.isa, p, c.args, c
	w.a = p.a // one by one, or Go would copy them twice
	w.b = p.b
	w.heldA, w.heldB = held{batch: -1}, held{batch: -1}
	w.epilogue.attach()
}

// helpers are the threads that all calls share. One that gets no scratch memory does no work.
var helpers = pool.Pool[*worker]{NewWorker: func() *worker {
	w, _ := acquireWorker()
	return w
}}

// lead runs a job on this worker and on helpers.
func (w *worker) lead(j pool.Job[*worker], tasks int, e pool.Effort) error {
	return w.team.Run(&helpers, w, j, tasks, e)
}

func (w *worker) Enlist() { w.blocksShared = 0 }

func (w *worker) Rest() {
	if p := w.plan; p != nil && p.kernel != nil && p.kernel.Release != nil {
		p.kernel.Release()
	}
}

func (w *worker) at(offset int) backend.Addr { return plus(w.scratch, offset) }
