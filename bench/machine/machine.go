// Package machine measures what the processor and its memory can do at best.
package machine

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// Limits are the best rates over all the threads. They are 0 on a processor that has no probes here.
type Limits struct {
	Processor string
	Threads   int
	FLOPS     float64 // of f32 fused multiply-adds
	Bandwidth float64 // bytes read in a second, from beyond the caches
}

// probes are loops that do nothing else.
type probes struct {
	multiply      func(steps int)
	flopsEachStep int
	read          func(bytes []byte) // a multiple of 4096 of them
}

// Measure takes about two seconds.
func Measure(threads int) Limits {
	limits := Limits{Processor: strings.TrimSpace(cpuid.CPU.BrandName), Threads: threads}
	p, ok := bestProbes()
	if !ok {
		return limits
	}
	const steps = 1 << 22
	limits.FLOPS = float64(threads*steps*p.flopsEachStep) / bestTime(threads, 30, func(int) { p.multiply(steps) })

	each := 1<<30/threads&^(1<<16-1) + 9*4096 // so that the probe's streams fall in different sets
	memory := make([]byte, threads*each)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1 // untouched pages would all be the kernel's one page of zeros
	}
	limits.Bandwidth = float64(len(memory)) / bestTime(threads, 30, func(i int) { p.read(memory[i*each:][:each]) })
	return limits
}

func bestTime(threads, tries int, work func(thread int)) float64 {
	best := time.Hour
	for range tries {
		var group sync.WaitGroup
		start := time.Now()
		for thread := range threads {
			group.Go(func() { work(thread) })
		}
		group.Wait()
		best = min(best, time.Since(start))
	}
	return best.Seconds()
}

func (l Limits) String() string {
	text := fmt.Sprintf("%s, threads: %d", l.Processor, l.Threads)
	if l.FLOPS > 0 {
		text += fmt.Sprintf(", f32 FMA peak: %.0f GFLOP/s, memory: %.1f GB/s", l.FLOPS/1e9, l.Bandwidth/1e9)
	}
	return text
}
