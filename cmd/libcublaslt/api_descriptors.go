package main

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/descriptors"
)

// family gives a kind of descriptor the signatures of the C functions that all kinds share.
type family[T any] struct{ *descriptors.Kind[T] }

var (
	layouts     = family[descriptors.Layout]{descriptors.Layouts}
	matmuls     = family[descriptors.Matmul]{descriptors.Matmuls}
	preferences = family[descriptors.Preference]{descriptors.Preferences}
	transforms  = family[descriptors.Transform]{descriptors.Transforms}
	emulations  = family[descriptors.Emulation]{descriptors.Emulations}
	contexts    = family[descriptors.Context]{descriptors.Contexts}
)

func (f family[T]) create(result backend.Addr, value *T) error {
	// Writing first means that an unwritable result leaks no slot.
	if err := deliver(result, "the result pointer", backend.Addr(0)); err != nil {
		return err
	}
	handle, err := f.Create(value)
	*backend.At[backend.Addr](result) = handle
	return err
}

func (f family[T]) destroy(_ abi.Release, handle backend.Addr) error { return f.Destroy(handle) }

func (f family[T]) set(release abi.Release, handle backend.Addr, attribute int32, value backend.Addr, size uint64) error {
	return f.SetAttribute(release, handle, attribute, value, size)
}

func (f family[T]) get(release abi.Release, handle backend.Addr, attribute int32, value backend.Addr, size uint64, written backend.Addr) error {
	return f.GetAttribute(release, handle, attribute, value, size, written)
}

func newLayout(dataType abi.DataType, rows, cols uint64, ld int64) *descriptors.Layout {
	layout := layouts.Default
	layout.Type, layout.Rows, layout.Cols, layout.LD = dataType, int64(rows), int64(cols), ld
	return &layout
}

func createLayout(_ abi.Release, result backend.Addr, dataType abi.DataType, rows, cols uint64, ld int64) error {
	return layouts.create(result, newLayout(dataType, rows, cols, ld))
}

func initLayout(_ abi.Release, layout backend.Addr, size uint64, dataType abi.DataType, rows, cols uint64, ld int64) error {
	return layouts.Init(layout, size, newLayout(dataType, rows, cols, ld))
}

func newGroupedLayout(dataType abi.DataType, groups int32, rows, cols, ld backend.Addr) *descriptors.Layout {
	layout := layouts.Default
	layout.Type, layout.BatchCount, layout.BatchMode = dataType, groups, abi.BatchGrouped
	layout.RowsArray, layout.ColsArray, layout.LDArray = rows, cols, ld
	return &layout
}

func createGroupedLayout(_ abi.Release, result backend.Addr, dataType abi.DataType, groups int32, rows, cols, ld backend.Addr) error {
	return layouts.create(result, newGroupedLayout(dataType, groups, rows, cols, ld))
}

func initGroupedLayout(_ abi.Release, layout backend.Addr, size uint64, dataType abi.DataType, groups int32, rows, cols, ld backend.Addr) error {
	if size < descriptors.GroupedLayoutBytes {
		return abi.AllocFailed.Errorf("a grouped layout needs %d bytes, not %d", descriptors.GroupedLayoutBytes, size)
	}
	return layouts.Init(layout, size, newGroupedLayout(dataType, groups, rows, cols, ld))
}

func newMatmul(compute abi.ComputeType, scaleType abi.DataType) *descriptors.Matmul {
	desc := matmuls.Default
	desc.Compute, desc.ScaleType = compute, scaleType
	return &desc
}

func createMatmul(_ abi.Release, result backend.Addr, compute abi.ComputeType, scaleType abi.DataType) error {
	return matmuls.create(result, newMatmul(compute, scaleType))
}

func initMatmul(_ abi.Release, desc backend.Addr, size uint64, compute abi.ComputeType, scaleType abi.DataType) error {
	return matmuls.Init(desc, size, newMatmul(compute, scaleType))
}

func newTransform(scaleType abi.DataType) *descriptors.Transform {
	desc := transforms.Default
	desc.ScaleType = scaleType
	return &desc
}

func createTransform(_ abi.Release, result backend.Addr, scaleType abi.DataType) error {
	return transforms.create(result, newTransform(scaleType))
}

func initTransform(_ abi.Release, desc backend.Addr, size uint64, scaleType abi.DataType) error {
	return transforms.Init(desc, size, newTransform(scaleType))
}

func createEmulation(_ abi.Release, result backend.Addr) error {
	return emulations.create(result, &emulations.Default)
}

func initEmulation(_ abi.Release, desc backend.Addr, size uint64) error {
	return emulations.Init(desc, size, &emulations.Default)
}

func createPreference(_ abi.Release, result backend.Addr) error {
	return preferences.create(result, &preferences.Default)
}

func initPreference(_ abi.Release, preference backend.Addr, size uint64) error {
	return preferences.Init(preference, size, &preferences.Default)
}
