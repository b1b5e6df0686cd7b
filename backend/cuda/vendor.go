package cuda

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/dl"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/locate"
)

// Vendor is NVIDIA's libcublasLt.
type Vendor struct {
	Path    string
	release abi.Release
	library dl.Library

	version uint64

	// What every product calls is looked up once.
	matmul, transform, getConfig, getCapability dl.Function
	initialise, setAttribute                    [len(kindNames)]dl.Function
	functions                                   sync.Map // the others, by name

	lastDescribed  atomic.Pointer[description]
	lastPreference atomic.Pointer[describedPreference]
}

// OpenVendor finds the copy that suits the process, or takes the one that override names.
func OpenVendor(release abi.Release, override string) (*Vendor, error) {
	handle, path, err := locate.Vendor(release, override)
	if err != nil {
		return nil, err
	}
	v := &Vendor{Path: path, release: release, library: dl.Library(handle)}
	v.version = uint64(v.function("GetVersion").Call())
	v.matmul, v.transform = v.function("Matmul"), v.function("MatrixTransform")
	v.getConfig, v.getCapability = v.function("MatmulAlgoConfigGetAttribute"), v.function("MatmulAlgoCapGetAttribute")
	for kind, name := range kindNames {
		v.initialise[kind], v.setAttribute[kind] = v.function(name+"Init_internal"), v.function(name+"SetAttribute")
	}
	return v, nil
}

func (v *Vendor) function(name string) dl.Function {
	function, known := v.functions.Load(name)
	if !known {
		function = v.library.Function("cublasLt" + name)
		v.functions.Store(name, function)
	}
	return function.(dl.Function)
}

// Versions returns its cublasLtGetVersion and cublasLtGetCudartVersion.
func (v *Vendor) Versions() (library, cudart uint64) {
	return v.version, uint64(v.function("GetCudartVersion").Call())
}

//go:uintptrescapes
func (v *Vendor) call(function string, args ...uintptr) error {
	if status := int32(v.function(function).Call(args...)); status != 0 {
		return driver.VendorError("cublasLt"+function, status)
	}
	return nil
}

// handle is NVIDIA's handle for a context. Threads and streams share it, since it holds no workspace.
func (v *Vendor) handle(c *driver.Context) (uintptr, error) {
	return driver.Keep(c, v, func() (handle uintptr, err error) {
		if err = v.call("Create", uintptr(unsafe.Pointer(&handle))); err != nil {
			err = fmt.Errorf("%s: %w", v.Path, err)
		}
		return handle, err
	})
}

// withHandle runs a function that needs a handle and no operands.
func (b *Backend) withHandle(use func(handle uintptr) error) error {
	context, err := b.driver.Enter(0)
	if err != nil {
		return err
	}
	defer context.Leave()
	handle, err := b.Vendor.handle(context)
	if err != nil {
		return err
	}
	return use(handle)
}

// AlgoIDs lists NVIDIA's algos for these types.
func (b *Backend) AlgoIDs(t backend.AlgoTypes, ids []int32) int {
	var found int32
	if b.withHandle(func(handle uintptr) error {
		return b.Vendor.call("MatmulAlgoGetIds", handle, uintptr(t.Compute), uintptr(t.Scale), uintptr(t.A), uintptr(t.B), uintptr(t.C), uintptr(t.D),
			uintptr(len(ids)), uintptr(unsafe.Pointer(&ids[0])), uintptr(unsafe.Pointer(&found)))
	}) != nil {
		return 0
	}
	return int(found)
}

// InitAlgo makes one of NVIDIA's algos, if it has this id for these types.
func (b *Backend) InitAlgo(t backend.AlgoTypes, id int32) (algo abi.Algo, ok bool) {
	err := b.withHandle(func(handle uintptr) error {
		return b.Vendor.call("MatmulAlgoInit", handle, uintptr(t.Compute), uintptr(t.Scale), uintptr(t.A), uintptr(t.B), uintptr(t.C), uintptr(t.D),
			uintptr(id), uintptr(unsafe.Pointer(&algo)))
	})
	return algo, err == nil
}

// AlgoCapGetAttribute asks NVIDIA's library.
func (b *Backend) AlgoCapGetAttribute(algo backend.Addr, attribute int32, value backend.Addr, size uint64, written backend.Addr) error {
	return b.Vendor.call("MatmulAlgoCapGetAttribute", uintptr(algo), uintptr(attribute), uintptr(value), uintptr(size), uintptr(written))
}

// AlgoConfigGetAttribute asks NVIDIA's library.
func (b *Backend) AlgoConfigGetAttribute(algo backend.Addr, attribute int32, value backend.Addr, size uint64, written backend.Addr) error {
	return b.Vendor.call("MatmulAlgoConfigGetAttribute", uintptr(algo), uintptr(attribute), uintptr(value), uintptr(size), uintptr(written))
}

// AlgoConfigSetAttribute tells NVIDIA's library.
func (b *Backend) AlgoConfigSetAttribute(algo backend.Addr, attribute int32, value backend.Addr, size uint64) error {
	return b.Vendor.call("MatmulAlgoConfigSetAttribute", uintptr(algo), uintptr(attribute), uintptr(value), uintptr(size))
}
