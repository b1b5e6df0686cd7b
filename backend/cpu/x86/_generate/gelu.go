package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A floatType has the instructions for f32 or for f64.
type floatType struct {
	name                               string
	size, fractionBits, terms          int // terms is that of the series for 2ˣ
	add, sub, mul, div, max, min       instruction
	fma231, fma213, compare, shiftLeft instruction
}

var (
	single = floatType{"F32", 4, 23, 7, VADDPS, VSUBPS, VMULPS, VDIVPS, VMAXPS, VMINPS, VFMADD231PS, VFMADD213PS, VCMPPS, VPSLLD}
	double = floatType{"F64", 8, 52, 14, VADDPD, VSUBPD, VMULPD, VDIVPD, VMAXPD, VMINPD, VFMADD231PD, VFMADD213PD, VCMPPD, VPSLLQ}
)

type activation struct {
	v vectors
	floatType
}

// constant is a field of the type's geluConstants.
func (a activation) constant(name string) Mem {
	return NewDataAddr(Symbol{Name: "·gelu" + a.name + "+geluConstants_" + name}, 0)
}

// inverseGate takes x in v[0], and leaves x² in v[1] and 1 + exp(−2u) in v[3]. The exponential is 2 to a whole power,
// times a series in the rest. It overflows to infinity as it should.
func (a activation) inverseGate() {
	x, square, rest, result, whole := a.v[0], a.v[1], a.v[2], a.v[3], a.v[4]
	a.mul(x, x, square)
	VMOVUPS(a.constant("linear"), rest)
	a.fma231(a.constant("cubic"), square, rest)
	a.mul(x, rest, rest)
	a.max(a.constant("lowestPower"), rest, rest)
	a.min(a.constant("highestPower"), rest, rest)
	a.add(a.constant("roundPower"), rest, whole)
	a.sub(a.constant("roundPower"), whole, result)
	a.sub(result, rest, rest)
	a.shiftLeft(U8(a.fractionBits), whole, whole)
	VMOVUPS(a.constant("exp2").Offset(64*(a.terms-1)), result)
	for term := a.terms - 2; term >= 0; term-- {
		a.fma213(a.constant("exp2").Offset(64*term), rest, result)
	}
	a.fma213(a.constant("one"), whole, result)
}

func (a activation) gelu(p position) {
	VMOVUPS(p.x, a.v[0])
	a.inverseGate()
	a.div(a.v[3], a.v[0], a.v[0])
	VMOVUPS(a.v[0], p.x)
}

// dgelu's slope is gate + gate·(1 − gate)·x·(2u)′.
func (a activation) dgelu(p position) {
	x, square, product, gate, slope := a.v[0], a.v[1], a.v[2], a.v[3], a.v[4]
	VMOVUPS(p.y, x)
	a.inverseGate()
	VMOVUPS(a.constant("one"), product)
	a.div(gate, product, gate)
	a.sub(gate, product, product)
	a.mul(gate, product, product)
	a.mul(x, product, product)
	VMOVUPS(a.constant("slopeLinear"), slope)
	a.fma231(a.constant("slopeCubic"), square, slope)
	a.min(a.constant("steepest"), slope, slope)
	a.fma231(slope, product, gate)
	a.mul(p.x, gate, gate)
	VMOVUPS(gate, p.x)
}

func (t floatType) broadcast(from Mem, v vec) {
	map[int]instruction{4: VBROADCASTSS, 8: VBROADCASTSD}[t.size](from, v)
}
