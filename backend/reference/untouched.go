package reference

import (
	"bytes"
	"math"

	"github.com/blaslt/blaslt/backend"
)

// verifyUntouched checks that inputs, padding and guard bytes are as they were.
func (c *Call) verifyUntouched(j *judge) {
	for b := range c.items {
		j.item, j.batch = &c.items[b], int64(b)
		j.undoOutputs()
	}
	for _, b := range c.buffers {
		if bytes.Equal(b.before, b.after) {
			continue
		}
		at := 0
		for b.before[at] == b.after[at] {
			at++
		}
		j.fail("%s: byte %d of its buffer of %d is not an output, but changed from %#02x to %#02x",
			b.name, at, len(b.before), b.before[at], b.after[at])
	}
}

// undoOutputs gives every output element its old bits back, after which nothing may differ.
func (j *judge) undoOutputs() {
	for role := range j.p.Matrices() {
		if !j.p.IsOutput(role) {
			continue
		}
		v := &j.matrices[role]
		rows, cols := v.Rows, v.Cols
		if j.p.Kind == backend.Transform {
			rows, cols = v.Padded()
		}
		for r, c := range v.cells(rows, cols) {
			if r >= v.Rows || c >= v.Cols {
				j.expect(v, r, c, estimate{})
			}
			if role == backend.RoleBias || j.p.Writes(r, c) {
				j.undo(v, r, c)
			}
		}
	}
	if s := &j.outScale; s.mode != backend.ScaleNone {
		for col := range j.n {
			for i := int64(0); i < j.m; i += s.mode.Depth() {
				j.undo(&s.view, s.position(col, i), 0)
			}
		}
	}
}

func (j *judge) undo(v *view, r, c int64) {
	for part := range v.parts {
		at := v.bit(r, c, part)
		if v.after.get(at, v.partBits) == math.MaxUint64>>(64-v.partBits) && j.sampled && allOnesIsNaN(v.Type) {
			j.fail("%s(%d, %d) of batch %d is unwritten, or a NaN", v.name, r, c, j.batch)
		}
		v.after.put(at, v.partBits, v.before.get(at, v.partBits))
	}
}
