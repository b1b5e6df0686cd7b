package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/bench/libs"
)

// A contestant is a library in a process of its own. The process is stopped between its turns, so
// idle threads that spin take no time from the next contestant, and no library needs its defaults changed.
type contestant struct {
	*libs.Library
	process  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
}

// A turn asks a contestant to repeat a product for a short while.
type turn struct {
	Problem  backend.Problem
	Method   string
	Operands libs.Operands
}

type reply struct {
	Seconds float64 // for one product
	Error   string
}

// serveCommand is the first argument of a contestant's process.
const serveCommand = "-serve"

// The files that a contestant's process inherits. Its standard output is left to the library.
const arenaFile, repliesFile = 3, 4

func startContestant(library *libs.Library, path string, operands *arena) (*contestant, error) {
	replies, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	process := exec.Command("/proc/self/exe", serveCommand, library.Name, path)
	process.Stdout, process.Stderr, process.ExtraFiles = os.Stderr, os.Stderr, []*os.File{operands.file, childEnd}
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	requests, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(process.Start(), childEnd.Close()); err != nil {
		return nil, err
	}
	c := &contestant{library, process, gob.NewEncoder(requests), gob.NewDecoder(replies)}
	_, err = c.await()
	return c, err
}

// take returns the seconds that one product took.
func (c *contestant) take(t turn) (float64, error) {
	if err := errors.Join(c.process.Process.Signal(syscall.SIGCONT), c.requests.Encode(t)); err != nil {
		return 0, err
	}
	return c.await()
}

func (c *contestant) await() (float64, error) {
	var r reply
	if err := c.replies.Decode(&r); err != nil {
		return 0, fmt.Errorf("its process ended: %w", c.process.Wait())
	}
	if err := c.process.Process.Signal(syscall.SIGSTOP); err != nil {
		return 0, err
	}
	if err := unix.Waitid(unix.P_PID, c.process.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil); err != nil {
		return 0, err
	}
	switch r.Error {
	case "":
		return r.Seconds, nil
	case libs.ErrUnsupported.Error():
		return 0, libs.ErrUnsupported
	default:
		return 0, errors.New(r.Error)
	}
}

// serve is the whole life of a contestant's process.
func serve(name, path string) error {
	operands, err := mapArena(os.NewFile(arenaFile, "operands"))
	if err != nil {
		return err
	}
	all := append([]*libs.Library{libs.Blaslt}, libs.Peers...)
	library, err := all[slices.IndexFunc(all, func(l *libs.Library) bool { return l.Name == name })].Load(path)
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.NewFile(repliesFile, "replies"))
	for r := (reply{}); ; r.Error = "" {
		if err != nil {
			r.Error = err.Error()
		}
		var t turn
		if err := replies.Encode(r); err != nil {
			return err
		}
		if err := requests.Decode(&t); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var call *libs.Call
		if call, err = library.Prepare(t.Method, &t.Problem, operands.resolve(t.Operands)); err == nil {
			r.Seconds, err = timeCall(call)
			call.Close()
		}
	}
}

const (
	turnLength = 20 * time.Millisecond
	lapLength  = 200 * time.Microsecond // long enough to hide the cost of reading the clock
	coldLimit  = 60 * time.Millisecond  // a longer product gains little from warm caches
)

// timeCall returns the median time of a product over laps of one or more.
func timeCall(call *libs.Call) (float64, error) {
	var laps []float64
	for start, count := time.Now(), 1; len(laps) == 0 || time.Since(start) < turnLength; {
		lapStart := time.Now()
		for range count {
			if status := call.Run(); status != 0 {
				return 0, fmt.Errorf("status %d", status)
			}
		}
		switch lap := time.Since(lapStart); {
		case lap < lapLength:
			count *= 2
		case lap > coldLimit || lapStart.Sub(start) > lapLength:
			laps = append(laps, lap.Seconds()/float64(count))
		}
	}
	slices.Sort(laps)
	return laps[(len(laps)-1)/2], nil
}
