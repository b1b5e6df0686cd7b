package backendtest

import (
	"slices"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

// far checks offsets beyond 32 bits. In each problem one operand spans more than 2³² bytes or elements, of which
// only a few are touched: it takes address space on the host, but up to 9 GB on a device.
func (s suite) far(t *testing.T) {
	const ld, stride = "4294967312", "4294967360"
	for _, text := range []string{
		"f32 NN 2x2x2 a.ld=2147483664", "bf16 TN 2x2x2 a.ld=" + ld, "e4m3 NT 2x2x2 b.ld=" + ld, "f64 NN 2x2x2 b.ld=536870928",
		"f16 NN 2x2x2 d.ld=" + ld, "f16 NN 2x2x2 c.order=row c.ld=" + ld, "i8 NN 2x2x2 a.order=row a.ld=" + ld,
		"i8 TN 2x2x2 batch=2 a.stride=" + stride, "bf16 NN 2x2x2 batch=2 b.stride=-" + stride,
		"f16 NN 2x2x2 batch=2 d.stride=" + stride, "e2m1 TN 2x2x2 batch=2 a.stride=8589934720",
		"transform i8 TN 2x2 a.ld=" + ld, "transform f16 NN 2x2 batch=2 d.order=row d.stride=" + stride,
	} {
		t.Run(text, func(t *testing.T) { s.farProblem(t, backend.MustParse(text)) })
	}
}

func (s suite) farProblem(t *testing.T, p backend.Problem) {
	// op(A), op(B) and C of each batch, by rows, then op(A)·op(B) + C and op(A) + C.
	values := [...][2][4]float64{{{1, 2, 3, 4}, {4, 3, 2, 1}}, {{1, 0, 2, 1}, {2, 2, 0, 1}}, {{1, 1, 2, 3}, {0, 4, 1, 6}}}
	want := [2][4]float64{{6, 3, 13, 7}, {8, 15, 5, 11}}
	if p.Kind == backend.Transform {
		want = [2][4]float64{{2, 3, 5, 7}, {4, 7, 3, 7}}
	}
	one := upload(t, Host, reference.EncodeAll(p.ScaleType, []float64{1}))
	args := backend.Args{Alpha: one, Beta: one}
	for role, m := range p.Matrices() {
		from, to := m.Span(p.Batch)
		args.Operand(role).Data = allocate(t, s.memory, to-from).Plus(-from)
		for b := range p.Batch {
			if role != backend.RoleD {
				s.writeFar(m, args.Operand(role).Data.Plus(m.Type.Bytes(b*m.Stride)), values[role][b])
			}
		}
	}
	if route, err := s.run(&p, &args); err != nil {
		t.Fatalf("%s: %v", route, err)
	}
	for b := range p.Batch {
		var got []float64
		for e := range int64(4) {
			got = append(got, s.download(p.D.Type, args.D.Data.Plus(p.D.Type.Bytes(b*p.D.Stride+p.D.Index(e/2, e%2))), 1)...)
		}
		if !slices.Equal(got, want[b][:]) {
			t.Errorf("batch %d is %v, want %v", b, got, want[b])
		}
	}
}

// writeFar writes a 2×2 matrix as two runs of two elements, which keeps FP4's bytes whole.
func (s suite) writeFar(m *backend.Matrix, to backend.Addr, byRows [4]float64) {
	if (m.Order == abi.OrderRow) == m.Op.Transposes() {
		byRows[1], byRows[2] = byRows[2], byRows[1]
	}
	s.memory.Write(to, reference.EncodeAll(m.Type, byRows[:2]))
	s.memory.Write(to.Plus(m.Type.Bytes(m.LD)), reference.EncodeAll(m.Type, byRows[2:]))
}
