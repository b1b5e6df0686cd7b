package backendtest

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

func allocate(t *testing.T, memory Memory, bytes int64) backend.Addr {
	address := memory.Alloc(backend.RoundUp(bytes+1, 256))
	t.Cleanup(func() { memory.Free(address) })
	return address
}

func upload(t *testing.T, memory Memory, data []byte) backend.Addr {
	address := allocate(t, memory, int64(len(data)))
	memory.Write(address, data)
	return address
}

func (s suite) download(kind abi.DataType, from backend.Addr, count int) []float64 {
	data := make([]byte, kind.Real().Bytes(int64(count)))
	s.memory.Read(from, data)
	return reference.DecodeAll(kind, data)[:count]
}

func pointers(first backend.Addr, step, count int64) (data []byte) {
	for i := range count {
		data = binary.LittleEndian.AppendUint64(data, uint64(first.Plus(i*step)))
	}
	return data
}

func repeat(count int, values ...float64) []float64 { return slices.Repeat(values, count) }
