package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/bench/libs"
)

// arenaSize is address space. Only the pages that a heat touches take memory.
const arenaSize = 16 << 30

// An arena is memory that the benchmark shares with every contestant, so that all of them work on
// the same physical pages.
type arena struct {
	file  *os.File
	bytes []byte

	used    int64
	regions map[region]backend.Addr
	pools   map[distribution][]byte
}

// A region's address is an offset until resolve adds the arena's base to it.
type region struct {
	name   string
	values distribution
	bytes  int64
}

// A distribution is uniform over [low, high), rounded to a type.
type distribution struct {
	element   abi.DataType
	low, high float64
}

func newArena() (*arena, error) {
	fd, err := unix.MemfdCreate("operands", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "operands")
	if err := file.Truncate(arenaSize); err != nil {
		return nil, err
	}
	return mapArena(file)
}

func mapArena(file *os.File) (*arena, error) {
	bytes, err := unix.Mmap(int(file.Fd()), 0, arenaSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return &arena{file: file, bytes: bytes, regions: map[region]backend.Addr{}, pools: map[distribution][]byte{}}, err
}

func (a *arena) reset() {
	a.used = 0
	clear(a.regions)
}

// place gives a problem random inputs. Problems that need the same inputs share them.
func (a *arena) place(p *backend.Problem) (libs.Operands, error) {
	matrix := func(name string, m *backend.Matrix) backend.Addr {
		_, bytes := m.Span(p.Batch)
		limit := map[abi.DataType]float64{abi.I8: 128, abi.E2M1: 6, abi.E4M3: 448}[m.Type]
		return a.reserve(region{name, distribution{m.Type, -max(limit, 1), max(limit, 1)}, bytes})
	}
	scales := func(name string, role backend.Role) backend.Addr {
		s := p.Scales(role)
		return a.reserve(region{name, distribution{s.Mode.Type(), 0.1, 2}, s.Bytes() * p.Batch})
	}
	at := libs.Operands{
		A: matrix("A", &p.A), B: matrix("B", &p.B), D: matrix("D", &p.D), Bias: matrix("bias", &p.Bias),
		ScaleA: scales("A's scales", backend.RoleA), ScaleB: scales("B's scales", backend.RoleB),
	}
	if a.used > arenaSize {
		return at, fmt.Errorf("%v: the operands are over the limit of %d GiB", p, arenaSize>>30)
	}
	return at, nil
}

func (a *arena) reserve(r region) backend.Addr {
	if offset, ok := a.regions[r]; ok {
		return offset
	}
	offset := a.used
	a.regions[r] = backend.Addr(offset)
	if a.used += backend.RoundUp(r.bytes, 4096); a.used <= arenaSize {
		pool := a.pool(r.values)
		for into := a.bytes[offset : offset+r.bytes]; len(into) > 0; {
			into = into[copy(into, pool[8*rand.IntN(len(pool)/16):]):]
		}
	}
	return backend.Addr(offset)
}

// pool returns random values. Copying runs of them is far quicker than rounding each element anew.
func (a *arena) pool(d distribution) []byte {
	if a.pools[d] == nil {
		const count = 1 << 18
		pool := make([]byte, d.element.Bytes(count))
		a.pools[d] = pool
		for i := range int64(count) {
			backend.Store(d.element, addressOf(pool), i, d.low+(d.high-d.low)*rand.Float64())
		}
	}
	return a.pools[d]
}

// resolve turns offsets into addresses in this process.
func (a *arena) resolve(at libs.Operands) libs.Operands {
	for _, offset := range []*backend.Addr{&at.A, &at.B, &at.D, &at.Bias, &at.ScaleA, &at.ScaleB} {
		*offset += addressOf(a.bytes)
	}
	return at
}

func addressOf(bytes []byte) backend.Addr { return backend.Addr(unsafe.Pointer(&bytes[0])) }
