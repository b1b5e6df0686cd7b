package cudart

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/cudart/tables"
)

// A client calls a runtime as a C program would.
type client struct {
	*testing.T
	runtime *Runtime
	anchor  addr
	log     bytes.Buffer
	host    addr // a page that is not the runtime's; results go here
}

func newClient(t *testing.T) *client {
	t.Helper()
	c := &client{T: t}
	c.reopen()
	var err error
	if c.host, err = backend.Map(4096); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *client) reopen() {
	var err error
	if c.runtime, err = Open(&c.anchor, &c.log); err != nil {
		c.Fatal(err)
	}
}

func (c *client) expect(want Error, name string, args ...addr) {
	c.Helper()
	words := make([]uintptr, MaxArity)
	for i, arg := range args {
		words[i] = uintptr(arg)
	}
	if got := c.runtime.Call(13, name, words); got != want {
		c.Fatalf("%s%#x = %d, want %d\n%s", name, args, got, want, &c.log)
	}
}

// make calls a function whose first argument receives a pointer or a handle.
func (c *client) make(name string, args ...addr) addr {
	c.Helper()
	c.expect(Success, name, append([]addr{c.host}, args...)...)
	return *backend.At[addr](c.host)
}

const toDevice, toHost, onDevice, anyWay = addr(hostToDevice), addr(deviceToHost), addr(deviceToDevice), addr(inferred)

func TestEveryFunctionIsExported(t *testing.T) {
	exports := tables.Read("exports")
	for name, f := range functions {
		if !slices.ContainsFunc(exports, func(row tables.Row) bool { return row[0] == name }) || f.arity > MaxArity {
			t.Errorf("the front cannot reach %s", name)
		}
	}
}

func TestCopiesAndFillsKeepToTheirRows(t *testing.T) {
	c := newClient(t)
	device := c.make("cudaMallocPitch", c.host+8, 3, 2)
	pitch := *backend.At[addr](c.host + 8)
	c.expect(Success, "cudaMemsetAsync_ptsz", device, '.', 2*pitch, 0)
	c.expect(Success, "cudaMemset2D", device+3, pitch, 0x100|'-', 1, 2)
	copy(bytesAt(c.host, 6), "abcdef")
	c.expect(Success, "cudaMemcpy2D", device, pitch, c.host, 3, 3, 2, toDevice)
	c.expect(Success, "cudaMemcpy2DAsync", c.host, 5, device, pitch, 5, 2, toHost, 2)
	if got := string(bytesAt(c.host, 10)); got != "abc-.def-." || pitch != 512 {
		t.Errorf("got %q with a pitch of %d", got, pitch)
	}
}

func TestBadCopiesChangeNothing(t *testing.T) {
	c := newClient(t)
	device, freed := c.make("cudaMalloc", 100), c.make("cudaMalloc", 100)
	c.expect(Success, "cudaFree", freed)
	c.expect(InvalidValue, "cudaMemcpy", device, c.host, 101, toDevice)
	c.expect(InvalidValue, "cudaMemcpy", device+100, c.host, 1, anyWay)
	c.expect(InvalidValue, "cudaMemcpy", c.host, device+1, 100, toHost)
	c.expect(InvalidValue, "cudaMemcpy", device, freed, 8, onDevice)
	c.expect(InvalidValue, "cudaMemcpy", device, 8, 8, toDevice)
	c.expect(InvalidValue, "cudaMemcpy", device, c.host, math.MaxUint64, toDevice)
	c.expect(InvalidValue, "cudaMemset", device, 1, 101)
	c.expect(InvalidValue, "cudaMemset", c.host, 1, 1)
	c.expect(InvalidValue, "cudaMemset2D", device, 1<<63, 1, 1, 3)
	c.expect(InvalidPitch, "cudaMemcpy2D", device, 4, c.host, 8, 8, 2, toDevice)
	c.expect(InvalidMemcpyDirection, "cudaMemcpy", device, c.host, 8, 5)
	c.expect(InvalidHandle, "cudaMemcpyAsync", device, c.host, 8, toDevice, 77)
	c.expect(Success, "cudaMemcpy", 0, 0, 0, toDevice)
	if !bytes.Equal(bytesAt(device, 128), make([]byte, 128)) {
		t.Error("a refused call wrote")
	}
}

func TestEachBlockIsFreedOnceAndByItsOwnFunction(t *testing.T) {
	c := newClient(t)
	device, pinned := c.make("cudaMallocAsync", 64, 0), c.make("cudaMallocHost", 64)
	c.expect(InvalidValue, "cudaFree", device+8)
	c.expect(InvalidValue, "cudaFree", pinned)
	c.expect(InvalidValue, "cudaFreeHost", device)
	for name, block := range map[string]addr{"cudaFree": device, "cudaFreeHost": pinned} {
		c.expect(Success, name, block)
		c.expect(InvalidValue, name, block)
		c.expect(Success, name, 0)
	}
	c.expect(OutOfMemory, "cudaMalloc", c.host, 1<<60)
	c.expect(OutOfMemory, "cudaMallocPitch", c.host, c.host+8, 1<<40, 1<<40)
	c.expect(InvalidValue, "cudaMalloc", 0, 8)
	if free := c.make("cudaMemGetInfo", c.host+8); uint64(free) != totalMemory() {
		t.Errorf("%d of %d bytes are free", free, totalMemory())
	}
}

