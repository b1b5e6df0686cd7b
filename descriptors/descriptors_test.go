package descriptors

import (
	"encoding/hex"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

func create[T any](t *testing.T, kind *Kind[T], value T) backend.Addr {
	handle, err := kind.Create(&value)
	if err != nil {
		t.Fatal(err)
	}
	return handle
}

func layout(t *testing.T, dataType abi.DataType, rows, cols int64) backend.Addr {
	l := Layouts.Default
	l.Type, l.Rows, l.Cols, l.LD, l.Stride = dataType, rows, cols, rows, 12345
	return create(t, Layouts, l)
}

func viewError[T any](kind *Kind[T], handle backend.Addr) error {
	_, err := kind.view(handle, new(T))
	return err
}

func TestAReusedSlotDoesNotReviveItsOldHandle(t *testing.T) {
	stale := layout(t, abi.F32, 1, 1)
	if err := Layouts.Destroy(stale); err != nil {
		t.Fatal(err)
	}
	fresh := layout(t, abi.F32, 2, 2)
	if fresh&indexMask != stale&indexMask {
		t.Fatal("the slot was not reused")
	}
	for name, err := range map[string]error{
		"view": viewError(Layouts, stale), "destroy": Layouts.Destroy(stale),
		"view as another kind": viewError(Matmuls, fresh), "destroy as another kind": Matmuls.Destroy(fresh),
	} {
		if abi.StatusOf(err) != abi.InvalidValue {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestThreadsNeverShareASlot(t *testing.T) {
	before := layout(t, abi.F32, 0, 0) & indexMask
	var threads sync.WaitGroup
	for id := range int64(16) {
		threads.Go(func() {
			for range 5000 {
				handle := layout(t, abi.F32, id, id)
				if got, err := Layouts.view(handle, nil); err != nil || got.Rows != id || Layouts.Destroy(handle) != nil {
					t.Errorf("thread %d reads %+v, %v", id, got, err)
					return
				}
			}
		})
	}
	threads.Wait()
	if issued := currentTable().issued.Load(); issued > uint64(before)+64 {
		t.Errorf("the table grew from %d slots to %d", before, issued)
	}
}

func fitsIn[T any](t *testing.T, kind *Kind[T], release abi.Release, bytes uintptr) {
	for _, a := range kind.byNumber[release-oldestRelease] {
		if a != nil && a.offset+a.size > bytes {
			t.Errorf("%s ends past the %d bytes of release %d", a.name, bytes, release)
		}
	}
	if unsafe.Sizeof(kind.Default) > unsafe.Sizeof(slot{}.body) {
		t.Errorf("a %s outgrows a slot", kind.name)
	}
}

func TestEachReleasesAttributesFitItsCallersBytes(t *testing.T) {
	for release, sizes := range map[abi.Release][3]uintptr{11: {64, 184, 80}, 12: {64, 256, 64}, 13: {112, 256, 96}} {
		fitsIn(t, Layouts, release, sizes[0])
		fitsIn(t, Matmuls, release, sizes[1])
		fitsIn(t, Preferences, release, sizes[2])
		fitsIn(t, Transforms, release, 64)
		fitsIn(t, Emulations, release, 64)
	}
}

func TestUnusedAttributesLeaveNoTraceInTheProblem(t *testing.T) {
	desc := Matmuls.Default
	desc.Compute, desc.OpA = abi.Compute32F, abi.OpT
	desc.Bias, desc.BiasStride, desc.BiasType, desc.Aux, desc.AuxLD, desc.ScaleAux, desc.AmaxAux = 8, 9, abi.F16, 16, 3, 24, 32
	var call Call
	err := call.ReadMatmul(create(t, Matmuls, desc), layout(t, abi.BF16, 7, 5), layout(t, abi.BF16, 7, 3), 0, layout(t, abi.BF16, 5, 3))
	if want := backend.MustParse("bf16 TN 5x3x7"); err != nil || call.Problem != want || call.Args != (backend.Args{}) {
		t.Errorf("got %+v, %v", call, err)
	}
}

func TestASecondReadingSeesEveryChange(t *testing.T) {
	desc := Matmuls.Default
	desc.Compute, desc.Epilogue, desc.Bias = abi.Compute32F, abi.EpilogueBias, 64
	matmul, a, b, d := create(t, Matmuls, desc), layout(t, abi.F32, 5, 7), layout(t, abi.F32, 7, 3), layout(t, abi.F32, 5, 3)
	emulation, owned := create(t, Emulations, Emulations.Default), new([2]Layout)
	var pinner runtime.Pinner // its address becomes an integer
	defer pinner.Unpin()
	pinner.Pin(owned)
	set := func(setter func(abi.Release, backend.Addr, int32, backend.Addr, uint64) error, handle backend.Addr, attribute int32, value int64, size uint64) error {
		owned[1].Rows = value
		return setter(abi.Latest, handle, attribute, backend.Addr(unsafe.Pointer(&owned[1].Rows)), size)
	}
	const layoutLD, biasPointer, emulationDescriptor, strategy = 4, 8, 38, 0
	var reused Call
	for i, change := range []func() error{
		func() error { return nil },
		func() error { reused.Args.Stream = 9; return nil },
		func() error { return set(Layouts.SetAttribute, a, layoutLD, 9, 8) },
		func() error { return set(Matmuls.SetAttribute, matmul, biasPointer, 128, 8) },
		func() error { return reused.ReadTransform(create(t, Transforms, Transforms.Default), d, d, d) },
		func() error { return Layouts.Destroy(b) },
		func() error { b = layout(t, abi.F16, 7, 3); return nil },
		func() error { return set(Matmuls.SetAttribute, matmul, emulationDescriptor, int64(emulation), 8) },
		func() error { return set(Emulations.SetAttribute, emulation, strategy, 2, 4) },
		func() error { return set(Matmuls.SetAttribute, matmul, emulationDescriptor, 0, 8) },
		func() error { owned[0], a = Layouts.Default, backend.Addr(unsafe.Pointer(owned)); return nil },
		func() error { owned[0].LD = 11; return nil },
	} {
		if err := change(); err != nil {
			t.Fatal(i, err)
		}
		var fresh Call
		want := fresh.ReadMatmul(matmul, a, b, 0, d)
		for range 2 {
			got := reused.ReadMatmul(matmul, a, b, 0, d)
			if abi.StatusOf(got) != abi.StatusOf(want) || want == nil && (reused.Problem != fresh.Problem || reused.Args != fresh.Args) {
				t.Errorf("after change %d: got %v and %v, want %v and %v", i, &reused.Problem, got, &fresh.Problem, want)
			}
		}
	}
}

// Programs store algos, so these bytes must read the same in every later release.
func TestVersion1OfTheAlgoBytes(t *testing.T) {
	const stored = "626c61736c740100" + "0a000000" + "05000000" + "00010000" + "02000000" + "01000000" + "03000000" + "0e000000" + "0400" + "0600"
	var algo abi.Algo
	if _, err := hex.Decode(bytesOf(&algo), []byte(stored)); err != nil {
		t.Fatal(err)
	}
	want := NewAlgo(10)
	want.Tile, want.SplitK, want.Reduction, want.Swizzle, want.CustomOption, want.Stages, want.InnerShape, want.ClusterShape = 5, 256, 2, 1, 3, 14, 4, 6
	if got, ours := ReadAlgo(&algo); !ours || got != want || want.Bytes() != algo {
		t.Errorf("got %+v", got)
	}
}
