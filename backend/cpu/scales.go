package cpu

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cpu/ukernel"
)

// applyScales multiplies a block of f32, whose columns run the given way, by its block scales. The
// depth starts at a multiple of ukernel.Lanes, which divides the length of every kind of block.
func (w *worker) applyScales(s *backend.Scales, tensor backend.Addr, outer, depth span, x block, way int) {
	const pieceDepth = ukernel.Lanes * stagingSide
	stages, job := &w.isa.Epilogues[ukernel.F32], &w.stageArgs
	for o := 0; o < outer.size; o += stagingSide {
		for d := 0; d < depth.size; d += pieceDepth {
			across, down := min(stagingSide, outer.size-o), min(pieceDepth, depth.size-d)
			factors := newBlock(w.at(w.plan.factorsAt), ukernel.F32, across, backend.CeilDiv(down, ukernel.Lanes))
			w.gatherScales(s, tensor, outer.start+o, depth.start+d, ukernel.Lanes, factors)
			job.Scale, job.YLD, job.XLD = factors.at, factors.ld, x.ld
			if way == ukernel.KMajor {
				job.X, job.Rows, job.Cols = x.address(d, o), padRows(down), across
				stages.ScaleDown(job)
			} else {
				job.X, job.Rows, job.Cols = x.address(o, d), across, down
				stages.ScaleAcross(job)
			}
		}
	}
}

// gatherScales reads the scales from (o, d) on, with a column for every step of depth.
func (w *worker) gatherScales(s *backend.Scales, tensor backend.Addr, o, d, step int, factors block) {
	if s.Mode == backend.ScaleVec16 && w.isa.DecodeUE4M3 != nil && o%ukernel.Lanes == 0 && d%(4*16) == 0 {
		for i, job := 0, &w.packArgs; i < factors.rows; i += ukernel.Lanes {
			job.From, job.Length = tensor.Plus(s.Index(int64(o+i), int64(d))), backend.CeilDiv(factors.cols, 4)
			job.To, job.ToRun = factors.address(i, 0), factors.ld
			w.isa.DecodeUE4M3(job)
		}
		return
	}
	var table [stagingSide]int64
	offsets := table[:factors.rows] // a scale's position is a term in o plus a term in d
	next := s.Index(1, 0)           // within 32 rows
	for i := range offsets {
		if i == 0 || (o+i)%32 == 0 {
			offsets[i] = s.Index(int64(o+i), 0)
		} else {
			offsets[i] = offsets[i-1] + next
		}
	}
	if s.Mode == backend.ScaleVec16 {
		w.gatherUE4M3(tensor, offsets, d/16, factors)
		return
	}
	var previous []float32
	for j := range factors.cols {
		column, at := backend.Slice[float32](factors.address(0, j), len(offsets)), int64(d+j*step)
		switch {
		case j > 0 && at&(s.Mode.Depth()-1) != 0:
			copy(column, previous)
		case s.Mode == backend.ScaleVec32:
			first, values := tensor.Plus(s.Index(0, at)), (*[256]float32)(ue8m0Values())
			for i, offset := range offsets {
				column[i] = values[*backend.At[uint8](first.Plus(offset))]
			}
		default:
			first := tensor.Plus(4 * s.Index(0, at))
			for i, offset := range offsets {
				column[i] = *backend.At[float32](first.Plus(4 * offset))
			}
		}
		previous = column
	}
}

// scaleTileBytes is the size of a tile of one-byte scales, which has four of them for each of 128 rows.
const scaleTileBytes = 512

// gatherUE4M3 lines each row's codes up, from the tiles that hold four of them at a time, and decodes them as a matrix.
func (w *worker) gatherUE4M3(tensor backend.Addr, offsets []int64, first int, factors block) {
	const withoutSigns = 0x7f7f7f7f
	tiles := (first%4 + factors.cols + 3) / 4
	codes := view{base: w.at(w.plan.codesAt), down: 4 * tiles, across: 1, spread: 1, format: ukernel.E4M3}
	for i, offset := range offsets {
		from, row := plus(tensor, first/4*scaleTileBytes+int(offset)), backend.Slice[uint32](codes.address(i, 0), tiles)
		for tile := range row {
			row[tile] = *backend.At[uint32](plus(from, tile*scaleTileBytes)) & withoutSigns
		}
	}
	w.load(&codes, 0, first%4, factors)
}

var ue8m0Values = ukernel.ValuesOf(abi.UE8M0)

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
