package kernels

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/gpu/driver"
)

// A WGMMAKernel is Hopper's GEMM for one kind of factor and of summation.
type WGMMAKernel struct {
	// MostRows is the height of its tallest tile.
	MostRows int64
	// Promotes says that it adds each stage's sums to f32 ones.
	Promotes bool
	kernel   driver.Kernel
}

// The sizes of its tiles and stages.
const (
	WGMMACols  = wgmmaCols
	ChunkRows  = chunkRows
	StageBytes = runBytes
)

// wgmmaKernels has the build that can copy a factor, and then the best for two mapped ones. Without the warps that
// shift, a block has the registers for taller tiles.
type wgmmaKernels [2]*WGMMAKernel

func wgmmaKernelsOf(name string) (builds wgmmaKernels) {
	for _, v := range variantsOf("gemm_wgmma") {
		if copies := v.number("COPIES"); strings.TrimSuffix(v.name, "_mapped") == "wgmma_"+name {
			kernel := v.kernel("wgmma_gemm", 128*(3+int(copies)))
			kernel.Overlaps = true
			builds[1-copies] = &WGMMAKernel{v.number("ROWS"), v.macro("SUMS") != "CHAINED", kernel}
		}
	}
	return wgmmaKernels{builds[0], cmp.Or(builds[1], builds[0])}
}

var (
	wgmmaBF16, wgmmaF16, wgmmaI8           = wgmmaKernelsOf("bf16"), wgmmaKernelsOf("f16"), wgmmaKernelsOf("i8")
	wgmmaFP8, wgmmaFastFP8, wgmmaFP8Blocks = wgmmaKernelsOf("fp8"), wgmmaKernelsOf("fp8_fast"), wgmmaKernelsOf("fp8_blocks")
)

// Short of this depth a sum of int8 products cannot wrap in int32, and so serves where f32 is asked for.
const wrappingDepth = 1 << 17

func isFP8(t abi.DataType) bool { return t == abi.E4M3 || t == abi.E5M2 }

// WGMMAKernelFor returns the kernel for a problem's factors and their scales, or nil.
func WGMMAKernelFor(p *backend.Problem, mapsBoth bool) *WGMMAKernel {
	a, b, build := &p.A, &p.B, flag(mapsBoth)
	switch blocks := a.Scale.Depth() | b.Scale.Depth(); {
	case isFP8(a.Type) && isFP8(b.Type) && blocks == runBytes:
		return wgmmaFP8Blocks[build]
	case blocks != 0:
		return nil
	case isFP8(a.Type) && isFP8(b.Type) && p.Hints.FastAccum != 0:
		return wgmmaFastFP8[build]
	case isFP8(a.Type) && isFP8(b.Type):
		return wgmmaFP8[build]
	case a.Type != b.Type:
		return nil
	case a.Type == abi.BF16:
		return wgmmaBF16[build]
	case a.Type == abi.F16:
		return wgmmaF16[build]
	case a.Type == abi.I8 && (p.Compute.Accumulator() == abi.I32 || !p.Grouped() && p.K() < wrappingDepth):
		return wgmmaI8[build]
	}
	return nil
}

// WGMMA is a way to run that GEMM. All give the same bits.
type WGMMA struct {
	*WGMMAKernel
	TileRows int64
	// Mapped says, by role, that the TMA fetches a factor. It needs CanMap, and an alignment of 16 bytes.
	Mapped [2]bool
	// LeastSlots is how many stages the ring should have, even if the epilogue must then take a tile in several rounds.
	LeastSlots int64
}

// MapsBoth reports whether the TMA fetches both factors.
func (w WGMMA) MapsBoth() bool { return w.Mapped[backend.RoleA] && w.Mapped[backend.RoleB] }

// CanMap reports whether a tensor map can describe an aligned factor.
func CanMap(m *backend.Matrix) bool {
	const largestStep = 1 << 36
	return m.Batch == abi.BatchStrided && m.LD != 0 && m.Stride >= 0 && max(m.LD, m.Stride) < largestStep
}

// WGMMAFits reports whether the kernel's 32-bit counts can hold the problem.
func WGMMAFits(p *backend.Problem) bool {
	const largestSize, mostTiles = 1 << 29, 1 << 30
	return max(p.M(), p.N(), p.K()) <= largestSize && backend.CeilDiv(p.M(), chunkRows)*backend.CeilDiv(p.N(), chunkRows) <= mostTiles/p.Batch &&
		p.Batch <= mostTiles && (!p.Epilogue.SumsD() || p.M()*p.Batch <= largestSize)
}

