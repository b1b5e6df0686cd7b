package reference

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// Verify checks the outputs of one run, and that no other byte has changed. A large call has a sample of
// its rows and columns compared with the model; the rest need only have been written.
func (c *Call) Verify() error {
	for _, b := range c.buffers {
		if b.isOutput || !c.observed {
			b.after = c.read(b.memory, b.address, int64(len(b.before)))
		}
	}
	j := judge{model: model{p: &c.Problem, bounds: newBounds(&c.Problem, c.options.Tolerance)}}
	j.anyData = c.observed && c.Problem.Compute.Accumulator() != abi.I32
	j.sampled = int64(len(c.items)) < c.Problem.Batch
	for b := range c.items {
		j.item, j.batch = &c.items[b], c.placeInBatch(b)
		rows, cols := c.sample(j.item)
		j.sampled = j.sampled || int64(len(rows))*int64(len(cols)) < j.m*j.n
		for band := bandRows(j.k); len(rows) > band; rows = rows[band:] {
			j.compare(rows[:band], cols)
		}
		j.compare(rows, cols)
	}
	j.expectAmax(&c.amaxD, j.largestY)
	j.expectAmax(&c.amaxAux, j.largestX)
	if !c.observed {
		c.verifyUntouched(&j)
	}
	if j.failures > len(j.first) {
		j.first = append(j.first, fmt.Errorf("and %d more", j.failures-len(j.first)))
	}
	return errors.Join(j.first...)
}

// bandRows is how many rows of A to hold as float64 at once: about 32 MiB, in whole blocks of any output scale.
func bandRows(k int64) int { return int(backend.RoundUp(1<<22/(k+1)+1, 32)) }

// A judge holds a backend's outputs against the model's.
type judge struct {
	model
	batch              int64
	sampled            bool
	largestX, largestY interval
	failures           int
	first              []error
}

// An interval holds the largest magnitude among some estimates.
type interval struct{ low, high float64 }

func (v *interval) include(e estimate) {
	v.low, v.high = max(v.low, size(e.value)-e.slack), max(v.high, size(e.value)+e.slack)
}

func (j *judge) fail(format string, args ...any) {
	if j.failures++; j.failures <= 4 {
		j.first = append(j.first, fmt.Errorf(format, args...))
	}
}

func (j *judge) expectBetween(v *view, r, c, part int64, low, high float64) {
	if got := v.part(v.after, r, c, part); got < low || got > high || math.IsNaN(got) && !math.IsNaN(low+high) {
		j.fail("%s(%d, %d)%s of batch %d is %v, want %v to %v", v.name, r, c, [...]string{"", " imaginary"}[part], j.batch, got, low, high)
	}
}

func (j *judge) expect(v *view, r, c int64, want estimate) {
	t, slack := v.Type.Real(), want.slack
	if !(slack < math.Inf(1)) {
		return // only an observed call has infinities or NaNs among its inputs
	}
	if slack > 0 {
		slack += 0x1p-120 // subnormals may be flushed
	}
	for part, value := range []float64{real(want.value), imag(want.value)}[:v.parts] {
		j.expectBetween(v, r, c, int64(part), round(t, value-slack), round(t, value+slack))
	}
}

func (j *judge) expectAmax(v *view, want interval) {
	if v.buffer == nil {
		return
	}
	if j.sampled {
		want.high = math.Inf(1) // the largest element is seldom in the sample
	}
	j.expectBetween(v, 0, 0, 0, round(abi.F32, want.low), round(abi.F32, want.high))
	j.undo(v, 0, 0)
}

