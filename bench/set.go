package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/blaslt/blaslt/backend"
)

// A heat is one shape in several types. All its rows are timed in turn with one another.
type heat struct {
	group string
	shape string // as in "TN 4096x16x4096" or "NN 32x32x32 batch=512"
	types []string
}

const (
	decoding   = "decoding"
	fusedShape = "TN 3072x1024x768"
	tinyShape  = "NN 16x16x16"
)

func benchmarkSet() []heat {
	var set []heat
	add := func(group, types string, shapes ...string) {
		for _, shape := range shapes {
			set = append(set, heat{group, shape, strings.Fields(types)})
		}
	}
	const every = "f64 f32 f16 bf16 fp8 nvfp4 int8"
	const learning = "f32 f16 bf16 fp8 nvfp4 int8"
	add("square", "f32", tinyShape)
	add("square", "f64 f32 bf16 int8", "NN 64x64x64", "NN 128x128x128", "NN 256x256x256", "NN 512x512x512")
	add("square", every, "NN 1024x1024x1024")
	add("square", "f64 f32 bf16 int8", "NN 2048x2048x2048")
	add("square", "f64 f32 bf16", "NN 4096x4096x4096")
	add("ragged", "f64 f32 bf16 int8", "NN 127x129x131", "NN 257x255x253", "NN 1001x1001x1001")
	add("ragged", "f32 bf16", "TN 50257x64x768", "TN 2730x333x1021")
	add("transposed", "f64 f32 bf16 int8", "NT 1024x1024x1024", "TN 1024x1024x1024", "TT 1024x1024x1024")
	add("transformer", learning, "TN 2304x128x768", "TN 768x512x3072")
	add("transformer", learning+" f32+gelu bf16+gelu", fusedShape)
	add("transformer", learning, "TN 4096x128x4096")
	add("transformer", "f32 bf16 fp8 int8", "TN 14336x128x4096", "TN 4096x512x4096", "TN 3072x2048x768")
	add(decoding, every, "TN 4096x1x4096")
	add(decoding, "f32 bf16 fp8 int8", "TN 4096x2x4096")
	add(decoding, learning, "TN 4096x4x4096")
	add(decoding, "f32 bf16 fp8 int8", "TN 4096x8x4096")
	add(decoding, learning, "TN 4096x16x4096", "TN 14336x1x4096")
	add(decoding, "f32 bf16 fp8 int8", "TN 14336x4x4096", "TN 14336x16x4096")
	add(decoding, "f32 bf16", "NN 4096x1x4096", "NN 4096x8x4096")
	add("tall", "f64 f32 bf16", "NN 100000x64x64", "NN 64x100000x64", "NT 2048x2048x32")
	add("deep", "f64 f32 bf16", "TN 64x64x100000", "NT 256x256x16384", "TN 100x3x100000")
	add("batched", "f64 f32 bf16", "NN 8x8x8 batch=8192", "NN 32x32x32 batch=512")
	add("batched", "f64 f32 bf16 int8", "NN 64x64x64 batch=128")
	add("batched", "f32 f16 bf16", "TN 128x128x64 batch=96", "NN 64x512x512 batch=12")
	return set
}

// typeSettings gives the element type and the settings of each type whose name is not an element type.
var typeSettings = map[string][2]string{
	"int8":      {"i8"},
	"fp8":       {"e4m3", "a.scale=scalar b.scale=scalar"},
	"nvfp4":     {"e2m1", "a.scale=vec16 b.scale=vec16"},
	"f32+gelu":  {"f32", "epilogue=gelu_bias"},
	"bf16+gelu": {"bf16", "epilogue=gelu_bias"},
}

func (h heat) problem(typeName string) backend.Problem {
	settings, special := typeSettings[typeName]
	if !special {
		settings[0] = typeName
	}
	return backend.MustParse(settings[0] + " " + h.shape + " " + settings[1])
}

// selectRows keeps the rows whose "GROUP TYPE SHAPE" matches.
func selectRows(set []heat, filter *regexp.Regexp) []heat {
	var kept []heat
	for _, h := range set {
		all := h.types
		h.types = nil
		for _, typeName := range all {
			if filter.MatchString(h.group + " " + typeName + " " + h.shape) {
				h.types = append(h.types, typeName)
			}
		}
		if len(h.types) > 0 {
			kept = append(kept, h)
		}
	}
	return kept
}

var customRow = regexp.MustCompile(`^((?:f64|f32|f16|bf16|fp8|nvfp4|int8|f32\+gelu|bf16\+gelu) )([NT]{2} [1-9]\d*x[1-9]\d*x[1-9]\d*(?: batch=[1-9]\d*)?)$`)

// parseRow reads a row that is not in the set, as in "bf16 TN 512x8x512".
func parseRow(text string) (heat, error) {
	parts := customRow.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return heat{}, fmt.Errorf(`%q is not a row such as "bf16 TN 512x8x512" or "int8 NN 8x8x8 batch=100"`, text)
	}
	_, err := backend.Parse("f64 " + parts[2])
	return heat{"custom", parts[2], strings.Fields(parts[1])}, err
}
