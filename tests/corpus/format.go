package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"

	"github.com/blaslt/blaslt/abi"
	"github.com/blaslt/blaslt/backend"
	"github.com/blaslt/blaslt/backend/reference"
)

// A testCase is one line of the corpus.
type testCase struct {
	Name, Op  string
	Desc      *descriptor
	Layouts   map[string]*descriptor
	Buffers   map[string]buffer
	Args      map[string]argument
	Heuristic bool

	Kind      string
	Attribute int

	Expect struct {
		Status  []abi.Status
		Outputs map[string][]byte
		Atol    float64
		observation
	}
}

// An observation is how one attribute behaves: its size, its default and the status of each use and misuse.
type observation struct {
	Size       int
	Default    string
	SizeQuery  abi.Status `json:"size_query"`
	Get        abi.Status `json:"get"`
	GetShort   abi.Status `json:"get_short"`
	GetLong    abi.Status `json:"get_long"`
	GetNull    abi.Status `json:"get_null"`
	SetDefault abi.Status `json:"set_default"`
	SetShort   abi.Status `json:"set_short"`
	SetLong    abi.Status `json:"set_long"`
	SetNull    abi.Status `json:"set_null"`
}

type descriptor struct {
	Create []int64
	Set    []setting
}

// A setting is [attribute, type, value], where a value of type ptr names a buffer.
type setting struct {
	attribute, size int
	value           int64
	buffer          string
}

func (s *setting) UnmarshalJSON(data []byte) error {
	var kind string
	var value json.RawMessage
	if err := json.Unmarshal(data, &[]any{&s.attribute, &kind, &value}); err != nil {
		return err
	}
	s.size = map[string]int{"i8": 1, "i32": 4, "i64": 8, "ptr": 8}[kind]
	if kind == "ptr" {
		return json.Unmarshal(value, &s.buffer)
	}
	return json.Unmarshal(value, &s.value)
}

// An argument is a buffer's name, a value in host memory, or NULL.
type argument struct {
	buffer string
	host   hexBytes
}

func (a *argument) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Host *hexBytes }{&a.host})
	}
	return json.Unmarshal(data, &a.buffer)
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type buffer struct {
	Type         abi.DataType
	Fill         string
	Hex          hexBytes
	Bytes, Count int64
	Seed         uint64
	Into         string
	Offsets      []int64
}

// contents is what the buffer holds before the call. An array of pointers needs its target's address.
func (b *buffer) contents(into backend.Addr) (data []byte) {
	switch b.Fill {
	case "hex":
		return b.Hex
	case "ones":
		return bytes.Repeat([]byte{0xff}, int(b.Bytes))
	case "pointers":
		for _, offset := range b.Offsets {
			data = binary.LittleEndian.AppendUint64(data, uint64(into.Plus(offset)))
		}
		return data
	}
	values, state := make([]float64, b.Count), b.Seed
	for i := range values {
		state = state*6364136223846793005 + 1442695040888963407
		switch draw := int(state >> 33); b.Fill {
		case "halves":
			values[i] = float64(draw%9-4) / 2
		case "powers":
			values[i] = math.Ldexp(1, draw%4-2)
		default:
			values[i] = float64(draw%256 - 128)
		}
	}
	return reference.EncodeAll(b.Type, values)
}

var ulps = map[abi.DataType]float64{abi.F32: 0x1p-22, abi.F64: 0x1p-51, abi.F16: 0x1p-10, abi.BF16: 0x1p-7, abi.E4M3: 0x1p-3, abi.E5M2: 0x1p-2}

// difference describes the first element that is further than one ulp plus atol from its expected value.
func difference(kind abi.DataType, got, want []byte, atol float64) error {
	if bytes.Equal(got, want) {
		return nil
	}
	values := reference.DecodeAll(kind, got)
	for i, w := range reference.DecodeAll(kind, want) {
		g := values[i]
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= ulps[kind.Real()]*math.Abs(w)+atol
		if !near && g != w && !(math.IsNaN(g) && math.IsNaN(w)) {
			return fmt.Errorf("[%d] is %v, want %v", i, g, w)
		}
	}
	return nil
}
