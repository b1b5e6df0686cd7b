package cudart

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// handle is a cudaStream_t or a cudaEvent_t.
type handle uintptr

const (
	lastBuiltInStream handle = 2 // after NULL come the legacy stream and the per-thread one

	streamFlags        = 0x1
	eventFlags         = 0x7
	eventDisableTiming = 0x2
)

var objectNames = map[kind]string{stream: "stream", event: "event"}

func (c call) create(result addr, of kind, flags, known uint32) error {
	if err := cmp.Or(checkFlags(flags, known), put(result, handle(0))); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	id, err := c.add(entry{kind: of, flags: flags})
	return cmp.Or(err, put(result, id))
}

// with hands a live stream or event to use.
func (c call) with(h handle, of kind, use func(*entry)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.object(h, of)
	if e == nil {
		return InvalidHandle.because("%#x is not a live %s", h, objectNames[of])
	}
	use(e)
	return nil
}

// read is a copy of a live stream or event.
func (c call) read(h handle, of kind) (found entry, err error) {
	if of != stream || h > lastBuiltInStream {
		err = c.with(h, of, func(e *entry) { found = *e })
	}
	return found, err
}

func (c call) createPlainStream(result addr) error { return c.createStream(result, 0) }
func (c call) createPlainEvent(result addr) error  { return c.createEvent(result, 0) }
func (c call) destroyStream(h handle) error        { return c.with(h, stream, c.remove) }
func (c call) destroyEvent(h handle) error         { return c.with(h, event, c.remove) }

func (c call) createStream(result addr, flags uint32) error {
	return c.create(result, stream, flags, streamFlags)
}

func (c call) createEvent(result addr, flags uint32) error {
	return c.create(result, event, flags, eventFlags)
}

func (c call) checkStream(h handle) error {
	_, err := c.read(h, stream)
	return err
}

func (c call) checkEvent(h handle) error {
	_, err := c.read(h, event)
	return err
}

func (c call) streamFlags(h handle, result addr) error {
	e, err := c.read(h, stream)
	if err != nil {
		return err
	}
	return put(result, e.flags)
}

func (c call) streamID(h handle, result addr) error {
	if err := c.checkStream(h); err != nil {
		return err
	}
	return put(result, max(h, 1)) // NULL is the legacy stream
}

// streamZero answers for a stream's priority, its device and its capture status.
func (c call) streamZero(h handle, result addr) error {
	if err := c.checkStream(h); err != nil {
		return err
	}
	return put(result, int32(0))
}

func (c call) waitEvent(on, until handle) error {
	return cmp.Or(c.checkStream(on), c.checkEvent(until))
}

func (c call) checkHostFunction(on handle, function addr) error {
	if function == 0 {
		return InvalidValue.because("the function is NULL")
	}
	return c.checkStream(on)
}

func (c call) recordEvent(h, on handle) error {
	if err := c.checkStream(on); err != nil {
		return err
	}
	// Package time counts from the start of the Go runtime, which starts again in a forked child.
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every Linux has this clock
	return c.with(h, event, func(e *entry) { e.time = now.Nano() })
}

func (c call) elapsedTime(result addr, from, to handle) error {
	start, startErr := c.read(from, event)
	end, endErr := c.read(to, event)
	switch {
	case startErr != nil || endErr != nil:
		return cmp.Or(startErr, endErr)
	case (start.flags|end.flags)&eventDisableTiming != 0:
		return InvalidHandle.because("an event was created with cudaEventDisableTiming")
	case start.time == 0 || end.time == 0:
		return InvalidHandle.because("an event has not been recorded")
	}
	return put(result, float32(float64(end.time-start.time)/1e6))
}