func (j *judge) compare(rows, cols []int64) {
	bias, epilogue := &j.matrices[backend.RoleBias], j.p.Epilogue
	lines := make([]line, len(rows))
	for r, i := range rows {
		if j.p.Kind == backend.Matmul {
			lines[r] = j.line(backend.RoleA, i)
		}
		if epilogue == abi.EpilogueBGradA {
			j.expect(bias, i, 0, j.sum(&lines[r]))
		}
	}
	ys, sums, slacks := make([]estimate, len(rows)), make([]total, len(rows)), make([]float64, len(rows))
	for _, col := range cols {
		j.computeColumn(ys, lines, rows, col)
		for r, y := range ys {
			j.largestY.include(y)
			sums[r], slacks[r] = sums[r].plus(real(y.value)), slacks[r]+y.slack
			ys[r] = y.times(complex(j.scales[backend.RoleD].factor(0, 0), 0))
		}
		if j.p.OutScale != backend.ScaleNone {
			j.quantise(ys, rows, col)
		}
		for r, i := range rows {
			if j.p.Writes(i, col) {
				j.expect(&j.matrices[backend.RoleD], i, col, ys[r])
			}
		}
	}
	if epilogue.SumsD() {
		for r, i := range rows {
			t := sums[r]
			j.expect(bias, i, 0, estimate{complex(t.sum, 0), slacks[r] + j.ofTerms(j.n, t.magnitude) + j.ofAnyData(j.n, t)})
		}
	}
}

// computeColumn fills ys, and checks the outputs that come before y: aux and BGRADB.
func (j *judge) computeColumn(ys []estimate, lines []line, rows []int64, col int64) {
	var b line
	if j.p.Kind == backend.Matmul {
		b = j.line(backend.RoleB, col)
	}
	if j.p.Epilogue == abi.EpilogueBGradB {
		j.expect(&j.matrices[backend.RoleBias], col, 0, j.sum(&b))
	}
	for r, i := range rows {
		if ys[r] = (estimate{}); !j.p.Writes(i, col) {
			continue
		}
		var product estimate
		if j.p.Kind == backend.Matmul {
			product = j.product(&lines[r], &b)
		} else {
			product.value = j.matrices[backend.RoleA].at(i, col)
		}
		x := j.x(product, i, col)
		j.largestX.include(x)
		ys[r] = j.y(x, i, col)
		switch aux := &j.matrices[backend.RoleAux]; {
		case !j.p.Epilogue.WritesAux():
		case j.p.Epilogue.AuxIsMask():
			if math.Abs(real(x.value)) > x.slack || x.slack == 0 {
				j.expect(aux, i, col, estimate{value: map[bool]complex128{true: 1}[real(x.value) >= 0]})
			}
		default:
			j.expect(aux, i, col, x.times(complex(j.scales[backend.RoleAux].factor(0, 0), 0)))
		}
	}
}

// quantise checks each block's scale, and divides the block by the scale that the backend chose.
func (j *judge) quantise(ys []estimate, rows []int64, col int64) {
	s, t := &j.outScale, j.p.D.Type
	for start := 0; start < len(rows); start += int(s.mode.Depth()) {
		block, largest := ys[start:min(start+int(s.mode.Depth()), len(ys))], interval{}
		for _, y := range block {
			largest.include(y)
		}
		at := s.position(col, rows[start])
		j.expectBetween(&s.view, at, 0, 0, blockScale(s.mode, t, largest.low), blockScale(s.mode, t, largest.high))
		factor := 0.0
		if scale := s.part(s.after, at, 0, 0); scale != 0 {
			factor = 1 / scale
		}
		for r := range block {
			block[r] = block[r].times(complex(factor, 0))
		}
	}
}

// sample picks the rows and columns to compute, within a budget of elements and of multiplications.
func (c *Call) sample(it *item) (rows, cols []int64) {
	p := &c.Problem
	const elementCost = 256 // in multiplications
	budget := max(cmp.Or(c.options.Budget, 1<<25)/max(it.k, elementCost)/int64(len(c.items)), 16)
	side := int64(math.Sqrt(float64(budget)))
	wantCols := min(it.n, max(side, budget/max(it.m, 1)))
	if p.Epilogue.SumsD() {
		wantCols = it.n
	}
	if it.n > 0 || p.Epilogue.WritesBias() {
		rows = c.pick(it.m, max(budget/max(wantCols, 1), 2), max(p.OutScale.Depth(), 1))
	}
	if it.m > 0 || p.Epilogue.WritesBias() {
		cols = c.pick(it.n, wantCols, 1)
	}
	return rows, cols
}

// pick returns about count of the indices below n, in whole blocks, with the first and the last among them.
func (c *Call) pick(n, count, block int64) []int64 {
	var picked []int64
	for start := int64(0); start < n; start += block {
		if start == 0 || start+block >= n || c.random.Int64N(n) < count {
			for i := start; i < min(start+block, n); i++ {
				picked = append(picked, i)
			}
		}
	}
	return picked
}
