package main

import (
	"sync"

	"github.com/blaslt/blaslt/blaslt"
	"github.com/blaslt/blaslt/internal/watch"
)

func init() {
	run := watch.FromEnvironment(getenv)
	if run.Folder == "" {
		return
	}
	// The first call loads the core. With the host-memory runtime, that may be a call to the runtime.
	reached, observers := sync.OnceFunc(run.MarkReached), run.Observers()
	if !run.NoGPU {
		reached()
	}
	onNewLibrary = append(onNewLibrary, func(library *blaslt.Library) {
		reached()
		for _, observer := range observers {
			library.Observe(observer)
		}
	})
}
