package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/tests/capi"
)

const workspaceSize = 32 << 20

// guard follows every buffer, and must survive the call.
var guard = bytes.Repeat([]byte{0xa5}, 256)

type player struct {
	library           *capi.Library
	memory            reference.Memory
	handle, workspace uintptr

	// The rest belongs to the case in hand.
	status    abi.Status // of the first call that failed; later ones are not made
	addresses map[string]backend.Addr
	cleanups  []func()
}

func newPlayer(library *capi.Library, memory reference.Memory) *player {
	p := &player{library: library, memory: memory, workspace: uintptr(memory.Alloc(workspaceSize))}
	if p.call("Create", uintptr(unsafe.Pointer(&p.handle))); p.status != abi.Success {
		fmt.Println("cublasLtCreate returned", p.status) // the attribute cases need no handle
	}
	return p
}

//go:uintptrescapes
func (p *player) call(function string, args ...uintptr) {
	if p.status == abi.Success {
		p.status = abi.Status(p.library.Call("cublasLt"+function, args...))
	}
}

// play says why the case fails, if it does.
func (p *player) play(c *testCase) (err error) {
	p.status, p.addresses, p.cleanups = abi.Success, map[string]backend.Addr{}, nil
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if c.Op != "attribute" {
		err = p.compute(c)
	} else if seen := p.observe(c); seen != c.Expect.observation {
		err = fmt.Errorf("saw %+v, want %+v", seen, c.Expect.observation)
	}
	p.status = abi.Success
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	if p.status != abi.Success {
		err = errors.Join(err, fmt.Errorf("destroying a descriptor gave %v", p.status))
	}
	return err
}

func (p *player) describe(kind string, spec *descriptor) uintptr {
	if spec == nil {
		return 0
	}
	var create [4]uintptr
	for i, value := range spec.Create {
		create[i] = uintptr(value)
	}
	var handle uintptr
	if p.call(kind+"Create", uintptr(unsafe.Pointer(&handle)), create[0], create[1], create[2], create[3]); p.status != abi.Success {
		return 0
	}
	p.cleanups = append(p.cleanups, func() { p.call(kind+"Destroy", handle) })
	for _, s := range spec.Set {
		value := s.value + int64(p.addresses[s.buffer])
		p.call(kind+"SetAttribute", handle, uintptr(s.attribute), uintptr(unsafe.Pointer(&value)), uintptr(s.size))
	}
	return handle
}

func (p *player) place(memory reference.Memory, data []byte) backend.Addr {
	address := memory.Alloc(backend.RoundUp(int64(len(data)), 256))
	p.cleanups = append(p.cleanups, func() { memory.Free(address) })
	memory.Write(address, data)
	return address
}

func (p *player) compute(c *testCase) error {
	before := map[string][]byte{}
	for _, pointers := range []bool{false, true} { // targets first
		for name, b := range c.Buffers {
			if (b.Fill == "pointers") == pointers {
				before[name] = slices.Concat(b.contents(p.addresses[b.Into]), guard)
				p.addresses[name] = p.place(p.memory, before[name])
			}
		}
	}
	args := map[string]uintptr{}
	for name, arg := range c.Args {
		if args[name] = uintptr(p.addresses[arg.buffer]); arg.host != nil {
			args[name] = uintptr(p.place(reference.Host, arg.host))
		}
	}
	if c.Op == "matmul" {
		p.matmul(c, args)
	} else {
		p.transform(c, args)
	}
	if !slices.Contains(c.Expect.Status, p.status) {
		return fmt.Errorf("status %v, want %v", p.status, c.Expect.Status)
	}
	for name, old := range before {
		now := make([]byte, len(old))
		p.memory.Read(p.addresses[name], now)
		if want, isOutput := c.Expect.Outputs[name]; !bytes.HasSuffix(now, guard) {
			return fmt.Errorf("wrote past the end of %s", name)
		} else if isOutput && p.status == abi.Success {
			if err := difference(c.Buffers[name].Type, now[:len(now)-len(guard)], want, c.Expect.Atol); err != nil {
				return fmt.Errorf("%s%w", name, err)
			}
		} else if !bytes.Equal(now, old) {
			return fmt.Errorf("wrote to %s", name)
		}
	}
	return nil
}

func (p *player) layouts(c *testCase) (layouts [4]uintptr) {
	for i, name := range []string{"A", "B", "C", "D"} {
		layouts[i] = p.describe("MatrixLayout", c.Layouts[name])
	}
	return layouts
}

func (p *player) matmul(c *testCase, x map[string]uintptr) {
	desc, l := p.describe("MatmulDesc", c.Desc), p.layouts(c)
	var algo *abi.HeuristicResult
	if c.Heuristic {
		const maxWorkspaceBytes = 1
		preference := p.describe("MatmulPreference", &descriptor{Set: []setting{{attribute: maxWorkspaceBytes, size: 8, value: workspaceSize}}})
		var found int32
		algo = new(abi.HeuristicResult)
		p.call("MatmulAlgoGetHeuristic", p.handle, desc, l[0], l[1], l[2], l[3], preference, 1,
			uintptr(unsafe.Pointer(algo)), uintptr(unsafe.Pointer(&found)))
		if p.status == abi.Success && found != 1 {
			p.status = abi.NotSupported
		}
	}
	p.call("Matmul", p.handle, desc, x["alpha"], x["A"], l[0], x["B"], l[1], x["beta"], x["C"], l[2], x["D"], l[3],
		uintptr(unsafe.Pointer(algo)), p.workspace, workspaceSize, 0)
}

func (p *player) transform(c *testCase, x map[string]uintptr) {
	desc, l := p.describe("MatrixTransformDesc", c.Desc), p.layouts(c)
	p.call("MatrixTransform", p.handle, desc, x["alpha"], x["A"], l[0], x["beta"], x["B"], l[1], x["C"], l[2], 0)
}

func (p *player) observe(c *testCase) (seen observation) {
	handle, value := p.describe(c.Kind, c.Desc), new([64]byte)
	try := func(verb string, value *[64]byte, size int, written *int) abi.Status {
		return abi.Status(p.library.Call("cublasLt"+c.Kind+verb+"Attribute", handle, uintptr(c.Attribute),
			uintptr(unsafe.Pointer(value)), uintptr(size), uintptr(unsafe.Pointer(written))))
	}
	var n int
	if seen.SizeQuery = try("Get", nil, 0, &n); seen.SizeQuery != abi.Success {
		return seen
	}
	seen.Size, seen.Get = n, try("Get", value, n, nil)
	seen.Default, seen.SetDefault = hex.EncodeToString(value[:n]), try("Set", value, n, nil)
	seen.GetShort, seen.GetLong, seen.GetNull = try("Get", value, n-1, nil), try("Get", value, n+8, nil), try("Get", nil, n, nil)
	seen.SetShort, seen.SetLong, seen.SetNull = try("Set", value, n-1, nil), try("Set", value, n+8, nil), try("Set", nil, n, nil)
	return seen
}
