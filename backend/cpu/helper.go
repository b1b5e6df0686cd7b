package cpu

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A helper is a goroutine that works for one team at a time, and sleeps in between.
// Its size puts it at the start of a cache line, which holds all that a call exchanges.
type helper struct {
	// Whoever lowers offered, the helper or the leader, decides whether the helper takes part.
	offered, done signal
	team          *team
	seat          int32
	helped        bool
	err           error

	worker *worker
	_      [cacheLine - 8]byte
}

func startHelper() *helper {
	h := new(helper)
	h.offered.bell, h.done.bell = make(chan uint32, 1), make(chan uint32, 1)
	go h.serve()
	return h
}

func (h *helper) serve() {
	for patience := linger; ; {
		if h.offered.await(patience); h.offered.crowded {
			h.offered.crowded = !leaveCore()
		}
		if h.offered.lower() {
			patience = h.team.patience
			h.help()
			h.done.raise()
		}
	}
}

func (h *helper) help() {
	if h.worker == nil {
		h.worker, _ = hireWorker() // without scratch memory, it leaves its tasks to the others
	}
	if h.helped, h.err = h.worker != nil, nil; h.helped {
		h.err = h.team.work(h.worker, int(h.seat))
	}
}

func (h *helper) offer(t *team, seat int) {
	h.team, h.seat = t, int32(seat)
	h.offered.raise()
}

// collect withdraws the offer, or waits for the helper that took it.
func (h *helper) collect() (helped bool, err error) {
	if h.offered.lower() {
		return false, nil
	}
	h.done.await(h.team.patience)
	h.done.lower()
	return h.helped, h.err
}

// A signal is a flag for one waiter. While the waiter is awake it costs one cache line, where a
// channel costs several and a lock.
type signal struct {
	state   atomic.Uint32
	crowded bool
	bell    chan uint32 // carries the raiser's core
}

const (
	signalLow = iota
	signalRaised
	signalSleptOn
)

func (s *signal) raise() {
	if s.state.Swap(signalRaised) == signalSleptOn {
		s.bell <- currentCore()
	}
}

func (s *signal) isSleptOn() bool { return s.state.Load() == signalSleptOn }

// lower reports whether the signal was raised.
func (s *signal) lower() bool {
	return s.state.Load() == signalRaised && s.state.CompareAndSwap(signalRaised, signalLow)
}

// await lingers, and then sleeps, until the signal has been raised. It does not linger when it was last
// woken on the raiser's own core, where it would only keep the raiser from running.
func (s *signal) await(patience time.Duration) {
	for range 5000 { // a microsecond or two in which reading the clock would delay the answer
		if s.state.Load() == signalRaised {
			return
		}
	}
	for start := time.Now(); s.state.Load() != signalRaised; {
		if (s.crowded || time.Since(start) > patience) && s.state.CompareAndSwap(signalLow, signalSleptOn) {
			s.crowded = <-s.bell == currentCore()
			return
		}
	}
}

func currentCore() (core uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // only a hint
	return core
}

// leaveCore moves this thread to another core that it may use, and leaves its affinity as it was. Linux
// often wakes a thread beside its waker, and then takes many calls' time to part the two.
func leaveCore() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	others := allowed
	others.Clear(int(currentCore()))
	return unix.SchedSetaffinity(0, &others) == nil && unix.SchedSetaffinity(0, &allowed) == nil
}
