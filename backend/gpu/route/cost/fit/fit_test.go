package main

import (
	"math"
	"testing"
)

// It fails when a route's count of its work has changed, and the weights have not been fitted again.
func TestTheWeightsAreTheBestFit(t *testing.T) {
	families, err := read("../measurements")
	if err != nil {
		t.Fatal(err)
	}
	for family, samples := range families {
		const fewest, slack = 30, 0.005
		if len(samples) < fewest {
			t.Fatalf("%s has only %d measurements", family, len(samples))
		}
		best, err := fitFamily(samples)
		if err != nil {
			t.Fatal(err)
		}
		least := logError(samples, &best)
		if miss := logError(samples, &samples[0].Family.Weights); !(math.Abs(miss-least) < slack) {
			t.Errorf("%s is off by %.3f, and could be by %.3f: run `go run ./fit`", family, miss, least)
		}
	}
}
