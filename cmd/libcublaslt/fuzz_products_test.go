package main

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
	"github.com/blaslt/blaslt/descriptors"
)

func isSmall(p *backend.Problem) bool {
	const limit = 1 << 16
	if p.Batch > 16 || max(p.M(), p.N(), p.K(), p.AlphaStride, -p.AlphaStride) > 1024 || p.Batch*p.M()*p.N()*(p.K()+8) > limit {
		return false
	}
	for _, matrix := range p.Matrices() {
		if from, to := matrix.Span(p.Batch); to-from > limit || max(matrix.Stride, -(matrix.Stride+1)) > limit {
			return false
		}
	}
	return true
}

var smallProblems = sync.OnceValue(func() (problems []backend.Problem) {
	for seed := uint64(0); len(problems) < 512; seed++ {
		// Groups bring their own sizes, which make them slow to check, so few are taken.
		if p := reference.RandomProblem(seed); isSmall(&p) && p.Batch*p.M()*p.N()*(p.K()+8) <= 8000 && (!p.Grouped() || p.Batch < 3 && seed%8 == 0) {
			problems = append(problems, p)
		}
	}
	return problems
})

// describe fills every slot with the descriptors of a valid problem, for the rest of the program to spoil.
func (m *machine) describe() {
	p := smallProblems()[int(binary.LittleEndian.Uint16(m.take(2)))%len(smallProblems())]
	m.transform = p.Kind == backend.Transform
	for slot := range slots {
		m.create(slot)
	}
	for role := backend.RoleA; role <= backend.RoleD; role++ {
		l := *p.Matrix(role)
		if m.transform && l.Plane != 0 {
			l.Stride /= 2
		}
		for attribute, value := range []int64{
			int64(l.Type), int64(l.Order), l.Rows, l.Cols, l.LD, p.Batch, l.Stride, l.Plane, int64(l.Batch),
			0, 0, 0, int64(l.SizeWidth), int64(l.LDWidth),
		} {
			m.put(int(role), int32(attribute), value)
		}
	}
	number, mode := map[bool]int64{true: 1}, func(s backend.Scale) int64 { return max(int64(s)-1, 0) }
	m.putAll(transformSlot, map[int32]int64{0: int64(p.ScaleType), 1: int64(p.PointerMode), 2: int64(p.A.Op), 3: int64(p.C.Op)})
	m.putAll(matmulSlot, map[int32]int64{ // abi/tables/attributes.txt names these numbers
		0: int64(p.Compute), 1: int64(p.ScaleType), 2: int64(p.PointerMode), 3: int64(p.A.Op), 4: int64(p.B.Op), 6: int64(p.Fill),
		7: int64(p.Epilogue), 10: p.Bias.Stride + int64(p.Bias.Batch), 12: p.Aux.LD, 13: p.Aux.Stride, 14: p.AlphaStride,
		17: int64(p.A.Scale), 18: int64(p.B.Scale), 19: int64(p.C.Scale), 20: int64(p.D.Scale), 21: number[p.AmaxD],
		22: int64(p.Aux.Type), 23: int64(p.Aux.Scale), 24: number[p.AmaxAux], 26: int64(p.Bias.Type),
		31: mode(p.A.Scale), 32: mode(p.B.Scale), 33: mode(p.C.Scale), 34: mode(p.D.Scale), 35: mode(p.Aux.Scale),
		36: int64(p.OutScale), 37: mode(p.OutScale), 39: number[p.AlphaPerBatch], 40: number[p.BetaPerBatch],
	})
}

func (m *machine) layouts() (a, b, c, d uintptr) {
	return m.slots[0].handle, m.slots[1].handle, m.slots[2].handle, m.slots[3].handle
}

// snapshot is the problem that the descriptors now stand for.
func (m *machine) snapshot() (backend.Problem, error) {
	a, b, c, d := m.layouts()
	var call descriptors.Call
	err := call.ReadMatmul(backend.Addr(m.slots[matmulSlot].handle), backend.Addr(a), backend.Addr(b), backend.Addr(c), backend.Addr(d))
	needed := []int{0, 1, 3, matmulSlot}
	if m.transform {
		call.Args.A.Data, call.Args.C.Data = m.arena, m.arena
		err = call.ReadTransform(backend.Addr(m.slots[transformSlot].handle), backend.Addr(a), backend.Addr(c), backend.Addr(d))
		needed = []int{0, 2, 3, transformSlot}
	}
	if err != nil {
		return call.Problem, err
	}
	if slices.ContainsFunc(needed, func(slot int) bool { return !m.usable(slot) }) {
		m.Fatal("a dead or wrong-kind descriptor is accepted")
	}
	return call.Problem, call.Problem.Validate()
}

