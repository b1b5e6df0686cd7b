package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// These repeat constants of package ukernel.
const partials, partialUnit, lanes = 4, 32, 16

type (
	vec = VecPhysical
	gp  = GPPhysical
	// An instruction takes its operands in Go's order.
	instruction = func(...Op)
)

var (
	ymm = [...]vec{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15}
	zmm = [...]vec{
		Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9, Z10, Z11, Z12, Z13, Z14, Z15,
		Z16, Z17, Z18, Z19, Z20, Z21, Z22, Z23, Z24, Z25, Z26, Z27, Z28, Z29, Z30, Z31,
	}
)

// text starts a function with a frame of so many bytes. The signature needs only the right names and sizes.
func text(name, signature string, frame int) {
	functions++
	labels = map[string]int{}
	Function(name)
	SignatureExpr("func" + signature)
	if frame < 512 {
		Attributes(NOSPLIT)
	}
	AllocLocal(frame)
}

// kernel starts a function whose first parameter, p, points at its argument struct. It loads that into RDI.
func kernel(name string, frame int, rest ...string) {
	signature := "(p uintptr)"
	if len(rest) > 0 {
		signature = "(p uintptr" + rest[0]
	}
	text(name, signature, frame)
	Load(Param("p"), RDI)
}

func done() {
	VZEROUPPER()
	RET()
}

// arg, pack and stage are the fields of ukernel.Args, PackArgs and EpilogueArgs.
func arg(name string) Mem   { return field("args_" + name) }
func pack(name string) Mem  { return field("packArgs_" + name) }
func stage(name string) Mem { return field("epilogueArgs_" + name) }

func field(offset string) Mem { return Mem{Symbol: Symbol{Name: offset}, Base: RDI} }

// constant is a field of vectorConstants.
func constant(name string) Mem {
	return NewDataAddr(Symbol{Name: "·constants+vectorConstants_" + name}, 0)
}

func at(base Register, offset int) Mem { return Mem{Base: base, Disp: offset} }

func indexed(base, index Register, scale int) Mem {
	return Mem{Base: base, Index: index, Scale: uint8(scale)}
}

func imm(n int) Op { return I32(n) }

// alignFrame points RBP at the first cache line of the frame.
func alignFrame() {
	LEAQ(NewStackAddr(63), RBP)
	ANDQ(imm(-64), RBP)
}

func frame(offset int) Mem { return at(RBP, offset) }

var labels map[string]int

// newLabel makes a label that mark will place.
func newLabel(name string) LabelRef {
	labels[name]++
	return LabelRef(fmt.Sprintf("%s_%d", name, labels[name]))
}

func mark(label LabelRef) { Label(string(label)) }

// here places a new label.
func here(name string) LabelRef {
	label := newLabel(name)
	mark(label)
	return label
}

// hotLoop is here, for an inner loop. It must not directly follow a label: Go's assembler can loop forever on a jump to PCALIGN.
func hotLoop(name string) LabelRef {
	Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []Op{U8(32)}})
	return here(name)
}

// unless writes code that the jump skips.
func unless(jump func(Op), body func()) {
	skip := newLabel("skip")
	jump(skip)
	body()
	mark(skip)
}

// either writes the code for a jump that is not taken, and then that for one that is.
func either(jump func(Op), notTaken, taken func()) {
	other, end := newLabel("else"), newLabel("end")
	jump(other)
	notTaken()
	JMP(end)
	mark(other)
	taken()
	mark(end)
}

// countDown writes a loop that takes step off count until nothing is left. There may be nothing to start with.
func countDown(count gp, step int, body func()) {
	TESTQ(count, count)
	unless(JLE, func() {
		loop := here("loop")
		body()
		SUBQ(imm(step), count)
		JGT(loop)
	})
}

// switchOn writes a body for each value of n from least to most. None may fall out of its end.
func switchOn(n Op, least, most int, body func(n int)) {
	cases := make([]LabelRef, most+1)
	for i := least; i <= most; i++ {
		cases[i] = newLabel(fmt.Sprint("width", i))
	}
	for i := most - 1; i >= least; i -= 2 {
		CMPQ(n, imm(i))
		if JGT(cases[i+1]); i > least {
			JEQ(cases[i])
		}
	}
	for i := least; i <= most; i++ {
		mark(cases[i])
		body(i)
	}
}

func nothing() {}
