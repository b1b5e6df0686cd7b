// Package libs calls blaslt and its peers through their C interfaces. It loads each with dlopen, and
// needs none of their headers.
package libs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/blaslt/blaslt/backend"
)

// Operands are the addresses of a product's matrices. Alpha is 1 and beta is 0.
type Operands struct {
	A, B, D, Bias  backend.Addr
	ScaleA, ScaleB backend.Addr
}

// A Library is blaslt or a peer.
type Library struct {
	Name string
	File string // its soname
	// Methods lists the ways in which the library might run a problem.
	Methods func(p *backend.Problem) []string

	prepare func(c *Call, method string, p *backend.Problem, at Operands)
}

// Peers are the libraries that blaslt is measured against.
var Peers = []*Library{OpenBLAS, mkl, oneDNN}

// ErrUnsupported says that a library has no optimised code for a problem on this machine.
var ErrUnsupported = errors.New("not supported")

// Loaded is a Library in this process.
type Loaded struct {
	library *Library
	object  sharedObject
}

// Load opens the library at a path, or by its soname.
func (l *Library) Load(path string) (Loaded, error) {
	object, err := dlopen(path)
	return Loaded{l, object}, err
}

// Prepare does everything that a program would do once for many products of one shape.
func (l Loaded) Prepare(method string, p *backend.Problem, at Operands) (*Call, error) {
	c := &Call{object: l.object}
	if l.library.prepare(c, method, p, at); c.err != nil {
		c.Close()
		return nil, c.err
	}
	return c, nil
}

// A Call is a prepared product. While it is being prepared, the first error stops all later steps.
type Call struct {
	// Run computes the product, and returns the library's status, which is 0 for success.
	Run func() int

	object   sharedObject
	err      error
	releases []func()
}

// Close releases what Prepare made.
func (c *Call) Close() {
	for _, release := range slices.Backward(c.releases) {
		release()
	}
}

func (c *Call) find(symbol string) function {
	f := c.object.find(symbol)
	if f.address == nil && c.err == nil {
		c.err = ErrUnsupported
	}
	return f
}

// do calls a function that returns a status.
func (c *Call) do(symbol string, args ...word) {
	f, all := c.find(symbol), words{}
	if c.err != nil {
		return
	}
	copy(all[:], args)
	if status := f.call(&all); status != 0 {
		c.err = fmt.Errorf("%s returned status %d", symbol, status)
	}
}

// create calls a constructor whose first argument receives a handle.
func (c *Call) create(constructor, destructor string, args ...word) word {
	slot := hold(c, word(0))
	c.do(constructor, append([]word{slot}, args...)...)
	handle, destroy := load(slot), c.find(destructor)
	if c.err == nil {
		c.releases = append(c.releases, func() { destroy.call(&words{handle}) })
	}
	return handle
}

// hold keeps the values in C memory until the call is closed.
func hold[T any](c *Call, values ...T) word {
	address := allocate(values...)
	c.releases = append(c.releases, func() { free(address) })
	return address
}

func load(address word) word { return *backend.At[word](backend.Addr(address)) }
