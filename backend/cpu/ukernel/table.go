// Package ukernel is the contract between the CPU backend's drivers and its instruction sets: the table of
// kernels that an instruction set fills in, and the structs that those kernels take as their argument.
package ukernel

import (
	"slices"

	"github.com/klauspost/cpuid/v2"
)

// A Table has the kernels for one kind of processor.
type Table struct {
	Name       string
	DisabledBy uint32    // bits of cublasLtDisableCpuInstructionsSetMask
	Kernels    []*Kernel // a problem gets the first that suits it
	Packs      [PackOps][Formats][Formats]*Pack
	Epilogues  [F64 + 1]Epilogue // by the format that they compute in
	// Axpby, if set for the format that the sums, C and D share, is the whole of an epilogue that has only alpha and beta.
	Axpby [Formats]func(*AxpbyArgs)
	// AddColumns does totals[i] += x[i, j], for each j in order, by the format of x. It is always set for f32 and f64. The totals
	// are f64, at Y. It may prefetch from Scale on, YLD at a time.
	AddColumns [Formats]func(*EpilogueArgs)
	// DecodeUE4M3, if set, decodes the block scales of Lanes rows, which start a multiple of Lanes into their tile, from
	// Length tiles. Each makes four runs of f32.
	DecodeUE4M3 func(*PackArgs)
}

// DisableAVX512 is the bit of Table.DisabledBy that rules out AVX-512.
const DisableAVX512 = 1

// An Extension makes a table out of a copy of the next best one.
type Extension struct {
	Name       string
	DisabledBy uint32
	Available  func() bool
	Install    func(*Table)
}

// Tables applies each available extension in turn to a base, and returns the results, best first.
func Tables(base *Table, extensions []Extension) []*Table {
	tables := []*Table{base}
	for _, e := range extensions {
		if e.Available() {
			table := *tables[0]
			table.Name, table.DisabledBy = e.Name, table.DisabledBy|e.DisabledBy
			e.Install(&table)
			tables = slices.Insert(tables, 0, &table)
		}
	}
	return tables
}

// AddKernels puts microkernels ahead of the inherited ones.
func (t *Table) AddKernels(kernels ...*Kernel) { t.Kernels = slices.Concat(kernels, t.Kernels) }

// Amend changes copies of the inherited microkernels.
func (t *Table) Amend(change func(*Kernel)) {
	t.Kernels = slices.Clone(t.Kernels)
	for i, inherited := range t.Kernels {
		k := *inherited
		change(&k)
		t.Kernels[i] = &k
	}
}

// AddPack puts a pack kernel ahead of the inherited one, which still gets the blocks too small for it.
func (t *Table) AddPack(op PackOp, from, to Format, p Pack) {
	p.Next = t.Packs[op][from][to]
	t.Packs[op][from][to] = &p
}

// FindPack returns the best pack kernel for count runs of this length, or nil. Each format has a straight one to
// and from f32 and f64, and those two have a transposing one to themselves.
func (t *Table) FindPack(op PackOp, from, to Format, length, count int) *Pack {
	p := t.Packs[op][from][to]
	halfByte := length&1 != 0 && (from == E2M1 || to == E2M1)
	partWord := op == Transposed && length&(to.Group()-1) != 0 || op == Interleaved && count&(to.Group()-1) != 0
	for p != nil && (length < p.MinLength || count < p.MinCount || halfByte && p.MinLength > 1 || partWord && !p.Pads) {
		p = p.Next
	}
	return p
}

// CacheLine is in bytes.
const CacheLine = 64

// L1 and L2 are the bytes of a core's data caches.
var L1, L2 = cacheBytes(cpuid.CPU.Cache.L1D, 32<<10), cacheBytes(cpuid.CPU.Cache.L2, 512<<10)

// cacheBytes makes a modest guess when cpuid reports nothing.
func cacheBytes(reported, guess int) int {
	if reported <= 0 {
		return guess
	}
	return min(reported, 8*guess)
}
