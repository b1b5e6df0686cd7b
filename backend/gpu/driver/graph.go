package driver

import (
	"cmp"
	"unsafe"

	"github.com/blaslt/blaslt/backend"
)

// NewStream returns a stream that can be captured, and that keeps its order with the default one. It is never destroyed.
func (c *Context) NewStream() (stream backend.Addr, err error) {
	err = c.call("cuStreamCreate", uintptr(unsafe.Pointer(&stream)), 0)
	return stream, err
}

// AsGraph captures what fill queues on a stream, and hands use a function that launches it there.
func (c *Context) AsGraph(stream backend.Addr, fill func() error, use func(launch func() error) error) error {
	const relaxed = 2
	if err := c.call("cuStreamBeginCapture_v2", uintptr(stream), relaxed); err != nil {
		return err
	}
	var graph, executable uintptr
	err := cmp.Or(fill(), c.call("cuStreamEndCapture", uintptr(stream), uintptr(unsafe.Pointer(&graph))))
	defer c.function("cuGraphDestroy").Call(graph)
	if err = cmp.Or(err, c.call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&executable)), graph, 0)); err != nil {
		return err
	}
	defer c.function("cuGraphExecDestroy").Call(executable)
	return use(func() error { return c.call("cuGraphLaunch", executable, uintptr(stream)) })
}

// RecordInGraph makes the mark a node of the graph that is being captured.
func (e Event) RecordInGraph(stream backend.Addr) error {
	const external = 1
	return e.driver.call("cuEventRecordWithFlags", e.handle, uintptr(stream), external)
}
