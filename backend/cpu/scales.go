package cpu

import "github.com/blaslt/blaslt/backend"

// applyScales multiplies a block of f32, whose columns run the given way, by its block scales.
func (w *worker) applyScales(s *backend.Scales, tensor backend.Addr, outer, depth span, x block, way int) {
	length := int(s.Mode.Depth())
	for d := 0; d < depth.size; {
		size := min(length-(depth.start+d)%length, depth.size-d)
		for o := range outer.size {
			scale := scaleAt(s, tensor, outer.start+o, depth.start+d)
			at, step := x.address(o, d), x.ld
			if way == alongDepth {
				at, step = x.address(d, o), 4
			}
			for i := range size {
				*backend.At[float32](plus(at, i*step)) *= scale
			}
		}
		d += size
	}
}

func scaleAt(s *backend.Scales, tensor backend.Addr, o, d int) float32 {
	index := s.Index(int64(o), int64(d))
	switch s.Mode {
	case backend.ScaleVec16:
		return e4m3Values()[*backend.At[uint8](tensor.Plus(index))&0x7f]
	case backend.ScaleVec32:
		return ue8m0Values()[*backend.At[uint8](tensor.Plus(index))]
	default:
		return *backend.At[float32](tensor.Plus(4 * index))
	}
}

// uniformScale is the factor that serves all of this batch's matrix in the role, or else 1.
func (w *worker) uniformScale(role backend.Role) float64 {
	if mode := w.plan.Matrix(role).Scale; mode == backend.ScaleNone || !mode.IsUniform() {
		return 1
	}
	_, tensor := w.scalesOf(role)
	return float64(*backend.At[float32](tensor))
}

func (w *worker) scalesOf(role backend.Role) (backend.Scales, backend.Addr) {
	scales := w.plan.Scales(role)
	return scales, scales.Locate(w.args.Operand(role).Scale, int64(w.batch))
}
