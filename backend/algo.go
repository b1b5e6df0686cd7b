package backend

import "github.com/blaslt/blaslt/abi"

// Preference is what a caller tells the heuristic.
type Preference struct {
	Workspace, ImplMask uint64
	Average             [3]uint64 // k, m and n of a grouped batch
	Align               [4]uint32 // of A, B, C and D, in bytes
	Search              abi.SearchMode
	ReductionMask       uint32
	MaxWavesBits        uint32
	SMCount             int32
}

// AlgoTypes is what an algo is made for.
type AlgoTypes struct {
	Compute           abi.ComputeType
	Scale, A, B, C, D abi.DataType
}

// Validate refuses types that no matmul can have.
func (t AlgoTypes) Validate() error {
	p := Problem{
		A: Matrix{Type: t.A}, B: Matrix{Type: t.B}, C: Matrix{Type: t.C}, D: Matrix{Type: t.D},
		Compute: t.Compute, ScaleType: t.Scale, Fill: abi.FillFull, Epilogue: abi.EpilogueNone,
	}
	return p.Validate()
}

// A Tunable is a Plan that offers a choice of algos. Every other plan has only blaslt's own.
type Tunable interface {
	// Heuristic fills results, best first, and returns how many it found. Of args it looks only at
	// the alignment of the pointers that the descriptor holds.
	Heuristic(args *Args, preference *Preference, results []abi.HeuristicResult) int
	// Check reports whether args.Algo is one of those algos and suits the problem.
	Check(args *Args) (abi.HeuristicResult, bool)
}

// An AlgoMaker is a Backend whose plans are Tunable. The attribute methods take the arguments of the
// C functions of those names.
type AlgoMaker interface {
	AlgoIDs(types AlgoTypes, ids []int32) int
	InitAlgo(types AlgoTypes, id int32) (abi.Algo, bool)
	AlgoCapGetAttribute(algo Addr, attribute int32, value Addr, size uint64, written Addr) error
	AlgoConfigGetAttribute(algo Addr, attribute int32, value Addr, size uint64, written Addr) error
	AlgoConfigSetAttribute(algo Addr, attribute int32, value Addr, size uint64) error
}
