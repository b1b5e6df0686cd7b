package cpu

import (
	"runtime"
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
	worker        *worker
}

func startHelper() *helper {
	h := new(helper)
	go h.serve()
	return h
}

func (h *helper) serve() {
	for last := new(team); ; {
		if h.offered.await(&last.busy); h.offered.crowded {
			h.offered.crowded = !leaveCore()
		}
		if h.offered.isRaised() && h.takeOffer() {
			last = h.team
			h.help()
			h.done.raise()
		}
	}
}

// takeOffer lowers done too, which spares the leader a write to each helper's cache line, one after another.
func (h *helper) takeOffer() bool {
	h.done.lower()
	return h.offered.lower()
}

func (h *helper) help() {
	if h.worker == nil {
		h.worker, _ = hireWorker() // without scratch memory, it leaves its tasks to the others
	}
	if h.helped, h.err = h.worker != nil, nil; h.helped {
		h.worker.blocksShelved = 0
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
	h.done.await(&h.team.busy)
	return h.helped, h.err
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
