package reference

import (
	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
)

// EncodeAll rounds values into an array of a type. Each part of a complex element takes one value.
func EncodeAll(t abi.DataType, values []float64) []byte {
	t = t.Real()
	data := make(image, t.Bytes(int64(len(values))))
	for i, value := range values {
		data.put(int64(i)*t.Bits(), t.Bits(), backend.Encode(t, value))
	}
	return data
}

// DecodeAll is the reverse of EncodeAll.
func DecodeAll(t abi.DataType, data []byte) []float64 {
	t = t.Real()
	values := make([]float64, 8*int64(len(data))/t.Bits())
	for i := range values {
		values[i] = backend.Decode(t, image(data).get(int64(i)*t.Bits(), t.Bits()))
	}
	return values
}
