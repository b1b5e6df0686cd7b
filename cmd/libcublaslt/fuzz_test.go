package main

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"sync"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

// FuzzCalls reads its input as a program of calls to the exports. It fails when a call panics, when a dead or
// wrong-kind handle is accepted, when an attribute does not read back, when a refused product writes, and when an
// accepted one differs from the reference.
func FuzzCalls(f *testing.F) {
	f.Setenv("BLASLT_BACKEND", "cpu")
	for _, program := range randomPrograms(0, 200) {
		f.Add(program)
	}
	smallProblems() // or the first input would seem to cover all that this runs
	arena := reference.Host.Alloc(arenaBytes)
	f.Fuzz(func(t *testing.T, program []byte) { execute(t, program, arena) })
}

// TestCallsFrom64Threads is for the race detector, which cannot see into the shared library.
func TestCallsFrom64Threads(t *testing.T) {
	t.Setenv("BLASLT_BACKEND", "cpu")
	var threads sync.WaitGroup
	for thread := range byte(64) {
		threads.Go(func() {
			t.Run(strconv.Itoa(int(thread)), func(t *testing.T) {
				arena := reference.Host.Alloc(arenaBytes)
				defer reference.Host.Free(arena)
				for _, program := range randomPrograms(1+thread, 20) {
					execute(t, program, arena)
				}
			})
		})
	}
	threads.Wait()
}

func randomPrograms(seed byte, count int) (programs [][]byte) {
	random := rand.NewChaCha8([32]byte{seed})
	for i := range count {
		program := make([]byte, 4+200*i/count)
		_, _ = random.Read(program) // never fails
		programs = append(programs, program)
	}
	return programs
}

func execute(t *testing.T, program []byte, arena backend.Addr) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // as the front arranges for each of the host's threads
	m := &machine{T: t, program: program[:min(len(program), 256)], arena: arena}
	clear(m.bytes(0, arenaBytes))
	m.release = int32(abi.Latest) - int32(m.below(8)/3)
	m.want(abi.Success, cublasLtCreate_core(m.release, m.at(resultAt)))
	m.handle = m.result()
	defer m.destroyAll()
	m.describe()
	for len(m.program) > 0 {
		steps[m.below(len(steps))](m)
	}
	m.compute()
}

var steps = []func(*machine){
	(*machine).setAttribute, (*machine).setAttribute, (*machine).setAttribute, (*machine).setAttribute,
	(*machine).compute, (*machine).compute, (*machine).describe, (*machine).replace, (*machine).destroy,
	(*machine).misplace, (*machine).touchAlgo, (*machine).resizeCache,
}

// The arena holds what C callers keep on their stacks. These are offsets into it.
const (
	resultAt   = 0
	valueAt    = 64
	copyAt     = 128
	algoAt     = 256
	resultsAt  = 512
	operandsAt = 1024
	roomsAt    = 2048
	roomBytes  = 320
	arenaBytes = roomsAt + slots*roomBytes
)

// A machine runs one program.
type machine struct {
	*testing.T
	program   []byte
	arena     backend.Addr
	release   int32
	handle    uintptr
	slots     [slots]*object // the descriptors that the next product gets
	created   []*object
	transform bool
}

func (m *machine) at(offset int) uintptr { return uintptr(m.arena) + uintptr(offset) }
func (m *machine) result() uintptr       { return *backend.At[uintptr](m.arena + resultAt) }

func (m *machine) bytes(offset, count int) []byte {
	return backend.Slice[byte](backend.Addr(m.at(offset)), count)
}

func (m *machine) take(count int) []byte {
	taken := make([]byte, count)
	m.program = m.program[copy(taken, m.program):]
	return taken
}

func (m *machine) below(n int) int { return int(m.take(1)[0]) % n }

// number favours small values, which most enums and sizes are, and the edges of each integer type.
func (m *machine) number() int64 {
	edges := [...]int64{1 << 16, math.MaxInt32, 1 << 31, 1 << 32, 1 << 48, 1 << 62, math.MaxInt64, math.MinInt64}
	switch kind := m.below(16); kind {
	case 0:
		return int64(binary.LittleEndian.Uint64(m.take(8)))
	case 1, 2:
		return edges[m.below(len(edges))] + int64(m.below(3)-1)
	case 3:
		return -int64(m.below(256))
	case 4, 5, 6:
		return int64(m.below(256))
	default:
		return int64(kind - 7)
	}
}

func (m *machine) want(want abi.Status, got int32) {
	m.Helper()
	if abi.Status(got) != want {
		m.Fatalf("status %v, want %v", abi.Status(got), want)
	}
}

// succeeded allows a refusal, but no other failure.
func (m *machine) succeeded(status int32) bool {
	m.Helper()
	if s := abi.Status(status); s != abi.Success && s != abi.InvalidValue && s != abi.NotSupported && s != abi.AllocFailed {
		m.Fatalf("status %v", s)
	}
	return status == 0
}

// exchange sets an attribute to the program's next number, and wants an accepted value back from get.
func (m *machine) exchange(of accessors, handle uintptr, attribute int32) (accepted bool) {
	size := []uint64{4, 8, 2, 1, 0, 3, 16}[m.below(7)]
	if m.below(8) > 0 && m.succeeded(of.get(m.release, handle, attribute, 0, 0, m.at(resultAt))) {
		size = uint64(m.result())
	}
	binary.LittleEndian.PutUint64(m.bytes(valueAt, 8), uint64(m.number()))
	if !m.succeeded(of.set(m.release, handle, attribute, m.at(valueAt), size)) {
		return false
	}
	clear(m.bytes(copyAt, 32))
	m.want(abi.Success, of.get(m.release, handle, attribute, m.at(copyAt), size, 0))
	if want := append(bytes.Clone(m.bytes(valueAt, int(size))), make([]byte, 32-size)...); !bytes.Equal(m.bytes(copyAt, 32), want) {
		m.Fatalf("attribute %d reads back as %x, want %x", attribute, m.bytes(copyAt, 32), want)
	}
	return true
}

func (m *machine) touchAlgo() {
	switch algo := m.at(algoAt); m.below(5) {
	case 0:
		copy(m.bytes(algoAt+m.below(57), 8), m.take(8))
	case 1:
		m.exchange(accessors{cublasLtMatmulAlgoConfigSetAttribute_core, cublasLtMatmulAlgoConfigGetAttribute_core}, algo, int32(m.number()))
	case 2:
		m.succeeded(cublasLtMatmulAlgoCapGetAttribute_core(m.release, algo, int32(m.below(32)-1), m.at(copyAt), uint64(m.below(12)), m.at(resultAt)))
	default:
		compute, kind := int32(abi.Compute16F)+int32(m.below(17)), int32(m.number())
		m.succeeded(cublasLtMatmulAlgoGetIds_core(m.release, m.handle, compute, 0, kind, kind, 0, 0, int32(m.below(5)-1), m.at(resultsAt), m.at(resultAt)))
		m.succeeded(cublasLtMatmulAlgoInit_core(m.release, m.handle, compute, 0, kind, kind, 0, 0, int32(m.number()), algo))
	}
}

func (m *machine) resizeCache() {
	m.want(abi.Success, cublasLtHeuristicsCacheSetCapacity_core(m.release, uint64(m.number())))
}
