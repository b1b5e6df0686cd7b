package backend

import (
	"math"

	"github.com/blaslt/blaslt/abi"
)

// Merged returns the one product that does a strided batch's work, with the same Args. There is one if the batch
// shares A, and the columns of its other matrices are evenly spaced through the whole batch; or likewise B, and rows.
func (p *Problem) Merged() (whole Problem, ok bool) {
	e := p.Epilogue
	if p.Kind != Matmul || p.Batch < 2 || p.Fill != abi.FillFull || e.HasAux() || e.WritesBias() || p.Bias.Stride != 0 ||
		p.OutScale != ScaleNone || p.PointerMode.AlphaIsVector() || p.AlphaPerBatch || p.BetaPerBatch {
		return whole, false
	}
	for _, m := range p.Matrices() {
		if m.Batch != abi.BatchStrided || m.Order.IsTiled() || m.Scale != ScaleNone && m.Scale != ScaleScalar {
			return whole, false
		}
	}
	for _, shared := range [...]Role{RoleA, RoleB} {
		whole, ok = *p, p.Matrix(shared).Stride == 0 && (shared == RoleA || !e.HasBias())
		for role := RoleA; role <= RoleD && ok; role++ {
			ok = role == shared || whole.Matrix(role).join(p.Batch, shared == RoleA)
		}
		if whole.Batch = 1; ok && whole.Validate() == nil {
			return whole, true
		}
	}
	return whole, false
}

// join makes the matrices of a batch into one, with the columns of op(m) side by side, or its rows stacked.
func (m *Matrix) join(batch int64, columns bool) bool {
	// The joined side grows, and the other stays.
	joined, other, isRun := &m.Rows, m.Cols, m.Order == abi.OrderCol
	if columns != m.Op.Transposes() {
		joined, other, isRun = &m.Cols, m.Rows, !isRun
	}
	step := m.LD
	if isRun {
		step = 1
	}
	switch {
	case m.Stride <= 0 || *joined > math.MaxInt32/batch:
		return false
	case *joined == 1 && !isRun:
		m.LD = m.Stride
	case *joined == 1 && (m.LD == 1 || other == 1): // each is a plain vector, which either order describes
		m.Order, m.LD = abi.OrderCol+abi.OrderRow-m.Order, m.Stride
	case m.Stride != *joined*step:
		return false
	}
	*joined, m.Stride = *joined*batch, 0
	length, _ := m.Runs()
	return m.LD >= length
}
