// Package portable has the kernels that run on any processor: gonum's GEMM, and plain Go for the rest.
package portable

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// A portable tile is no larger than gonum's own block, so gonum starts no goroutines.
const mr, nr = 64, 8

// Table is the base that every other instruction set extends.
func Table() *ukernel.Table {
	table := &ukernel.Table{Name: "portable", Epilogues: [...]ukernel.Epilogue{epilogue[float32](), epilogue[float64]()}}
	table.AddColumns[ukernel.F32], table.AddColumns[ukernel.F64] = addColumns[float32], addColumns[float64]
	portable := func(packed, sum ukernel.Format, multiply func(*ukernel.Args)) *ukernel.Kernel {
		return &ukernel.Kernel{
			Packed: packed, Sum: sum, MR: mr, NR: nr, KR: packed.Group(),
			ScratchOnly: true, Speed: 3, Run: multiply,
		}
	}
	table.AddKernels(
		portable(ukernel.F32, ukernel.F32, throughGonum(gonum.Implementation{}.Sgemm)),
		portable(ukernel.F64, ukernel.F64, throughGonum(gonum.Implementation{}.Dgemm)),
		portable(ukernel.I16, ukernel.I32, multiplyPairs),
	)
	addPacks[float32](table, ukernel.F32)
	addPacks[float64](table, ukernel.F64)
	addShortcuts(table)
	return table
}

type gemm[T ukernel.Float] func(opA, opB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

// throughGonum makes a microkernel of a row-major GEMM, which sees the product as Bᵀ·Aᵀ. Without
// transposes gonum adds one step of depth at a time, which is the order that a kernel must keep.
func throughGonum[T ukernel.Float](multiply gemm[T]) func(*ukernel.Args) {
	size := int(unsafe.Sizeof(T(0)))
	return func(p *ukernel.Args) {
		p.StartSums(size)
		ldB, ldSums := p.BCol/size, p.ToLD/size
		b := backend.Slice[T](p.B, (p.N-1)*ldB+p.K)
		for i := 0; i < p.M; i += mr {
			rows := min(mr, p.M-i)
			a := backend.Slice[T](ukernel.Plus(p.A, i/mr*p.APanel), p.K*mr)
			sums := backend.Slice[T](ukernel.Plus(p.To, i*size), (p.N-1)*ldSums+rows)
			multiply(blas.NoTrans, blas.NoTrans, p.N, rows, p.K, 1, b, ldB, a, mr, 1, sums, ldSums)
			for j := range p.N {
				addSkipped(sums[j*ldSums:][:rows], a, b[j*ldB:][:p.K])
			}
		}
	}
}

// addSkipped makes up for gonum's skipping the zeros of b, which loses 0 × NaN and 0 × ∞.
func addSkipped[T ukernel.Float](sums, a, b []T) {
	for step, factor := range b {
		if factor != 0 {
			continue
		}
		for i, x := range a[step*mr:][:len(sums)] {
			if lost := x * factor; lost != 0 {
				sums[i] = lost
			}
		}
	}
}

// multiplyPairs is the integer kernel, which gonum lacks.
func multiplyPairs(p *ukernel.Args) {
	p.StartSums(4)
	for i := 0; i < p.M; i += mr {
		a := backend.Slice[[2]int16](ukernel.Plus(p.A, i/mr*p.APanel), p.K*mr)
		for j := range p.N {
			sums := backend.Slice[int32](ukernel.Plus(p.To, 4*i+j*p.ToLD), min(mr, p.M-i))
			for step, b := range backend.Slice[[2]int16](ukernel.Plus(p.B, j*p.BCol), p.K) {
				for r, pair := range a[step*mr:][:len(sums)] {
					sums[r] += int32(pair[0])*int32(b[0]) + int32(pair[1])*int32(b[1])
				}
			}
		}
	}
}
