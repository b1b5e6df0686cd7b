package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The small kernels are microkernels for a batch of unpacked products. The last vector of a column has a mask.

// A smallKernel has a body for each height and width of tile.
type smallKernel struct {
	name     string
	masks    bool // has those of AVX-512
	size     int  // of an element
	heights  []smallHeight
	mostCols int
	// alternates says that the sums take AMX's order, with three registers each.
	alternates bool
}

// A smallHeight is so many vectors of so many bytes.
type smallHeight struct{ vectors, bytes int }

func smallKernels() {
	avx2 := []smallHeight{{1, 16}, {1, 32}, {2, 32}}
	avx512 := []smallHeight{{1, 16}, {1, 32}, {1, 64}, {2, 64}}
	for _, k := range []smallKernel{
		{"avx2SmallF32", false, 4, avx2, 6, false}, {"avx2SmallF64", false, 8, avx2, 6, false},
		{"avx512SmallF32", true, 4, avx512, 8, false}, {"avx512SmallF64", true, 8, avx512, 8, false},
		{"imitateTilesSmall", true, 4, avx512[:3], 8, true},
	} {
		k.write()
	}
}

var lastLanes = NewParamAddr("lanes", 16)

func small(name string) Mem { return field("smallArgs_" + name) }

// sized is vector i with so many bytes.
func sized(i, bytes int) vec {
	return map[int]Register{16: zmm[i].AsX(), 32: zmm[i].AsY(), 64: zmm[i]}[bytes].(vec)
}

// write makes a kernel that takes the number of its height from 1, and the 32-bit lanes of the last vector that count.
func (k smallKernel) write() {
	kernel(k.name, 8, ", height, lanes, cols int)")
	if Load(Param("lanes"), RCX); k.masks {
		lowBits(K1)
	} else {
		VMOVQ(RCX, X15)
		VPBROADCASTD(X15, Y15)
		VPCMPGTD(constant("laneNumbers"), Y15, Y15)
	}
	MOVQ(small("ALD"), stepA)
	MOVQ(small("BStep"), stepB)
	MOVQ(small("BCol"), col1)
	LEAQ(indexed(col1, col1, 2), col3)
	LEAQ(indexed(col1, col1, 4), col5)
	Load(Param("height"), RAX)
	Load(Param("cols"), RBX)
	switchOn(RAX, 1, len(k.heights), func(height int) {
		switchOn(RBX, 1, k.mostCols, func(cols int) { k.products(k.heights[height-1], cols) })
	})
}

// nextMatrix finds an operand's matrix, and moves its cursor on.
func nextMatrix(operand string, cursor, address gp) {
	MOVQ(cursor, address)
	CMPB(small(operand+"+batch_Indirect"), U8(0))
	unless(JEQ, func() { MOVQ(at(cursor, 0), address) })
	ADDQ(small(operand+"+batch_Offset"), address)
	ADDQ(small(operand+"+batch_Next"), cursor)
}

func (k smallKernel) products(h smallHeight, cols int) {
	atA, atB, atD, count, seventh, ahead := R13, R14, RSI, R15, RDX, RBP
	registers := func(first, count int) (t tile) {
		for i := range count {
			t = append(t, sized(first+i, h.bytes))
		}
		return t
	}
	sums, a, b, mask := registers(0, h.vectors*cols), registers(12, h.vectors), sized(14, h.bytes), sized(15, h.bytes)
	if k.masks {
		a, b = registers(24, h.vectors), sized(26, h.bytes)
	}
	step := func(into tile, whole bool) {
		for v, vector := range a {
			switch from := at(ptrA, v*h.bytes); {
			case v < len(a)-1 || whole:
				VMOVUPS(from, vector)
			case k.masks:
				VMOVUPS_Z(from, K1, vector)
			default:
				VMASKMOVPS(from, mask, vector)
			}
		}
		for j := range cols {
			k.addColumn(column(at([]gp{ptrB, seventh}[j/6], 0), j%6), b, a, into[j*len(a):])
		}
		if cols > 4 { // the hardware does not see that the short columns of B make one long run
			PREFETCHT0(at(ahead, 4096))
			ADDQ(imm(cols*k.size), ahead)
		}
		if k.masks && !whole { // the hardware does not prefetch for masked loads
			PREFETCHT0(at(ptrA, 4096+(len(a)-1)*h.bytes))
		}
		ADDQ(stepA, ptrA)
		if ADDQ(stepB, ptrB); cols > 6 {
			ADDQ(stepB, seventh)
		}
	}

	MOVQ(small("A+batch_At"), atA)
	MOVQ(small("B+batch_At"), atB)
	MOVQ(small("D+batch_At"), atD)
	MOVQ(small("Count"), count)
	product := here("product")
	nextMatrix("A", atA, ptrA)
	if nextMatrix("B", atB, ptrB); cols > 6 {
		LEAQ(indexed(ptrB, col3, 2), seventh)
	}
	MOVQ(ptrB, ahead)
	sums.zero()
	inOrder := func(whole bool) {
		MOVQ(small("K"), RCX)
		along := hotLoop("along")
		step(sums, whole)
		DECQ(RCX)
		JNZ(along)
	}
	switch {
	case k.alternates:
		alternate(sums, registers(8, cols), registers(16, cols), small("K"), func(into tile) { step(into, false) })
	case h.vectors == 1:
		inOrder(false)
	default: // a mask would take a turn from the multiplications
		CMPQ(lastLanes, imm(h.bytes/4))
		either(JEQ, func() { inOrder(false) }, func() { inOrder(true) })
	}
	nextMatrix("D", atD, RAX)
	MOVQ(small("DLD"), RCX)
	store := func(last func(sum vec, to Mem)) func() {
		return func() {
			for i, sum := range sums {
				if to := at(RAX, i%len(a)*h.bytes); i%len(a) < len(a)-1 {
					VMOVUPS(sum, to)
				} else {
					last(sum, to)
					ADDQ(RCX, RAX)
				}
			}
		}
	}
	if k.masks {
		store(func(sum vec, to Mem) {
			VMOVUPS(sum, K1, to)
			PREFETCHT0(to.Offset(4096))
		})()
	} else { // whose masked stores are slow on AMD
		CMPQ(lastLanes, imm(h.bytes/4))
		either(JEQ, store(func(sum vec, to Mem) { VMASKMOVPS(sum, mask, to) }), store(func(sum vec, to Mem) { VMOVUPS(sum, to) }))
	}
	DECQ(count)
	JNZ(product)
	done()
}

func (k smallKernel) addColumn(element Mem, b vec, a, sums tile) {
	broadcast, fma := VBROADCASTSS, VFMADD231PS
	if k.size == 8 {
		if broadcast, fma = VBROADCASTSD, VFMADD231PD; b.Size() == 16 {
			broadcast = VMOVDDUP
		}
	}
	broadcast(element, b)
	for v, vector := range a {
		fma(vector, b, sums[v])
	}
}