// WGMMASides are the factor that lies along a tile's rows and the other, each with its outer size. D's contiguous side is along the rows.
func WGMMASides(p *backend.Problem) (a, b backend.Role, rows, cols int64) {
	if p.D.Order == abi.OrderRow {
		return backend.RoleB, backend.RoleA, p.N(), p.M()
	}
	return backend.RoleA, backend.RoleB, p.M(), p.N()
}

// Tiles counts those of the whole batch.
func (w WGMMA) Tiles(p *backend.Problem) int64 {
	_, _, rows, cols := WGMMASides(p)
	return backend.CeilDiv(rows, w.TileRows) * backend.CeilDiv(cols, wgmmaCols) * p.Batch
}

func (w WGMMA) String() string {
	copied := [...]string{", A and B copied", ", B copied", ", A copied", ""}[flag(w.Mapped[0])+2*flag(w.Mapped[1])]
	return fmt.Sprintf("%dx%d tiles%s", w.TileRows, wgmmaCols, copied)
}

func partBytes(p *backend.Problem) int64 { return backend.RoundUp(4*p.M()*p.Batch, 16) }

// Scratch is how many bytes of workspace Launch needs: each column of tiles has its part of a bias gradient there.
func (WGMMA) Scratch(p *backend.Problem) int64 {
	if !p.Epilogue.SumsD() {
		return 0
	}
	return backend.CeilDiv(p.N(), wgmmaCols) * partBytes(p)
}

// Launch queues the call. Each element is aligned to its size.
func (w WGMMA) Launch(q *driver.Queue, p *backend.Problem, args *backend.Args) {
	if p.AmaxD || p.AmaxAux || p.Epilogue.WritesBias() {
		NewEpilogue(q, p, args) // which zeroes the amaxes and sums a factor
	}
	g := driver.Begin[wgmmaGemm](q)
	a, b, rows, cols := WGMMASides(p)
	g.tileRows, g.rows, g.cols, g.depth = w.TileRows, rows, cols, p.K()
	g.order = tileOrderOf(backend.CeilDiv(rows, w.TileRows), backend.CeilDiv(cols, wgmmaCols))
	g.tiles = w.Tiles(p)
	blocks := min(g.tiles, int64(q.SMs))
	if p.Grouped() {
		g.describeGroups(p, args, a, b)
		blocks = int64(q.SMs)
	}
	g.describeArrays(p, args, a, b)
	g.describeEpilogue(p, args, a, b)
	w.describeFactor(q, g, &g.a, &g.aMap, p, a, arrayA)
	w.describeFactor(q, g, &g.b, &g.bMap, p, b, arrayB)
	g.layOut(int64(w.kernel.SharedMemory), w.LeastSlots, p.A.Type.Bytes(p.K()))
	q.Launch(&w.kernel, driver.Grid{X: blocks, Y: 1})
	if p.Epilogue.SumsD() {
		bias := term{data: args.Bias.Data, down: p.Bias.Type.Bytes(1), across: p.Bias.Type.Bytes(p.Bias.Stride)}
		addParts(q, args.Workspace, partBytes(p), backend.CeilDiv(cols, wgmmaCols), output{d: bias, alpha: coefficient{re: 1}, part: int64(p.Bias.Type), rows: rows, cols: p.Batch})
	}
}

func (w WGMMA) describeFactor(q *driver.Queue, g *wgmmaGemm, panel *stagePanel, to *driver.TensorMap, p *backend.Problem, role backend.Role, which int) {
	m, data := p.Matrix(role), &g.arrays[which]
	panel.mapped, panel.depthMajor = flag(w.Mapped[role]), flag(p.DepthMajor(role))
	if m.Scale.Depth() != 0 {
		panel.blockScales = int64(m.Scale)
	}
	g.form |= flag(!p.DepthMajor(role) || m.Type == abi.E5M2) << which
	panel.runs = [...]int64{w.TileRows, wgmmaCols}[which]
	if which == arrayB && !p.Grouped() {
		panel.runs = min(panel.runs, backend.RoundUp(g.cols, 8))
	}
	boxRuns, batches := panel.runs, p.Batch
	if !p.DepthMajor(role) {
		panel.runs, boxRuns = backend.RoundUp(panel.runs, blockRuns), blockRuns
	}
	if !w.Mapped[role] {
		return
	}
	if m.Stride == 0 {
		batches = 1
	}
	length, runs := m.Runs()
	q.EncodeTensorMap(to, data.data, [3]int64{m.Type.Bytes(length), runs, batches}, [2]int64{data.pitch, cmp.Or(data.stride, data.pitch)}, boxRuns)
}

