package backendtest

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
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

func encode(kind abi.DataType, values []float64) []byte {
	kind = kind.Real()
	data := make([]byte, kind.Bytes(int64(len(values))))
	for i, value := range values {
		at := int64(i) * kind.Bits()
		for k, b := range binary.LittleEndian.AppendUint64(nil, backend.Encode(kind, value)<<(at&7))[:kind.Bytes(1)] {
			data[at>>3+int64(k)] |= b
		}
	}
	return data
}

func (s suite) download(kind abi.DataType, from backend.Addr, count int) []float64 {
	kind = kind.Real()
	size := kind.Bytes(int64(count))
	data, values := make([]byte, size+8), make([]float64, count)
	s.memory.Read(from, data[:size])
	for i := range values {
		at := int64(i) * kind.Bits()
		values[i] = backend.Decode(kind, binary.LittleEndian.Uint64(data[at>>3:])>>(at&7)&(1<<kind.Bits()-1))
	}
	return values
}

func pointers(first backend.Addr, step, count int64) (data []byte) {
	for i := range count {
		data = binary.LittleEndian.AppendUint64(data, uint64(first.Plus(i*step)))
	}
	return data
}

func repeat(count int, values ...float64) []float64 { return slices.Repeat(values, count) }
