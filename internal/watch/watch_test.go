package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/gputest"
	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/blaslt"
)

// The tests here are of operands on a GPU. cmd/blaslt/testdata has those of whole programs.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// deviceCall passes for a call of the cuda backend. The CPU computes it, through copies.
func deviceCall(t *testing.T, problem string) blaslt.Call {
	t.Helper()
	if *gputest.Real {
		t.Skip("SKIP: this test needs the emulated GPU's captured stream")
	}
	operands := reference.NewCall(backend.MustParse(problem), gputest.Open(t), reference.Options{Plain: true})
	call := must(must(blaslt.New(blaslt.Settings{Backend: "cpu"})).Prepare(&operands.Problem, &operands.Args))
	call.Backend = "cuda"
	return call
}

func TestDeviceTimesAreCollectedLater(t *testing.T) {
	run, call := Run{Folder: t.TempDir(), Profile: true}, deviceCall(t, "f32 NN 4x4x4")
	profile := run.Observers()[0]
	for _, stream := range []backend.Addr{0, 0, 0, gputest.CapturedStream, 0, 0} {
		call.Args.Stream = stream
		must(0, profile(call, func() error {
			time.Sleep(time.Millisecond)
			return nil
		}))
	}
	// The captured call has no time, and nothing came after the last to collect its.
	if row := must(run.Read())[0]; row.Calls != 6 || row.Timed != 4 || row.Time < 6*time.Millisecond || row.Backend != "cuda" {
		t.Errorf("got %+v", row)
	}
}

func TestDeviceCallsAreChecked(t *testing.T) {
	run := Run{Folder: t.TempDir(), Check: true}
	check := run.Observers()[0]
	right, idle, captured := deviceCall(t, "bf16 TN 1x5x9 epilogue=bias"), deviceCall(t, "f32 NN 2x4x4"), deviceCall(t, "f32 NN 3x4x4")
	captured.Args.Stream = gputest.CapturedStream
	must(0, check(right, func() error { return right.Plan.Run(right.Args) }))
	must(0, check(idle, func() error { return nil }))
	must(0, check(captured, func() error { return nil }))
	rows := must(run.Read())
	if !rows[0].Agreed || !strings.HasPrefix(rows[1].Difference, "D(0, 0)") || !strings.Contains(rows[2].Unchecked, "graph") {
		t.Errorf("got %+v, %+v and %+v", rows[0], rows[1], rows[2])
	}
}
