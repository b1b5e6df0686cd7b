package kernels

import (
	"slices"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A Loop is a main loop of the portable GEMM.
type Loop struct {
	TensorCores bool
	// Core is the type that it multiplies, to which the loader converts the factors.
	Core abi.DataType
}

// Portable is one variant of the GEMM that any card runs, on operands as they are.
type Portable struct {
	Loop
	// Side is that of its square tile.
	Side int64
	// General says that it has the general epilogue, and takes narrow factors and block scales.
	General bool
	// DoubleBuffered says that it loads a stage into one buffer while it multiplies in another.
	DoubleBuffered bool
	driver.Kernel
}

// Portables has the variants of each loop.
var Portables = func() map[Loop][]*Portable {
	cores := map[string]abi.DataType{"BF16": abi.BF16, "F16": abi.F16, "I8": abi.I8, "F32": abi.F32, "F64": abi.F64, "C32": abi.C32, "C64": abi.C64}
	all := map[Loop][]*Portable{}
	for _, v := range variantsOf("gemm_portable") {
		loop := Loop{v.macro("LOOP") != "FmaLoop", cores[v.macro("CORE")]}
		single := Portable{loop, v.number("SIDE"), v.macro("ARGUMENT") == "GeneralGemm", false, v.kernel(v.name, threads)}
		single.SharedMemory = 2 * portablePanelBytes
		all[loop] = append(all[loop], &single)
		if double := single; single.Side == 128 { // whose block is alone on its SM
			// A function has one limit on its shared memory, so this takes a module of its own.
			double.DoubleBuffered, double.SharedMemory, double.Module = true, 2*single.SharedMemory, new(*single.Module)
			all[loop] = append(all[loop], &double)
		}
	}
	for _, v := range variantsOf("gemm_f64") {
		loop := Loop{true, abi.F64}
		all[loop] = append(all[loop], &Portable{loop, v.number("SIDE"), false, true, v.kernel(v.name, threads+128)})
	}
	return all
}()

// rdna3 has parts of the names of the only AMD cards whose matrix cores ZLUDA uses.
var rdna3 = []string{"RX 7", "W7", "V710", "740M", "760M", "780M", "840M", "860M", "880M", "890M", "8040S", "8050S", "8060S", "gfx11"}

// HasTensorCores reports whether mma is fast for a type. Where it is not, ZLUDA makes it of shuffles and scalar arithmetic.
func HasTensorCores(c *driver.Context, t abi.DataType) bool {
	named := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(c.Name, part) })
	}
	if t == abi.F64 {
		return c.Capability == 90
	}
	return c.Capability >= 80 && (!c.ZLUDA || t != abi.F16 && (named(rdna3...) || !named("Radeon", "Instinct")))
}

// StageDepth is how many steps of depth a block loads at a time.
func (g *Portable) StageDepth() int64 { return portablePanelBytes / g.Side / g.Core.Bytes(1) }

// Tiles counts those of one batch.
func (g *Portable) Tiles(p *backend.Problem) int64 {
	return backend.CeilDiv(p.M(), g.Side) * backend.CeilDiv(p.N(), g.Side)
}

func (g *Portable) String() string {
	if g.DoubleBuffered {
		return g.Name + " double-buffered"
	}
	return g.Name
}

// Launch queues the product. Alpha is not 0 on the host, and each element of a factor is aligned to its size.
func (g *Portable) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	// A warp stores along the tile's rows, and rests if it has none of its columns.
	swapped := !g.General && (p.D.Order == abi.OrderRow && p.N() >= g.Side || p.M() < min(g.Side, p.N()))
	first, second := backend.RoleA, backend.RoleB
	if swapped {
		first, second = second, first
	}
	argument := portableGemm{
		a: operandOf(p, args, first), b: operandOf(p, args, second), aType: int64(p.Matrix(first).Type), bType: int64(p.Matrix(second).Type),
		depth: p.K(), batches: p.Batch, doubleBuffered: flag(g.DoubleBuffered),
	}
	argument.order = tileOrderOf(backend.CeilDiv(argument.a.outer, g.Side), backend.CeilDiv(argument.b.outer, g.Side))
	if g.General {
		epilogue := NewEpilogue(q, p, args)
		*driver.Begin[generalGemm](q) = generalGemm{argument, epilogue.argument}
	} else {
		argument.output = outputOf(p, args, swapped)
		*driver.Begin[portableGemm](q) = argument
	}
	q.Launch(&g.Kernel, driver.Grid{X: g.Tiles(p), Y: p.Batch})
}
