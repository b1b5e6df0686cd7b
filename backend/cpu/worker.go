package cpu

import (
	"runtime/debug"
	"sync"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A worker is what one thread needs to take part in a call. The arguments of the instruction set's
// routines live here, because on the stack they would escape to the heap.
type worker struct {
	scratch, staging backend.Addr

	isa            *instructionSet
	plan           *plan
	args           *backend.Args
	shared         *call
	batch, rowTask int

	shareEnd int  // of the tasks that it will run, unless others take them
	nextTile tile // empty if there is none, or the kernel has no use for it

	left, right         factor // located
	heldLeft, heldRight held
	heldLeast           uint8 // what kernel.inspect found in heldLeft
	panelBytes          int   // of the block that is being packed
	blocksShelved       int   // in this call, to which it may attach more than once
	found               findings
	finisher            finisher

	product product
	move    move
	pass    pass

	// These serve a worker that leads a call, and its helpers read them.
	_      [cacheLine]byte
	call   call
	groups groupCall
	group  group
	team   team
}

// idleWorkers keeps every worker ever made, so memory follows the most callers there have been at once.
var idleWorkers struct {
	sync.Mutex
	stack []*worker
}

func hireWorker() (*worker, error) {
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
	w.finisher.worker, w.call.scratch = w, scratch
	return w, nil
}

func (w *worker) dismiss() {
	idleWorkers.Lock()
	idleWorkers.stack = append(idleWorkers.stack, w)
	idleWorkers.Unlock()
}

// attach readies the worker for the tasks of a call.
func (w *worker) attach(c *call) {
	p := c.plan
	w.isa, w.plan, w.args, w.shared = p.isa, p, c.args, c
	w.left, w.right, w.heldLeft, w.heldRight = p.left, p.right, held{batch: -1}, held{batch: -1}
	w.finisher.attach()
}

// rest follows the worker's last task of a job.
func (w *worker) rest() {
	if p := w.plan; p != nil && p.kernel != nil && p.kernel.rest != nil {
		p.kernel.rest()
	}
}

func (w *worker) at(offset int) backend.Addr { return plus(w.scratch, offset) }

// guarded turns a fault on the caller's memory, or a bug of ours, into an error.
func guarded(work func() error) (err error) {
	before := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(before)
		if cause := recover(); cause != nil {
			err = errorOf(cause)
		}
	}()
	return work()
}

// notNull faults on an address in the first page, before it becomes a pointer. Finding such a
// pointer on a stack that it moves is fatal to the runtime.
func notNull(a backend.Addr) backend.Addr {
	if a < 4096 {
		panic(nullFault(a))
	}
	return a
}

type nullFault uintptr

func (f nullFault) Addr() uintptr { return uintptr(f) }

func errorOf(cause any) error {
	if address, ok := backend.FaultAddress(cause); ok {
		return abi.ExecutionFailed.Errorf("address %#x is not host memory that this call may use", address)
	}
	if backend.IsFirstPageFault(cause) {
		return abi.ExecutionFailed.Errorf("a buffer's address is NULL, or close to it")
	}
	return abi.InternalError.Errorf("the CPU backend failed: %v\n%s", cause, debug.Stack())
}
