// Package cost predicts a kernel's time on the device. A route counts the work, and one formula weighs it. The
// weights are fitted to the files in measurements by the program in fit; docs/gpu-kernels.md has the method.
package cost

import (
	"math"

	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A Term is one kind of work.
type Term int

// The terms. A family of kernels counts those that matter to it.
const (
	// These come one after another, and weigh microseconds.
	Launches Term = iota
	Reductions
	// These are what the busiest SM does, and weigh cycles.
	MultiplyAdds
	LoadedBytes
	UnalignedBytes
	Runs
	Tiles
	Outputs
	ScatteredOutputs
	ReadOutputs
	StoredBytes
	SharedSums
	Waves
	Stages
	Clusters
	Splits
	Handovers
	// Depth is the length of one block's sums, which no other SM can shorten. It weighs cycles.
	Depth
	// MemoryBytes weighs times what the memory's peak would take.
	MemoryBytes

	Terms
)

// A Family is a set of kernels that share their weights.
type Family struct {
	Name    string
	Weights Work
}

// NewFamily returns the family with this name. Until it has been measured, its weights are a guess.
func NewFamily(name string) *Family {
	w, fitted := weights[name]
	if !fitted {
		w = Work{Launches: 2, Reductions: 2, MultiplyAdds: 1e-3, LoadedBytes: 0.02, Outputs: 0.5, Tiles: 200, Waves: 1000, Stages: 300, Depth: 1, MemoryBytes: 1.2}
	}
	return &Family{name, w}
}

// Work is an amount of each term, or the weight of each.
type Work [Terms]float64

// An Estimate is the work of one launch, by a kernel of some family.
type Estimate struct {
	Family *Family
	Work   Work
	// Peak is the most multiply-adds that an SM does in a cycle, on a card that is slower than the measured one. Or it is 0.
	Peak float64
}

// Seconds is the predicted time.
func (e *Estimate) Seconds(c *driver.Context) float64 { return e.SecondsWith(&e.Family.Weights, c) }

// SecondsWith is the formula: the launches, and then a little more than the longest of the SM's work, the depth and the memory.
func (e *Estimate) SecondsWith(w *Work, c *driver.Context) float64 {
	sum := func(first, last Term) (total float64) {
		for t := first; t <= last; t++ {
			total += w[t] * e.Work[t]
		}
		return total
	}
	busy := sum(MultiplyAdds, Handovers)
	if e.Peak > 0 {
		busy += max(1/e.Peak-w[MultiplyAdds], 0) * e.Work[MultiplyAdds]
	}
	busy, chain, memory := busy/c.Clock, sum(Depth, Depth)/c.Clock, sum(MemoryBytes, MemoryBytes)/c.Bandwidth
	fourth := func(x float64) float64 { return x * x * x * x }
	return 1e-6*sum(Launches, Reductions) + math.Sqrt(math.Sqrt(fourth(busy)+fourth(chain)+fourth(memory)))
}
