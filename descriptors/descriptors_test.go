package descriptors

import (
	"encoding/hex"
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
		"load": Layouts.Load(stale, new(Layout)), "destroy": Layouts.Destroy(stale),
		"load as another kind": Matmuls.Load(fresh, new(Matmul)), "destroy as another kind": Matmuls.Destroy(fresh),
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
				handle, got := layout(t, abi.F32, id, id), Layout{}
				if Layouts.Load(handle, &got) != nil || got.Rows != id || Layouts.Destroy(handle) != nil {
					t.Errorf("thread %d reads %d rows", id, got.Rows)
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
