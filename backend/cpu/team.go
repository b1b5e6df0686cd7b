package cpu

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// A job is a numbered set of tasks that may run in any order, on any workers.
type job interface {
	// join readies a worker, before its first task.
	join(w *worker)
	do(w *worker, first, end int) error
}

// effort is a job's estimated time on one thread, and the threads that it repays.
type effort struct {
	time    time.Duration
	threads int
}

const (
	// shareTime is the work that a job needs for each thread, when helpers are awake.
	shareTime = 2 * time.Microsecond
	// wakeTime is the least work for which a lone call wakes helpers, which takes them about 50 µs.
	wakeTime = 150 * time.Microsecond
	// claimTime is the least work that is claimed at once, to keep tiny tasks off the counters.
	claimTime = 2 * time.Microsecond
)

func effortOf(nanoseconds float64, threads int) effort {
	e := effort{time: time.Duration(min(nanoseconds, 1e18))}
	e.threads = min(threads, max(int(e.time/shareTime), 1))
	return e
}

// A team is a caller and its helpers at work on a job. Each seat starts on its own range of tasks,
// whose neighbours share packed operands, and then takes from the others' ranges. So a helper that
// comes late, or never, holds nobody up.
type team struct {
	job     job
	ranges  []taskRange // none if a short job has one task a seat, where counters would only cost time
	grain   int
	failed  atomic.Bool
	_       [cacheLine]byte // the rest is the leader's, apart from a look at busy after a long wait
	busy    atomic.Bool
	helpers []*helper
}

type taskRange struct {
	next int64 // atomic during the job; plain writes before it can all be under way at once
	end  int
	_    [2*cacheLine - 16]byte
}

// lead runs a job's tasks, with as many helpers as are free and worth having.
func (w *worker) lead(j job, tasks int, e effort) error {
	if tasks == 0 {
		return nil
	}
	seats := min(e.threads, tasks)
	if seats == 1 {
		j.join(w)
		defer w.rest()
		w.shareEnd = tasks
		return j.do(w, 0, tasks)
	}
	t := &w.team
	t.recruit(seats-1, e.time)
	t.divide(j, tasks, e.time)
	t.busy.Store(true)
	for i, h := range t.helpers {
		h.offer(t, i+1)
	}
	err := t.work(w, 0)
	for i, h := range t.helpers {
		helped, failure := h.collect()
		if err = cmp.Or(err, failure); err == nil && !helped && len(t.ranges) == 0 {
			err = t.work(w, i+1)
		}
	}
	t.busy.Store(false)
	t.disband()
	return err
}

func (t *team) divide(j job, tasks int, total time.Duration) {
	seats := len(t.helpers) + 1
	if tasks == seats && total < wakeTime {
		seats = 0
	}
	if cap(t.ranges) < seats {
		t.ranges = make([]taskRange, seats)
	}
	grain := max(tasks/int(max(total/claimTime, 1)), 1)
	// Calls in a burst are often alike, and what is not written again stays in the helpers' caches.
	if t.job != j || len(t.ranges) != seats || t.grain != grain || t.failed.Load() {
		t.job, t.ranges, t.grain = j, t.ranges[:seats], grain
		t.failed.Store(false)
	}
	start := func(seat int) int { return seat*(tasks/seats) + min(seat, tasks%seats) }
	for seat := range t.ranges {
		t.ranges[seat].next, t.ranges[seat].end = int64(start(seat)), start(seat+1)
	}
}

func (t *team) work(w *worker, seat int) error {
	err := guarded(func() error {
		t.job.join(w)
		defer w.rest()
		if w.shareEnd = 0; len(t.ranges) == 0 {
			return t.job.do(w, seat, seat+1)
		}
		for turn := range t.ranges {
			r := &t.ranges[(seat+turn)%len(t.ranges)]
			w.shareEnd = r.end
			for int(atomic.LoadInt64(&r.next)) < r.end && !t.failed.Load() {
				if first := int(atomic.AddInt64(&r.next, int64(t.grain))) - t.grain; first < r.end {
					if err := t.job.do(w, first, min(first+t.grain, r.end)); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	if err != nil {
		t.failed.Store(true)
	}
	return err
}

// pool holds the helpers that no team has. Callers share them, so that many callers at once add no threads.
var pool struct {
	sync.Mutex
	free      []*helper
	started   int
	lastAlone time.Time // when a team last ended with no helpers
}

// recruit leaves sleeping helpers out of a short job, unless it comes hard on the heels of another.
func (t *team) recruit(wanted int, work time.Duration) {
	pool.Lock()
	defer pool.Unlock()
	if last := len(pool.free) - 1; work < wakeTime && (last < 0 || pool.free[last].offered.isSleptOn()) && time.Since(pool.lastAlone) > linger {
		return
	}
	for ; pool.started < wanted; pool.started++ {
		pool.free = append(pool.free, startHelper())
	}
	keep := max(len(pool.free)-wanted, 0)
	t.helpers, pool.free = append(t.helpers, pool.free[keep:]...), pool.free[:keep]
}

func (t *team) disband() {
	pool.Lock()
	defer pool.Unlock()
	if len(t.helpers) == 0 {
		pool.lastAlone = time.Now()
	}
	pool.free, t.helpers = append(pool.free, t.helpers...), t.helpers[:0]
}
