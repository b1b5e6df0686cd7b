package fuzz

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// A trial is a problem, and how its operands are laid out and called.
type trial struct {
	backend.Problem
	*rand.Rand
	seed        uint64
	alpha, beta float64
	inPlace     bool
	workspace   uint64
	density     int
	// dense is A, B and C as they lie in the pools, from these elements on. The problem's own may be copies.
	dense   [3]backend.Matrix
	offsets [backend.RoleBias + 1]int64
	// A is zero but for these steps of depth, if it is a copy.
	firstStep, steps int64
	copied           [2]bool
}

func oneOf[T any](t *trial, choices ...T) T { return choices[t.IntN(len(choices))] }

func (t *trial) oneIn(n int) bool { return t.IntN(n) == 0 }

// size is spread evenly over the logarithms.
func (t *trial) size(most int64) int64 {
	return int64(math.Exp(t.Float64() * math.Log(float64(most)+1)))
}

var typeChoices = []string{
	"bf16", "bf16", "bf16", "f16", "f16", "bf16 d=f32", "f16 d=f32", "f16 compute=16f scale=f16", "f32", "f32", "f32 compute=fast_tf32", "f32 compute=fast_tf32",
	"f32 compute=fast_16bf", "bf16 d=f32 compute=fast_tf32", "bf16 compute=32f_pedantic", "f64", "c32", "i8", "i8", "e4m3", "e4m3", "e4m3 d=f32",
}

func draw(seed uint64, l limits) *trial {
	for t := (&trial{Rand: rand.New(rand.NewPCG(seed, 13)), seed: seed}); ; {
		if t.drawProblem(l) && t.drawCall(l) {
			return t
		}
	}
}

func (t *trial) drawProblem(l limits) bool {
	var name, settings string
	types := oneOf(t, typeChoices...)
	_, _ = fmt.Sscan(types, &name) // there is a word
	settings = types[len(name):]
	multiple := oneOf[int64](t, 1, 1, 2, 8, 8, 16, 16, 16)
	m, n, k, batch := backend.RoundUp(t.size(l.side), multiple), backend.RoundUp(t.size(l.side), oneOf(t, 1, multiple)), t.size(l.depth/8), int64(1)
	switch t.IntN(4) {
	case 0: // just past a whole number of stages in each part of a split
		splits := 1 + t.size(80)
		k = 64*splits*max(k/(64*splits), 20) + 1 + t.Int64N(splits-1)
	case 1:
		k = t.size(l.depth)
	}
	// The shapes of the skinny GEMMs: tiny batches, vectors, tall and deep products, and a few columns.
	switch t.IntN(12) {
	case 0:
		m, n, k, batch = t.size(40), t.size(40), t.size(40), t.size(l.output/4)
	case 1:
		m, n, k, batch = t.size(100), 1, t.size(3000), t.size(l.output/64)
	case 2:
		m, n, k = t.size(130), t.size(l.output/4), t.size(70)
	case 3:
		m, n, k = t.size(130), t.size(70), l.depth/t.size(256)
	case 4:
		m, n = backend.RoundUp(t.size(l.side), multiple), t.size(16)
	}
	if t.oneIn(4) {
		m, n = n, m
	}
	form := oneOf(t, "NN", "NT", "TN", "TN", "TT")
	if form != "NT" || t.oneIn(2) {
		k = backend.RoundUp(k, multiple)
	}
	if batch == 1 && t.oneIn(5) {
		batch = 1 + t.size(300)
	}
	if batch > 1 {
		settings += fmt.Sprint(" batch=", batch, oneOf(t, "", "", "", " a.stride=0", " b.stride=0"))
	}
	if name != "i8" && name != "c32" && t.oneIn(3) {
		settings += " epilogue=" + oneOf(t, "bias", "bias", "bias", "relu", "relu_bias", "bgrada", "bgradb")
	}
	if t.oneIn(8) {
		settings += oneOf(t, " a.order=row", " b.order=row", " c.order=row d.order=row", " a.order=row b.order=row c.order=row d.order=row")
	}
	if k > l.depth || max(m, n)*k*batch > l.pool/2 || m*n*batch > l.output/2 || m*n*k*batch > l.work {
		return false
	}
	t.Problem = backend.MustParse(fmt.Sprintf("%s %s %dx%dx%d%s", name, form, m, n, k, settings))
	for _, role := range [...]backend.Role{backend.RoleA, backend.RoleB, backend.RoleD} {
		if matrix := t.Matrix(role); t.oneIn(4) {
			pad(matrix, oneOf(t, t.size(40), 16*t.size(40), backend.RoundUp(matrix.LD, 16)-matrix.LD))
		}
		if t.offsets[role] = t.Int64N(l.pool / 8); !t.oneIn(8) {
			t.offsets[role] &^= 255
		}
	}
	t.C.LD, t.C.Stride = t.D.LD, t.D.Stride
	if t.oneIn(16) {
		t.Hints.SMCount = int32(t.size(132))
	}
	return !t.Epilogue.WritesBias() || k <= 4096 && batch == 1 && max(m, n) <= l.side // a longer sum of a factor might not be exact
}

