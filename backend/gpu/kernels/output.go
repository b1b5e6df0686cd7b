package kernels

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// What the GEMMs that work in place take of a call.

func operandOf(p *backend.Problem, args *backend.Args, role backend.Role) operand {
	m, outer := p.Matrix(role), [...]int64{p.M(), p.N()}[role]
	_, span := m.Span(p.Batch)
	depthMajor := p.DepthMajor(role) || outer == 1 && m.LD == 1 // a vector is one run
	return operand{
		args.Operand(role).Data, flag(m.Batch != abi.BatchStrided), span, outer,
		m.Type.Bytes(m.LD), m.Type.Bytes(m.Stride), flag(depthMajor), flag(m.Op.Conjugates()),
	}
}

func termOf(m *backend.Matrix, data backend.Addr) term {
	down, across, _ := m.Steps()
	return term{data, flag(m.Batch != abi.BatchStrided), m.Type.Bytes(down), m.Type.Bytes(across), m.Type.Bytes(m.Stride)}
}

// outputOf describes D or, with every term, its transpose.
func outputOf(p *backend.Problem, args *backend.Args, transposed bool) output {
	o := output{d: termOf(&p.D, args.D.Data), part: int64(p.D.Type.Real()), rows: p.M(), cols: p.N(), epilogue: int64(p.Epilogue)}
	if o.alpha, o.beta = coefficientsOf(p, args); p.ReadsC(args) {
		o.c = termOf(&p.C, args.C.Data)
	}
	if p.Epilogue.AddsBias() {
		o.bias = termOf(&p.Bias, args.Bias.Data)
		o.bias.across = 0
	}
	if p.Epilogue.HasAux() {
		o.aux = termOf(&p.Aux, args.Aux.Data)
	}
	if transposed {
		o.rows, o.cols = o.cols, o.rows
		for _, t := range [...]*term{&o.c, &o.d, &o.bias, &o.aux} {
			t.down, t.across = t.across, t.down
		}
	}
	o.rows <<= flag(p.D.Type.IsComplex())
	return o
}

// coefficientsOf gives a beta of 0 where C does not count.
func coefficientsOf(p *backend.Problem, args *backend.Args) (alpha, beta coefficient) {
	onHost := func(address backend.Addr) coefficient {
		value := backend.LoadComplex(p.ScaleType, address, 0)
		return coefficient{re: real(value), im: imag(value)}
	}
	alpha = coefficient{data: args.Alpha, indirect: flag(p.AlphaPerBatch), stride: p.ScaleType.Bytes(p.AlphaStride), isVector: flag(p.PointerMode.AlphaIsVector())}
	if p.PointerMode == abi.PointerHost {
		alpha = onHost(args.Alpha)
	}
	switch {
	case !p.ReadsC(args):
	case p.PointerMode.BetaOnHost():
		beta = onHost(args.Beta)
	default:
		beta = coefficient{data: args.Beta, indirect: flag(p.BetaPerBatch), isVector: flag(p.PointerMode == abi.PointerVectors)}
	}
	return alpha, beta
}

func tileOrderOf(down, across int64) tileOrder {
	return tileOrder{divisorOf(down * across), divisorOf(down * tileBand), divisorOf(across % tileBand), across}
}
