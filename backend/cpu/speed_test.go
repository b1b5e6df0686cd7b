package cpu

import (
	"flag"
	"runtime"
	"strings"
	"testing"
	"time"
)

var problems = flag.String("problems", "f32 NN 16x16x16,bf16 TN 4096x1x4096,f32 NN 1024x1024x1024", "what BenchmarkRun times, with commas between")

// BenchmarkRun is for profiling Plan.Run on as many threads as -cpu gives. `make bench` compares with other libraries.
func BenchmarkRun(b *testing.B) {
	for text := range strings.SplitSeq(*problems, ",") {
		b.Run(text, func(b *testing.B) {
			call := plainCall(b, text)
			p := &call.Problem
			prepared, best := planFor(b, newBackend(b, "", runtime.GOMAXPROCS(0)), *p), time.Hour
			b.ResetTimer()
			for range b.N { // b.Loop would time a first run that -cpu does not govern
				start := time.Now()
				if err := prepared.Run(&call.Args); err != nil {
					b.Fatal(err)
				}
				best = min(best, time.Since(start))
			}
			b.StopTimer()
			b.ReportMetric(float64(best), "best-ns")
			b.ReportMetric(2*float64(p.Batch*p.M()*p.N()*p.K())/float64(best), "best-GFLOP/s")
			if err := call.Verify(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
