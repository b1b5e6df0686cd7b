package backendtest

import (
	"math"
	"strings"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

// An example is a call whose answer was worked out by hand from docs/semantics.md, without the reference.
// Alpha is 1 and beta is 0 unless they are given.
type example struct {
	name, problem string
	given, want   arrays
	within        float64 // relative; 0 asks for the exact value
}

// arrays holds each buffer's values in storage order. Parts of complex values count one each. A name with
// the prefix "*" is passed as an array of pointers, one to each equal share of its values.
type arrays map[string][]float64

// An argument is one pointer of Args, and the type behind it.
type argument struct {
	address *backend.Addr
	kind    abi.DataType
	onHost  bool
}

func arguments(p *backend.Problem, args *backend.Args) map[string]argument {
	all := map[string]argument{
		"alpha":     {&args.Alpha, p.ScaleType, p.PointerMode == abi.PointerHost},
		"beta":      {&args.Beta, p.ScaleType, p.PointerMode.BetaOnHost()},
		"out.scale": {address: &args.OutScale, kind: p.OutScale.Type()},
		"d.amax":    {address: &args.AmaxD, kind: abi.F32},
		"aux.amax":  {address: &args.AmaxAux, kind: abi.F32},
	}
	for role, m := range p.Matrices() {
		name, operand := [...]string{"a", "b", "c", "d", "bias", "aux"}[role], args.Operand(role)
		all[name] = argument{address: &operand.Data, kind: m.Type}
		all[name+".scale"] = argument{address: &operand.Scale, kind: m.Scale.Type()}
		all[name+".rows"] = argument{address: &operand.Rows, kind: abi.I32}
		all[name+".cols"] = argument{address: &operand.Cols, kind: abi.I32}
		all[name+".ld"] = argument{address: &operand.LD, kind: abi.I32}
	}
	return all
}

func (s suite) examples(t *testing.T) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) { s.example(t, e) })
	}
}

func (s suite) example(t *testing.T, e example) {
	p, args := backend.MustParse(e.problem), backend.Args{}
	all, placed := arguments(&p, &args), map[string]backend.Addr{}
	// A later array replaces an earlier one, so an output starts as ones unless it is given.
	outputs := arrays{}
	for name, values := range e.want {
		outputs[name] = repeat(len(values), 1)
	}
	for _, set := range []arrays{{"alpha": {1, 0}, "beta": {0, 0}}, outputs, e.given} {
		for name, values := range set {
			arg, memory := all[strings.TrimPrefix(name, "*")], s.memory
			if arg.onHost {
				memory = Host
			}
			data := reference.EncodeAll(arg.kind, values)
			*arg.address = upload(t, memory, data)
			if placed[name] = *arg.address; name[0] == '*' {
				*arg.address = upload(t, memory, pointers(placed[name], int64(len(data))/p.Batch, p.Batch))
			}
		}
	}
	if route, err := s.run(&p, &args); err != nil {
		t.Fatalf("%v -> %s: %v", p, route, err)
	}
	within := e.within
	if within > 0 && s.options.Tolerance == reference.Vendor {
		within = 0x1p-7
	}
	for name, want := range e.want {
		got := s.download(all[strings.TrimPrefix(name, "*")].kind, placed[name], len(want))
		for i := range want {
			if got[i] != want[i] && !(math.IsNaN(got[i]) && math.IsNaN(want[i])) && !(math.Abs(got[i]/want[i]-1) <= within) {
				t.Errorf("%v: %s[%d] is %v, want %v", p, name, i, got[i], want[i])
				break
			}
		}
	}
}
