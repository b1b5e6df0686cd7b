package blaslt

import (
	"fmt"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/cuda"
	"github.com/blaslt/blaslt/backend/gpu/driver"
	"github.com/blaslt/blaslt/backend/locate"
	"github.com/blaslt/blaslt/backend/ptx"
)

// openGPU opens the backend for device memory.
func (l *Library) openGPU() (backend.Backend, error) {
	name := l.settings.Backend
	if name != "auto" && name != "cuda" && name != "ptx" {
		return nil, abi.InvalidValue.Errorf("backend %q is not one of auto, cpu, cuda and ptx", name)
	}
	libcuda, err := driver.Open()
	if err != nil {
		return nil, fmt.Errorf("backend %s: %w", name, err)
	}
	if name == "ptx" {
		return ptx.New(libcuda), nil
	}
	vendor, err := cuda.OpenVendor(l.settings.Release, l.settings.VendorLibrary)
	switch {
	case err == nil:
		return cuda.New(libcuda, vendor), nil
	case name == "auto" && (l.settings.VendorLibrary == "" || locate.DriverIsZLUDA()):
		return ptx.New(libcuda), nil
	default:
		return nil, fmt.Errorf("backend %s: %w", name, err)
	}
}

// GPU returns the backend that device memory goes to, or says why there is none.
func (l *Library) GPU() (backend.Backend, error) { return l.device.get(l.openGPU) }

// choose picks the backend by the setting and by where the operands live.
func (l *Library) choose(e *entry, call *Call) (err error) {
	p, args, place := call.Problem, call.Args, driver.Pageable
	libcuda, missing := driver.Open()
	if missing == nil {
		place = libcuda.Place(p, args)
	}
	call.OnDevice = place != driver.Pageable && place != driver.Nowhere
	forced := l.settings.Backend
	switch onGPU := forced == "cuda" || forced == "ptx"; {
	case onGPU && (place == driver.Pageable || place == driver.Mixed):
		err = abi.InvalidValue.Errorf("backend %s is forced, but an operand is in host memory that the GPU cannot reach", forced)
	case onGPU, forced == "auto" && (place == driver.Device || place == driver.Shared || place == driver.Plain):
		if call.Plan, err = l.gpuPlan(e); err == nil {
			device, _ := l.GPU() // it made the plan
			// A program that names no stream may have been written for the CPU, which is synchronous.
			call.Backend, call.waits = device.Name(), place == driver.Plain && args.Stream == 0
		}
	default:
		call.Backend = "cpu"
		if call.Plan, err = l.cpuPlan(e); err == nil && call.OnDevice {
			call.Plan = libcuda.Mirrored(p, call.Plan)
		}
	}
	return err
}

// expectsGPU guesses where the operands will live, for the functions that see none.
func (l *Library) expectsGPU() bool {
	if l.settings.Backend != "auto" {
		return l.settings.Backend != "cpu"
	}
	libcuda, err := driver.Open()
	return err == nil && libcuda.InUse()
}

// Versions returns what cublasLtGetVersion and cublasLtGetCudartVersion report. They are those of NVIDIA's
// library when calls can reach it, so that a client gates its features as it would without blaslt, unless
// that library is newer than the interface that blaslt has.
func (l *Library) Versions() (library, cudart uint64) {
	library, cudart = l.settings.Release.Versions()
	if l.settings.Backend == "cpu" {
		return library, cudart
	}
	device, _ := l.GPU() // with none, the versions are our own
	if nvidia, ok := device.(*cuda.Backend); ok {
		const patches = 100
		if theirs, theirCudart := nvidia.Vendor.Versions(); theirs/patches <= library/patches {
			return theirs, theirCudart
		}
	}
	return library, cudart
}