func (g *wgmmaGemm) describeGroups(p *backend.Problem, args *backend.Args, a, b backend.Role) {
	// sides gives a matrix's sizes along the tile's rows and its columns, or along the depth in the place of one of them.
	sides := func(role backend.Role) (rows, cols integers) {
		m, operand := p.Matrix(role), args.Operand(role)
		rows, cols = integers{operand.Rows, int64(m.SizeWidth)}, integers{operand.Cols, int64(m.SizeWidth)}
		if m.Op.Transposes() != (a == backend.RoleB) {
			return cols, rows
		}
		return rows, cols
	}
	s := &g.sizes
	s[0], s[3] = sides(backend.RoleD)
	s[1], s[6] = sides(a)
	s[7], s[4] = sides(b)
	if s[2], s[5] = s[0], s[3]; p.ReadsC(args) {
		s[2], s[5] = sides(backend.RoleC)
	}
	g.groups = p.Batch
}

func (g *wgmmaGemm) describeArrays(p *backend.Problem, args *backend.Args, a, b backend.Role) {
	for i, role := range [...]backend.Role{a, b, backend.RoleC, backend.RoleD, backend.RoleBias, backend.RoleAux} {
		m, operand, scale := p.Matrix(role), args.Operand(role), array{value: 1}
		if p.Uses(role) && (role != backend.RoleC || p.ReadsC(args)) && (role != backend.RoleBias || p.Epilogue.AddsBias()) {
			g.arrays[i] = array{data: operand.Data, indirect: flag(m.Batch != abi.BatchStrided), stride: m.Type.Bytes(m.Stride), pitch: m.Type.Bytes(m.LD)}
			if p.Grouped() && role <= backend.RoleD {
				g.arrays[i].pitch, g.arrays[i].lds = m.Type.Bytes(1), integers{operand.LD, int64(m.LDWidth)}
			}
			if m.Scale != backend.ScaleNone {
				scales := p.Scales(role)
				scale = array{data: operand.Scale, indirect: flag(scales.Indirect), stride: scales.Stride, isScalar: flag(m.Scale.IsUniform()), value: 1}
			}
		}
		if role != backend.RoleBias {
			g.arrays[min(arrayScaleA+i, arrayScaleAux)] = scale
		}
	}
	alpha, beta := coefficientsOf(p, args)
	for i, c := range [...]coefficient{alpha, beta} {
		if c.data != 0 {
			c.re = 1
		}
		g.arrays[arrayAlpha+i] = array{data: c.data, indirect: c.indirect, stride: c.stride, isScalar: flag(c.data != 0 && c.isVector == 0), value: c.re}
	}
}

func (g *wgmmaGemm) describeEpilogue(p *backend.Problem, args *backend.Args, a, b backend.Role) {
	e := p.Epilogue
	if e != abi.EpilogueNone && e != abi.EpilogueBGradA && e != abi.EpilogueBGradB {
		g.steps = int64(e)
	}
	g.steps |= readsC*flag(p.ReadsC(args)) | rowAlphas*flag(p.PointerMode.AlphaIsVector()) | takesAmax*flag(p.AmaxD || p.AmaxAux) |
		rowScales*flag(p.Matrix(a).Scale == backend.ScaleOuter) | colScales*flag(p.Matrix(b).Scale == backend.ScaleOuter) | scalesD*flag(p.D.Scale != backend.ScaleNone)
	if e.AddsBias() && a == backend.RoleB {
		g.steps ^= int64(abi.EpilogueBias) | colBias
	} else if g.steps&(readsC|rowScales) != 0 || e.ReLU() || e.GELU() {
		g.steps |= int64(abi.EpilogueBias)
	}
	own := abi.BF16
	if p.A.Type == abi.F16 {
		own = abi.F16
	}
	wide := p.D.Type.Bits() == 32
	g.steps |= wideD*flag(wide) | otherTypes*flag(!wide && p.D.Type != own || p.ReadsC(args) && p.C.Type != own ||
		e.HasAux() && !e.AuxIsMask() && (p.Aux.Type != own || p.Aux.Scale != backend.ScaleNone))
	g.biasType, g.amaxD, g.amaxAux = int64(p.Bias.Type), args.AmaxD, args.AmaxAux
	g.d = staging{bits: p.D.Type.Bits(), part: int64(p.D.Type)}
	if p.ReadsC(args) {
		g.c = staging{bits: p.C.Type.Bits(), part: int64(p.C.Type)}
	}
	if p.Epilogue.HasAux() {
		g.aux = staging{bits: p.Aux.Type.Bits(), part: int64(p.Aux.Type)}
	}
	if p.Epilogue.SumsD() {
		g.parts, g.partStride = args.Workspace, partBytes(p)
	}
}