func pad(m *backend.Matrix, more int64) {
	if m.LD += more; m.Stride != 0 {
		_, runs := m.Runs()
		m.Stride = m.LD * runs
	}
}

func span(m *backend.Matrix, batch int64) int64 { return (batch-1)*m.Stride + m.Extent() }

func (t *trial) drawCall(l limits) bool {
	t.alpha, t.beta = oneOf(t, 1.0, 1, 1, -1, 2), oneOf(t, 0.0, 0, 0, 1, -1)
	t.inPlace, t.workspace = t.beta != 0 && t.oneIn(2), oneOf(t, 0, uint64(t.size(l.workspace)), 1<<20, uint64(l.workspace), uint64(l.workspace))
	t.workspace = min(t.workspace, uint64(l.workspace))
	if t.beta != 0 && !t.inPlace && t.oneIn(4) {
		t.C.LD, t.C.Stride = 0, 0
	}
	t.offsets[backend.RoleD] %= 512
	t.offsets[backend.RoleC], t.offsets[backend.RoleBias] = t.offsets[backend.RoleD], oneOf[int64](t, 0, 0, 0, 8, 1)
	t.dense, t.copied, t.firstStep, t.steps = [3]backend.Matrix{t.A, t.B, t.C}, [2]bool{}, 0, t.K()
	if t.oneIn(2) && !t.Epilogue.WritesBias() {
		t.steps, t.copied[backend.RoleA] = min(t.K(), t.size(16)), true
		t.firstStep = oneOf(t, 0, t.K()-t.steps, t.K()-t.steps)
	} else if l.far > 0 && t.oneIn(8) {
		role := oneOf(t, backend.RoleA, backend.RoleB)
		m := t.Matrix(role)
		if further := 1 << 34 / m.Type.Bits() * oneOf[int64](t, 1, 1, 2); m.Stride != 0 && t.oneIn(2) {
			m.Stride += further
		} else {
			pad(m, further)
		}
		if t.copied[role] = m.Type.Bytes(span(m, t.Batch)) < l.far; !t.copied[role] {
			*m = t.dense[role]
		}
	}
	// No sum may be likely to pass 256, past which bf16 has no odd numbers.
	for t.density = 0; math.Sqrt(float64(t.steps))*densities[t.density] > 16; t.density++ {
	}
	return t.Validate() == nil && max(span(&t.dense[0], t.Batch), span(&t.dense[1], t.Batch)) < l.pool*3/4 && span(&t.D, t.Batch) < l.output-512
}

func (t *trial) String() string {
	return fmt.Sprintf("seed %d: %v, alpha %v, beta %v, in place %v, workspace %d, steps %d+%d, offsets %v",
		t.seed, t.Problem, t.alpha, t.beta, t.inPlace, t.workspace, t.firstStep, t.steps, t.offsets)
}

// exact is an element of D.
func (t *trial) exact(p *pools, batch, i, j int64) complex128 {
	at := func(role backend.Role, density int, r, c int64) complex128 {
		m := &t.dense[role]
		return p.value(role, density, m.Type, t.offsets[role]+batch*m.Stride+m.OpIndex(r, c))
	}
	var sum complex128
	for step := t.firstStep; step < t.firstStep+t.steps; step++ {
		if a := at(backend.RoleA, t.density, i, step); a != 0 {
			sum += a * at(backend.RoleB, t.density, step, j)
		}
	}
	sum = complex(t.alpha, 0)*sum + complex(t.beta, 0)*at(backend.RoleC, 0, i, j)
	if t.Epilogue.AddsBias() {
		sum += p.value(backend.RoleBias, 0, t.Bias.Type, t.offsets[backend.RoleBias]+batch*t.Bias.Stride+i)
	}
	if t.Epilogue.ReLU() && real(sum) < 0 {
		return 0
	}
	return sum
}

var poolTypes = []abi.DataType{abi.BF16, abi.F16, abi.F32, abi.F64, abi.I8, abi.I32, abi.E4M3}
