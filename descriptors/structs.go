// Package descriptors holds the cuBLASLt descriptors, whether in a handle table or in the caller's
// bytes, and turns a call's descriptors into a backend.Problem and backend.Args.
package descriptors

import (
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// The structs here hold no Go pointer, so they can live outside the Go heap and survive memcpy. The
// fields of the oldest release come first, because its callers give the fewest bytes.

// Layout is cublasLtMatrixLayout_t.
type Layout struct {
	_                             header
	Rows, Cols, LD, Stride, Plane int64
	Type                          abi.DataType
	Order                         abi.Order
	BatchCount                    int32
	BatchMode                     abi.BatchMode

	RowsArray, ColsArray, LDArray backend.Addr
	SizeWidth, LDWidth            abi.IntegerWidth
}

// GroupedLayoutBytes is how much of the caller's memory a grouped layout takes.
const GroupedLayoutBytes = uint64(unsafe.Sizeof(Layout{}))

// Matmul is cublasLtMatmulDesc_t.
type Matmul struct {
	_             header
	Compute       abi.ComputeType
	ScaleType     abi.DataType
	PointerMode   abi.PointerMode
	OpA, OpB, OpC abi.Operation
	Fill          abi.FillMode
	Epilogue      abi.Epilogue
	Bias, Aux     backend.Addr

	BiasStride, AuxLD, AuxStride, AlphaVectorStride int64

	SMCount           int32
	AuxType, BiasType abi.DataType
	FastAccum         int8

	AmaxD, AmaxAux                           backend.Addr
	ScaleA, ScaleB, ScaleC, ScaleD, ScaleAux backend.Addr

	ScaleModeA, ScaleModeB, ScaleModeC, ScaleModeD int32
	ScaleModeAux, ScaleModeOut                     int32
	SyncChunkRows, SyncChunkCols                   int32
	ScaleOut, SyncIn, SyncOut, Emulation           backend.Addr
	AlphaBatchStride, BetaBatchStride              int64
}

// Preference is cublasLtMatmulPreference_t.
type Preference struct {
	_                              header
	Workspace, ImplMask            uint64
	Search                         abi.SearchMode
	ReductionMask, MaxWavesBits    uint32
	AlignA, AlignB, AlignC, AlignD uint32

	MathModeMask, GaussianMask, PointerModeMask, EpilogueMask uint32
	SMCount                                                   int32

	AverageK, AverageM, AverageN uint64
}

// Transform is cublasLtMatrixTransformDesc_t.
type Transform struct {
	_           header
	ScaleType   abi.DataType
	PointerMode abi.PointerMode
	OpA, OpB    abi.Operation
}

// Emulation is cublasLtEmulationDesc_t.
type Emulation struct {
	_                                                                         header
	Strategy, SpecialValues, MantissaControl, MaxMantissaBits, MantissaOffset int32
	MantissaBitsOut                                                           backend.Addr
}

// Context is cublasLtHandle_t. It has no state: settings belong to the process.
type Context struct{ _ header }

// The kinds of descriptor. The last number is the fewest bytes that Init takes.
var (
	Layouts     = newKind[Layout](1, "layout", attributesOfLayout, 64)
	Matmuls     = newKind[Matmul](2, "matmul descriptor", attributesOfMatmul, 56)
	Preferences = newKind[Preference](3, "preference", attributesOfPreference, 64)
	Transforms  = newKind[Transform](4, "transform descriptor", attributesOfTransform, 64)
	Emulations  = newKind[Emulation](5, "emulation descriptor", attributesOfEmulation, 64)
	Contexts    = newKind[Context](6, "handle", nil, 0)
)

// CheckContext accepts a live handle from Contexts, and any pointer, which it never touches:
// many clients pass their cublasHandle_t.
func CheckContext(handle backend.Addr) error {
	switch {
	case handle == 0:
		return abi.NotInitialized.Errorf("the handle is NULL")
	case !isTableHandle(handle):
		return nil
	}
	_, _, err := Contexts.locate(handle)
	return err
}
