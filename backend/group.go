package backend

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
)

// Group writes group g of a grouped problem to one and its, as a valid problem of its own, with a batch of one.
// The size arrays and the pointer arrays must be in host memory.
func (p *Problem) Group(args *Args, g int64, one *Problem, its *Args) error {
	*one, *its = *p, *args
	one.Batch, one.AlphaStride, one.AlphaPerBatch, one.BetaPerBatch = 1, 0, false, false
	its.Alpha, its.Beta = p.LocateAlpha(args, g), p.LocateBeta(args, g)
	if p.OutScale != ScaleNone {
		its.OutScale = p.OutScales().Locate(args.OutScale, g)
	}
	for role, m := range one.Matrices() {
		from, to := args.Operand(role), its.Operand(role)
		if role == RoleC && from.Data == 0 {
			continue
		}
		base, first := m.Locate(from.Data, g)
		*to = Operand{Data: base.Plus(m.Type.Bytes(first)), Scale: p.Scales(role).Locate(from.Scale, g)}
		if role <= RoleD {
			m.Rows, m.Cols, m.LD = integerAt(from.Rows, m.SizeWidth, g), integerAt(from.Cols, m.SizeWidth, g), integerAt(from.LD, m.LDWidth, g)
		}
		if m.Scale == ScalePerBatch {
			m.Scale = ScaleScalar
		}
		m.Batch, m.Stride, m.SizeWidth, m.LDWidth = abi.BatchStrided, 0, 0, 0
	}
	if args.C.Data == 0 {
		one.C = Matrix{Type: p.C.Type, Rows: one.M(), Cols: one.N(), LD: one.M()}
	}
	one.ShapeEpilogue()
	err := one.Validate()
	if err == nil {
		err = one.CheckArgs(its)
	}
	if err != nil {
		err = fmt.Errorf("group %d: %w", g, err)
	}
	return err
}

func integerAt(array Addr, width abi.IntegerWidth, i int64) int64 {
	if width == abi.Width64 {
		return *At[int64](array.Plus(8 * i))
	}
	return int64(*At[int32](array.Plus(4 * i)))
}

// LocateAlpha finds batch b's alpha, a value or a vector, in host memory.
func (p *Problem) LocateAlpha(args *Args, b int64) Addr {
	if p.AlphaPerBatch {
		return *At[Addr](args.Alpha.Plus(8 * b))
	}
	return args.Alpha.Plus(p.ScaleType.Bytes(b * p.AlphaStride))
}

// LocateBeta finds batch b's beta, a value or a vector, in host memory.
func (p *Problem) LocateBeta(args *Args, b int64) Addr {
	if p.BetaPerBatch {
		return *At[Addr](args.Beta.Plus(8 * b))
	}
	return args.Beta
}
