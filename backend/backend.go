// Package backend defines what a backend is given and what it must do: Problem, Args, Backend and
// Plan, with the number formats and the addressing that all backends share. docs/semantics.md has
// the arithmetic.
package backend

// A Backend runs problems on one kind of hardware. It is safe for concurrent use.
type Backend interface {
	// Name is the backend's value of BLASLT_BACKEND.
	Name() string
	// Plan prepares a valid problem, or says why this backend cannot run it.
	Plan(p Problem) (Plan, error)
}

// A Plan runs one Problem any number of times, from any number of goroutines at once. It keeps no
// address from one call to the next and assumes no alignment. Whatever it holds is released when
// it is garbage collected, so a cache may drop a plan that is in use.
type Plan interface {
	// Run computes the result. The arguments have passed Problem.CheckArgs, and Run does not keep
	// them. A GPU plan returns once the work is queued on the stream.
	Run(args *Args) error
	// Route says how Run would treat these arguments, as in "avx2 f32 16x6" or "staged".
	Route(args *Args) string
}
