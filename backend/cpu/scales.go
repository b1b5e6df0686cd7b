package cpu

import (
	"slices"
	"sync"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// applyScales multiplies a block of f32, whose columns run the given way, by its block scales. The
// depth starts at a multiple of rowUnit, which divides the length of every kind of block.
func (w *worker) applyScales(s *backend.Scales, tensor backend.Addr, outer, depth span, x block, way int) {
	const pieceDepth = rowUnit * stagingSide
	stages, job := &w.isa.stages[f32], &w.pass
	for o := 0; o < outer.size; o += stagingSide {
		for d := 0; d < depth.size; d += pieceDepth {
			across, down := min(stagingSide, outer.size-o), min(pieceDepth, depth.size-d)
			factors := newBlock(w.staging, f32, across, backend.CeilDiv(down, rowUnit))
			gatherScales(s, tensor, outer.start+o, depth.start+d, factors)
			job.scale, job.yLD, job.xLD = factors.at, factors.ld, x.ld
			if way == alongDepth {
				job.x, job.rows, job.cols = x.address(d, o), padRows(down), across
				stages.scaleDown(job)
			} else {
				job.x, job.rows, job.cols = x.address(o, d), across, down
				stages.scaleAcross(job)
			}
		}
	}
}

// gatherScales reads the scales from (o, d) on, with a column for every rowUnit of depth.
func gatherScales(s *backend.Scales, tensor backend.Addr, o, d int, factors block) {
	var table [stagingSide]int64
	offsets := table[:factors.rows] // a scale's position is a term in o plus a term in d
	for i := range offsets {
		offsets[i] = s.Index(int64(o+i), 0)
	}
	values := byteScales(s.Mode)
	for j := range factors.cols {
		column, first := backend.Slice[float32](factors.address(0, j), len(offsets)), s.Index(0, int64(d+j*rowUnit))
		if values == nil {
			for i, offset := range offsets {
				column[i] = *backend.At[float32](tensor.Plus(4 * (first + offset)))
			}
			continue
		}
		for i, offset := range offsets {
			column[i] = values[*backend.At[uint8](tensor.Plus(first + offset))]
		}
	}
}

// byteScales tabulates a mode's scales, or is nil when they are f32.
func byteScales(mode backend.Scale) *[256]float32 {
	switch mode {
	case backend.ScaleVec16:
		return (*[256]float32)(ue4m3Values())
	case backend.ScaleVec32:
		return (*[256]float32)(ue8m0Values())
	default:
		return nil
	}
}

var (
	ue8m0Values = valuesOf(abi.UE8M0)
	ue4m3Values = sync.OnceValue(func() []float32 { return slices.Repeat(e4m3Values()[:128], 2) }) // the sign is ignored
)

// scaleAt is the scale of row or column o, in a mode that has no blocks.
func scaleAt(s *backend.Scales, tensor backend.Addr, o int) float64 {
	return float64(*backend.At[float32](tensor.Plus(4 * s.Index(int64(o), 0))))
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
