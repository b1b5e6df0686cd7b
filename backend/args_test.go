package backend

import "testing"

var null Addr

func TestTheNullAddressIsANilPointer(t *testing.T) {
	if At[int64](null) != nil {
		t.Error("it is not nil")
	}
}

func TestEachRoleLeadsToItsField(t *testing.T) {
	var p Problem
	var a Args
	operands := []*Operand{&a.A, &a.B, &a.C, &a.D, &a.Bias, &a.Aux}
	for i, matrix := range []*Matrix{&p.A, &p.B, &p.C, &p.D, &p.Bias, &p.Aux} {
		if p.Matrix(Role(i)) != matrix || a.Operand(Role(i)) != operands[i] {
			t.Errorf("role %d leads elsewhere", i)
		}
	}
}
