package capi

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
)

type cublasLt struct {
	library dl.Library
	handle  word
	ours    bool
}

// OpenBlaslt opens our libcublasLt, which takes the BLASLT_ settings of this moment for the whole process.
func OpenBlaslt(path string) (Library, error) { return openCublasLt(path, true) }

// OpenNVIDIA opens NVIDIA's libcublasLt.
func OpenNVIDIA(path string) (Library, error) { return openCublasLt(path, false) }

func openCublasLt(path string, ours bool) (Library, error) {
	library, err := dl.Open(path)
	if err != nil {
		return nil, err
	}
	c := &Call{library: library}
	handle := hold(c, word(0))
	c.do("cublasLtCreate", handle)
	return &cublasLt{library, load[word](handle), ours}, c.err
}

func (l *cublasLt) Version() string {
	major, minor, patch := abi.SplitVersion(uint64(l.library.Function("cublasLtGetVersion").Call()))
	return fmt.Sprintf("cuBLASLt %d.%d.%d", major, minor, patch)
}

// Prepare makes descriptors as PyTorch does, and takes the heuristic's first algo.
func (l *cublasLt) Prepare(_ string, p *backend.Problem, copies []backend.Args) (*Call, error) {
	c := &Call{library: l.library, ours: l.ours}
	var layouts [backend.RoleD + 1]word
	for role, m := range p.Matrices() {
		if role <= backend.RoleD {
			layouts[role] = c.layout(m, p.Batch)
		}
	}
	if p.Kind == backend.Transform {
		l.prepareTransform(c, p, copies, layouts)
	} else {
		l.prepareMatmul(c, p, copies, layouts)
	}
	return c.finish()
}

func (l *cublasLt) prepareTransform(c *Call, p *backend.Problem, copies []backend.Args, layouts [4]word) {
	desc := c.descriptor("MatrixTransformDesc", word(p.ScaleType))
	set(desc, abi.TransformPointerMode, p.PointerMode, abi.PointerHost)
	set(desc, abi.TransformOpA, p.A.Op, abi.OpN)
	set(desc, abi.TransformOpB, p.C.Op, abi.OpN)
	c.function = c.find("cublasLtMatrixTransform")
	for _, at := range copies {
		c.args = append(c.args, words{
			l.handle, desc.handle, word(at.Alpha), word(at.A.Data), layouts[0],
			word(at.Beta), word(at.C.Data), layouts[2], word(at.D.Data), layouts[3], word(at.Stream),
		})
	}
}

func (l *cublasLt) prepareMatmul(c *Call, p *backend.Problem, copies []backend.Args, layouts [4]word) {
	if p.Hints.Emulated != 0 {
		c.err = abi.NotSupported.Errorf("bench makes no emulation descriptor")
	}
	var desc, algo word
	for i := range copies {
		at := &copies[i]
		if i == 0 || pointersOf(at) != pointersOf(&copies[0]) {
			desc = c.matmulDescriptor(p, at)
		}
		if i == 0 {
			algo = l.firstAlgo(c, desc, layouts, at.WorkspaceSize)
		}
		c.args = append(c.args, words{
			l.handle, desc, word(at.Alpha), word(at.A.Data), layouts[0], word(at.B.Data), layouts[1], word(at.Beta),
			word(at.C.Data), layouts[2], word(at.D.Data), layouts[3], algo, word(at.Workspace), word(at.WorkspaceSize), word(at.Stream),
		})
	}
	c.function = c.find("cublasLtMatmul")
}

func (l *cublasLt) firstAlgo(c *Call, desc word, layouts [4]word, workspace uint64) word {
	preference := c.descriptor("MatmulPreference")
	set(preference, abi.PreferenceWorkspace, workspace, 0)
	if c.err != nil {
		return 0
	}
	result, found := hold(c, abi.HeuristicResult{}), hold(c, int32(0))
	c.do("cublasLtMatmulAlgoGetHeuristic", l.handle, desc, layouts[0], layouts[1], layouts[2], layouts[3], preference.handle, 1, result, found)
	if c.err != nil && !l.ours || c.err == nil && load[int32](found) == 0 { // NVIDIA's refusals have several statuses
		c.err = abi.NotSupported.Errorf("the library has no kernel for this problem")
	}
	return result // it starts with the algo
}

type descriptor struct {
	call   *Call
	kind   string
	handle word
}

func (c *Call) descriptor(kind string, args ...word) descriptor {
	kind = "cublasLt" + kind
	return descriptor{c, kind, c.create(kind+"Create", kind+"Destroy", args...)}
}

// set skips a default, which a release that lacks the attribute would refuse.
func set[T comparable](d descriptor, attribute word, value, byDefault T) {
	if value != byDefault {
		d.call.do(d.kind+"SetAttribute", d.handle, attribute, hold(d.call, value), unsafe.Sizeof(value))
	}
}

