// Command fit makes the cost model, in the folder above it. With -measure SET it times a set of random products on the
// GPU and writes measurements/SET.csv. Without, it fits weights_gen.go to all those files and prints the errors.
package main

import (
	"flag"
	"log"
	"math/rand/v2"

	"github.com/blaslt/blaslt/backend"
)

// A population is a kind of problem that routes compete for.
type population struct {
	count int
	draw  func(*rand.Rand) backend.Problem
	// capability makes our kernels those of an older card.
	capability int
}

// sets are measured one at a time, so that a change to one kernel needs little of the GPU. Each file of problems adds its own.
var sets = map[string][]population{}

func main() {
	set := flag.String("measure", "", "the set of products to time on the GPU")
	folder := flag.String("measurements", "measurements", "the folder of times")
	flag.Parse()
	run := fit
	if *set != "" {
		run = func(folder string) error { return measure(folder, *set) }
	}
	if err := run(*folder); err != nil {
		log.Fatal(err)
	}
}
