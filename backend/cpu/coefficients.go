package cpu

import (
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// The epilogue's vectors, each with a value for every row of a block.
const (
	alphaVectors = 0
	betaVectors  = alphaVectors + coefficientVectors
	biasVectors  = betaVectors + coefficientVectors // one for each part
	zeroVector   = biasVectors + 2                  // of −0, which changes nothing that it is added to
	factorVector = zeroVector + 1                   // for any stage to use
	totalsVector = factorVector + 1                 // of f64: the sums for a bias gradient
	vectors      = totalsVector + 1
)

// The vectors of a coefficient, after that of its real part.
const (
	imaginaryPart = iota + 1
	negatedPart   // minus the imaginary part
	zeroRows      // a byte for each row: whether the caller's value is 0
	coefficientVectors
)

// A coefficient is alpha or beta.
type coefficient struct {
	value     complex128   // unless there is one for each row
	perRow    backend.Addr // 0 unless there is
	scale     float64      // the uniform scales of the matrices that it multiplies
	vectors   int
	isComplex bool // it has imaginary parts to apply
	counts    bool // some loaded row's is not 0
	hasZeros  bool // some loaded row's is 0
}

func (c *coefficient) isZero() bool { return c.perRow == 0 && c.value == 0 }

func (f *epilogue) vector(index int) backend.Addr {
	return f.at(f.plan.vectorsAt + index*f.plan.vectorLD)
}

func (f *epilogue) vectorBlock(index, rows int) block {
	return newBlock(f.vector(index), f.plan.wide, rows, 1)
}

// ones is the scale that makes a plain sum of the accumulate stage.
func (f *epilogue) ones(rows int) backend.Addr {
	f.vectorBlock(factorVector, rows).fill(1)
	return f.vector(factorVector)
}

func (f *epilogue) readCoefficients() {
	p, batch := f.plan, int64(f.batch)
	f.alpha.reset(alphaVectors)
	f.beta.reset(betaVectors)
	f.alpha.read(p.ScaleType, p.LocateAlpha(f.args, batch), p.PointerMode.AlphaIsVector())
	if f.args.C.Data != 0 && p.PointerMode != abi.PointerVectorBetaZero {
		f.beta.read(p.ScaleType, p.LocateBeta(f.args, batch), p.PointerMode == abi.PointerVectors)
	}
	if p.hasScales && p.k > 0 && !f.alpha.isZero() {
		f.alpha.scale = f.uniformScale(backend.RoleA) * f.uniformScale(backend.RoleB)
	}
	if p.hasScales && !f.beta.isZero() {
		f.beta.scale = f.uniformScale(backend.RoleC)
	}
}

func (c *coefficient) reset(vectors int) {
	*c = coefficient{}
	c.vectors, c.scale = vectors, 1
}

func (c *coefficient) read(t abi.DataType, at backend.Addr, perRow bool) {
	if perRow {
		c.perRow, c.isComplex = at, t.IsComplex()
	} else {
		c.value = backend.LoadComplex(t, at, 0)
		c.isComplex = imag(c.value) != 0
	}
}

// loadVectors readies alpha, beta and the bias for these rows of the batch.
func (f *epilogue) loadVectors(rows span) {
	p := f.plan
	f.loaded = rows
	f.spread(&f.alpha, rows, p.A.Scale == backend.ScaleOuter && p.k > 0 && !f.ignoresProduct())
	if f.beta.counts = false; !f.beta.isZero() {
		f.spread(&f.beta, rows, false)
	}
	if f.beta.counts {
		f.c = p.c
		f.c.locate(&p.C, f.args.C.Data, f.batch)
	}
	if p.Epilogue.HasAux() {
		f.aux = p.aux
		f.aux.locate(&p.Aux, f.args.Aux.Data, f.batch)
	}
	minusZero := math.Copysign(0, -1)
	f.vectorBlock(zeroVector, rows.size).fill(minusZero)
	bias := [2]block{f.vectorBlock(biasVectors, rows.size), f.vectorBlock(biasVectors+1, rows.size)}
	if p.Epilogue.AddsBias() {
		f.locateBias()
		f.loadParts(&f.bias, &p.Bias, rows.start, 0, bias)
		return
	}
	for part := range p.parts {
		bias[part].fill(minusZero)
	}
}

func (f *epilogue) locateBias() {
	f.bias = f.plan.bias
	f.bias.locate(&f.plan.Bias, f.args.Bias.Data, f.batch)
}

// spread fills a coefficient's vectors, with A's scale for each row if outer is set.
func (f *epilogue) spread(c *coefficient, rows span, outer bool) {
	re, im := f.vectorBlock(c.vectors, rows.size), f.vectorBlock(c.vectors+imaginaryPart, rows.size)
	negated := f.vectorBlock(c.vectors+negatedPart, rows.size)
	c.counts, c.hasZeros = c.value != 0, false
	if c.perRow == 0 && !outer && !c.isComplex {
		re.fill(real(c.value) * c.scale)
		return
	}
	var scales backend.Scales
	var tensor backend.Addr
	if outer {
		scales, tensor = f.scalesOf(backend.RoleA)
	}
	isZero := backend.Slice[bool](f.vector(c.vectors+zeroRows), rows.size)
	for i := range rows.size {
		value, scale := c.value, c.scale
		if c.perRow != 0 {
			value = backend.LoadComplex(f.plan.ScaleType, c.perRow, int64(rows.start+i))
		}
		if isZero[i] = value == 0; isZero[i] {
			c.hasZeros, scale = true, 0
		} else if c.counts = true; outer {
			scale *= scaleAt(&scales, tensor, rows.start+i)
		}
		re.set(i, 0, real(value)*scale)
		im.set(i, 0, imag(value))
		negated.set(i, 0, -imag(value))
	}
}

// dropZeroRows keeps the NaNs of y out of the rows whose coefficient is 0. It writes a zero that
// leaves the sign of any sum as it is when the whole term is left out.
func (f *epilogue) dropZeroRows(c *coefficient, y [2]block) {
	if !c.hasZeros {
		return
	}
	zero := 0.0
	if c == &f.beta {
		zero = math.Copysign(0, -1)
	}
	for i, isZero := range backend.Slice[bool](f.vector(c.vectors+zeroRows), y[0].rows) {
		for j := 0; isZero && j < y[0].cols; j++ {
			for part := range f.plan.parts {
				y[part].set(i, j, zero)
			}
		}
	}
}