func (c *Call) layout(m *backend.Matrix, batch int64) word {
	d := c.descriptor("MatrixLayout", word(m.Type), word(m.Rows), word(m.Cols), word(m.LD))
	set(d, abi.LayoutOrder, m.Order, abi.OrderCol)
	set(d, abi.LayoutBatchCount, int32(batch), 1)
	set(d, abi.LayoutStride, m.Stride, 0)
	set(d, abi.LayoutPlane, m.Plane, 0)
	set(d, abi.LayoutBatchMode, m.Batch, abi.BatchStrided)
	return d.handle
}

type pointer struct {
	attribute word
	value     backend.Addr
}

// pointersOf gives the addresses that a matmul's descriptor holds.
func pointersOf(at *backend.Args) [10]pointer {
	return [...]pointer{
		{abi.MatmulBias, at.Bias.Data}, {abi.MatmulAux, at.Aux.Data}, {abi.MatmulAmaxD, at.AmaxD}, {abi.MatmulAmaxAux, at.AmaxAux},
		{abi.MatmulScaleA, at.A.Scale}, {abi.MatmulScaleB, at.B.Scale}, {abi.MatmulScaleC, at.C.Scale},
		{abi.MatmulScaleD, at.D.Scale}, {abi.MatmulScaleAux, at.Aux.Scale}, {abi.MatmulScaleOut, at.OutScale},
	}
}

func (c *Call) matmulDescriptor(p *backend.Problem, at *backend.Args) word {
	d := c.descriptor("MatmulDesc", word(p.Compute), word(p.ScaleType))
	set(d, abi.MatmulPointerMode, p.PointerMode, abi.PointerHost)
	set(d, abi.MatmulOpA, p.A.Op, abi.OpN)
	set(d, abi.MatmulOpB, p.B.Op, abi.OpN)
	set(d, abi.MatmulFill, p.Fill, abi.FillFull)
	set(d, abi.MatmulEpilogue, p.Epilogue, abi.EpilogueNone)
	set(d, abi.MatmulAlphaVectorStride, p.AlphaStride, 0)
	set(d, abi.MatmulSMCount, p.Hints.SMCount, 0)
	set(d, abi.MatmulFastAccum, int8(p.Hints.FastAccum), 0)
	for attribute, perBatch := range map[word]bool{abi.MatmulAlphaBatchStride: p.AlphaPerBatch, abi.MatmulBetaBatchStride: p.BetaPerBatch} {
		if perBatch {
			set[int64](d, attribute, 1, 0)
		}
	}
	if p.Epilogue.HasBias() {
		set(d, abi.MatmulBiasType, p.Bias.Type, abi.Unset)
		set(d, abi.MatmulBiasStride, p.Bias.Stride, 0)
	}
	if p.Epilogue.HasAux() {
		if !p.Epilogue.AuxIsMask() { // NVIDIA's default for FP8 is not ours, and would overrun the buffer
			set(d, abi.MatmulAuxType, p.Aux.Type, abi.Unset)
		}
		set(d, abi.MatmulAuxLD, p.Aux.LD, 0)
		set(d, abi.MatmulAuxStride, p.Aux.Stride, 0)
	}
	for attribute, scale := range map[word]backend.Scale{
		abi.MatmulScaleModeA: p.A.Scale, abi.MatmulScaleModeB: p.B.Scale, abi.MatmulScaleModeC: p.C.Scale,
		abi.MatmulScaleModeD: p.D.Scale, abi.MatmulScaleModeAux: p.Aux.Scale, abi.MatmulScaleModeOut: p.OutScale,
	} {
		set(d, attribute, max(scale-1, 0), 0)
	}
	for _, pointer := range pointersOf(at) {
		set(d, pointer.attribute, pointer.value, 0)
	}
	return d.handle
}

// Route makes one product with blaslt's log on, whose line for it ends in "-> BACKEND ROUTE".
func (c *Call) Route() string {
	if !c.ours {
		return "direct"
	}
	const traceLevel = 2
	log, err := os.CreateTemp("", "blaslt-route")
	if err != nil {
		return ""
	}
	defer os.Remove(log.Name())
	defer log.Close()
	c.do("cublasLtLoggerOpenFile", hold(c, []byte(log.Name()+"\x00")...))
	c.do("cublasLtLoggerSetLevel", traceLevel)
	err = c.Run(0, 1)
	c.do("cublasLtLoggerSetLevel", 0)
	lines, readErr := io.ReadAll(log)
	if cmp.Or(err, c.err, readErr) != nil {
		return ""
	}
	_, route, _ := strings.Cut(string(lines), " -> ")
	_, route, _ = strings.Cut(route, " ")
	route, _, _ = strings.Cut(route, "\n")
	return route
}