func TestMemoryInfoTakesNULLForEitherResult(t *testing.T) {
	c := newClient(t)
	c.make("cudaMalloc", 100)
	c.expect(Success, "cudaMemGetInfo", 0, c.host+8)
	if free, total := c.make("cudaMemGetInfo", 0), *backend.At[addr](c.host + 8); total-free != 100 {
		t.Errorf("%d of %d bytes are free", free, total)
	}
}

func TestFreeingSmallBlocksDoesNotUseUpTheProcessesMappings(t *testing.T) {
	c := newClient(t)
	blocks := make([]addr, 4000)
	for i := range blocks {
		blocks[i] = c.make("cudaMalloc", 64)
		c.expect(Success, "cudaMemset", blocks[i], 1, 64)
	}
	for i := 0; i < len(blocks); i += 2 {
		c.expect(Success, "cudaFree", blocks[i])
	}
	if maps, err := os.ReadFile("/proc/self/maps"); err != nil || bytes.Count(maps, []byte("\n")) > len(blocks)/4 {
		t.Errorf("%d mappings, %v", bytes.Count(maps, []byte("\n")), err)
	}
	if again := c.make("cudaMalloc", 60); !slices.Contains(blocks, again) || !bytes.Equal(bytesAt(again, 60), make([]byte, 60)) {
		t.Errorf("the block at %#x is new, or holds old bytes", again)
	}
}

func TestEveryFunctionIsDeclared(t *testing.T) {
	header, err := os.ReadFile("include/cuda_runtime_api.h")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range tables.Read("exports") {
		if _, served := functions[row[0]]; served && strings.Contains(row[1], "13") && !bytes.Contains(header, []byte(" "+row[0]+"(")) {
			t.Errorf("the header lacks %s", row[0])
		}
	}
}

func TestPointerAttributes(t *testing.T) {
	c := newClient(t)
	c.expect(Success, "cudaHostRegister", c.host+1024, 64, 0)
	c.expect(AlreadyRegistered, "cudaHostRegister", c.host+1000, 25, 0)
	c.expect(NotRegistered, "cudaHostUnregister", c.host)
	for pointer, want := range map[addr]int32{
		c.host + 1088: 0, c.host + 1087: 1, c.make("cudaHostAlloc", 8, 2): 1,
		c.make("cudaMalloc", 8) + 7: 2, c.make("cudaMallocManaged", 8, 1): 3,
	} {
		if got := int32(c.make("cudaPointerGetAttributes", pointer)); got != want {
			t.Errorf("%#x has memory type %d, want %d", pointer, got, want)
		}
	}
}

func TestEventsMeasureRealTime(t *testing.T) {
	c := newClient(t)
	on, start, end := c.make("cudaStreamCreate"), c.make("cudaEventCreate"), c.make("cudaEventCreate")
	before := time.Now()
	c.expect(Success, "cudaEventRecord", start, on)
	c.expect(InvalidHandle, "cudaEventElapsedTime", c.host, start, end)
	time.Sleep(5 * time.Millisecond)
	c.expect(Success, "cudaEventRecord", end, on)
	c.expect(Success, "cudaEventElapsedTime", c.host, start, end)
	if got := float64(*backend.At[float32](c.host)); got < 5 || got > time.Since(before).Seconds()*1000 {
		t.Errorf("a sleep of 5 ms took %g ms", got)
	}
}

func TestStaleHandlesNameNothing(t *testing.T) {
	c := newClient(t)
	old := c.make("cudaStreamCreate")
	c.expect(Success, "cudaStreamDestroy", old)
	fresh := c.make("cudaStreamCreate")
	c.expect(InvalidHandle, "cudaStreamSynchronize", old)
	c.expect(InvalidHandle, "cudaEventQuery", fresh)
	c.expect(InvalidHandle, "cudaStreamDestroy", 0)
	c.expect(Success, "cudaDeviceReset")
	c.expect(InvalidHandle, "cudaStreamQuery", fresh)
}

func TestAChildInheritsTheLedger(t *testing.T) {
	c := newClient(t)
	freed, device, on := c.make("cudaMalloc", 8), c.make("cudaMalloc", 8), c.make("cudaStreamCreate")
	c.expect(Success, "cudaFree", freed)
	c.reopen()
	c.expect(InvalidValue, "cudaFree", freed)
	c.expect(InvalidValue, "cudaMemsetAsync", device, 0, 9, on)
	c.expect(Success, "cudaFreeAsync", device, on)
}

func TestALaunchFailsAndSaysWhyOnce(t *testing.T) {
	c := newClient(t)
	c.expect(NotSupported, "cudaLaunchKernel")
	c.expect(NotSupported, "cudaLaunchKernel")
	c.expect(NotSupported, "cudaGraphCreate")
	if strings.Count(c.log.String(), "the kernel did not run") != 1 {
		t.Errorf("the log is %q", &c.log)
	}
}