func (m *machine) run(args *backend.Args) int32 {
	a, b, c, d := m.layouts()
	if m.transform {
		return cublasLtMatrixTransform_core(m.release, m.handle, m.slots[transformSlot].handle, uintptr(args.Alpha), uintptr(args.A.Data), a,
			uintptr(args.Beta), uintptr(args.C.Data), c, uintptr(args.D.Data), d, 0)
	}
	return cublasLtMatmul_core(m.release, m.handle, m.slots[matmulSlot].handle, uintptr(args.Alpha), uintptr(args.A.Data), a,
		uintptr(args.B.Data), b, uintptr(args.Beta), uintptr(args.C.Data), c, uintptr(args.D.Data), d, m.at(algoAt), 0, 0, 0)
}

func (m *machine) compute() {
	p, err := m.snapshot()
	if !m.transform {
		m.chooseAlgo(err)
	}
	switch {
	case err != nil:
		operand := backend.Operand{Data: m.arena + operandsAt}
		before := bytes.Clone(m.bytes(0, arenaBytes))
		m.want(abi.StatusOf(err), m.run(&backend.Args{A: operand, B: operand, C: operand, D: operand, Alpha: m.arena, Beta: m.arena}))
		if !bytes.Equal(before, m.bytes(0, arenaBytes)) {
			m.Fatalf("a call refused with %q wrote to memory", err)
		}
	case isSmall(&p) && m.canLayOut(&p):
		m.verify(p)
	}
}

func (m *machine) chooseAlgo(invalid error) {
	a, b, c, d := m.layouts()
	desc := m.slots[matmulSlot].handle
	m.want(abi.StatusOf(invalid), cublasLtMatmulAlgoCheck_core(m.release, m.handle, desc, a, b, c, d, m.at(algoAt), m.at(resultsAt)))
	found := m.succeeded(cublasLtMatmulAlgoGetHeuristic_core(m.release, m.handle, desc, a, b, c, d, m.slots[preferenceSlot].handle,
		int32(1+m.below(4)), m.at(resultsAt), m.at(resultAt)))
	if found && (invalid != nil || !m.usable(preferenceSlot) || int32(m.result()) < 1) {
		m.Fatalf("the heuristic succeeds with %d algos, where the problem's error is %v", int32(m.result()), invalid)
	}
	if found && m.below(2) == 0 {
		*backend.At[abi.Algo](m.arena + algoAt) = backend.At[abi.HeuristicResult](m.arena + resultsAt).Algo
	}
}

// canLayOut is false where the reference's operands would not fit the descriptors.
func (m *machine) canLayOut(p *backend.Problem) bool {
	for role, matrix := range p.Matrices() {
		if matrix.Plane%matrix.Type.Real().Bytes(1) != 0 {
			return false
		}
		if p.Grouped() && role <= backend.RoleD { // each needs a layout of its own, with room for its arrays
			o := m.slots[role]
			if m.release < 13 || matrix.Plane != 0 || o.handle == 0 || o.room != 0 || slices.Index(m.slots[:], o) != int(role) {
				return false
			}
		}
	}
	return p.OutScale == backend.ScaleNone || m.slots[matmulSlot].room%256 == 0
}

func (m *machine) verify(p backend.Problem) {
	call := reference.NewCall(p, reference.Host, reference.Options{Seed: uint64(m.below(256))})
	defer call.Free()
	args := &call.Args
	m.putAll(matmulSlot, map[int32]int64{
		8: int64(args.Bias.Data), 11: int64(args.Aux.Data), 17: int64(args.A.Scale), 18: int64(args.B.Scale), 19: int64(args.C.Scale),
		20: int64(args.D.Scale), 21: int64(args.AmaxD), 23: int64(args.Aux.Scale), 24: int64(args.AmaxAux), 36: int64(args.OutScale),
		38: 0, // an emulation descriptor may hold a wild pointer for the mantissa's bits
	})
	for role := backend.RoleA; role <= backend.RoleD; role++ {
		if operand := args.Operand(role); operand.Rows != 0 {
			m.putAll(int(role), map[int32]int64{9: int64(operand.Rows), 10: int64(operand.Cols), 11: int64(operand.LD)})
		}
	}
	if status := abi.Status(m.run(args)); status != abi.Success {
		m.Fatalf("%v: %v", p, status)
	}
	if err := call.Verify(); err != nil {
		m.Fatalf("%v\n%v", p, err)
	}
}
