package cpu

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A helper is a goroutine that works for one team at a time, and sleeps in between.
type helper struct {
	offered atomic.Pointer[team] // whoever takes it out, helper or leader, decides if the helper takes part
	seat    int
	wake    chan struct{}
	done    chan error
	worker  *worker
}

func startHelper() *helper {
	h := &helper{wake: make(chan struct{}, 1), done: make(chan error, 1)}
	go h.serve()
	return h
}

func (h *helper) serve() {
	for {
		if !soon(func() bool { return h.offered.Load() != nil }, true) {
			<-h.wake
		}
		if t := h.offered.Swap(nil); t != nil {
			h.done <- h.help(t)
		}
	}
}

func (h *helper) help(t *team) error {
	if h.worker == nil {
		h.worker, _ = hireWorker()
	}
	if h.worker == nil {
		return nil // without scratch memory, it leaves its tasks to the others
	}
	return t.work(h.worker, h.seat)
}

func (h *helper) offer(t *team, seat int) {
	h.seat = seat
	h.offered.Store(t)
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// collect withdraws the offer, or waits for the helper that took it.
func (h *helper) collect(t *team) error {
	if h.offered.CompareAndSwap(t, nil) {
		return nil
	}
	soon(func() bool { return len(h.done) > 0 }, false)
	return <-h.done
}

// soon reports whether the condition comes true within the time that a thread lingers. A polite wait
// lets other threads have the core, since one of them may be the caller that it is waiting for.
func soon(condition func() bool, polite bool) bool {
	for start := time.Now(); !condition(); {
		switch waited := time.Since(start); {
		case waited > linger:
			return false
		case polite && waited > shareTime:
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
		}
	}
	return true
}
