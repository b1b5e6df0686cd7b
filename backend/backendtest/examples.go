package backendtest

import (
	"math"
	"slices"
)

var nan, inf = math.NaN(), math.Inf(1)

// The tanh form of GELU, and its slope.
const (
	geluOf1, geluOfMinus1, geluOf2    = 0.8411919906082768, -0.15880800939172324, 1.954597694087775
	slopeAt1, slopeAtMinus1, slopeAt2 = 1.08296408, -0.08296408, 1.08609926
)

// sparse is count copies of a background, with values at some positions.
func sparse(count int, background float64, values map[int]float64) []float64 {
	all := repeat(count, background)
	for i, value := range values {
		all[i] = value
	}
	return all
}

// examples cover what the conformance corpus leaves out, and the edges that random values never hit.
var examples = slices.Concat(roundingExamples, specialValueExamples, epilogueExamples, scaleExamples, batchExamples)

var roundingExamples = []example{
	{name: "bf16 ties go to even", problem: "bf16 TN 2x1x2",
		given: arrays{"a": {256, 1, 256, 3}, "b": {1, 1}}, want: arrays{"d": {256, 260}}},
	{name: "the bias is added before the one rounding", problem: "bf16 TN 1x1x2 epilogue=bias",
		given: arrays{"a": {256, 1}, "b": {1, 1}, "bias": {0.5}}, want: arrays{"d": {258}}},
	{name: "f16 overflows to infinity", problem: "f16 TN 3x1x2",
		given: arrays{"a": {65504, 15, 65504, 16, -65504, -16}, "b": {1, 1}}, want: arrays{"d": {65504, inf, -inf}}},
	{name: "f16 keeps subnormals", problem: "f16 NN 2x1x1",
		given: arrays{"a": {0x3p-24, 0x5p-24}, "b": {0.5}}, want: arrays{"d": {0x2p-24, 0x2p-24}}},
	{name: "e4m3 rounds and saturates", problem: "f32 NN 5x1x1 d=e4m3",
		given: arrays{"a": {17, 19, 1000, -inf, 0x3p-10}, "b": {1}}, want: arrays{"d": {16, 20, 448, -448, 0x1p-8}}},
	{name: "e5m2 saturates", problem: "f32 NN 3x1x1 d=e5m2",
		given: arrays{"a": {1e6, 9, 11}, "b": {1}}, want: arrays{"d": {57344, 8, 12}}},
	{name: "FP4 rounds and saturates", problem: "f32 NN 8x1x1 d=e2m1",
		given: arrays{"a": {0.25, 0.75, 1.25, 2.5, 3.5, 5, -100, nan}, "b": {1}}, want: arrays{"d": {0, 1, 1, 2, 4, 4, -6, 6}}},
	{name: "int8 rounds and saturates", problem: "i8 NN 4x1x1 d=i8",
		given: arrays{"alpha": {1.5}, "a": {1, 3, 100, -100}, "b": {1}}, want: arrays{"d": {2, 4, 127, -128}}},
	{name: "an int32 sum is exact beyond 24 bits", problem: "i8 TN 1x1x2001",
		given: arrays{"a": repeat(2001, 127), "b": repeat(2001, 127)}, want: arrays{"d": {32274129}}},
	{name: "an int32 sum wraps", problem: "i8 TN 1x1x131073",
		given: arrays{"a": repeat(131073, -128), "b": repeat(131073, -128)}, want: arrays{"d": {-2147467264}}},
	{name: "an int8 transform saturates", problem: "transform i8 NN 4x1",
		given: arrays{"beta": {1}, "a": {100, -100, 64, 1}, "c": {100, -100, 63, 2}}, want: arrays{"d": {127, -128, 127, 3}}},
	{name: "an int32 transform keeps every bit", problem: "transform i32 TN 1x2",
		given: arrays{"a": {2147483647, -16777217}}, want: arrays{"d": {2147483647, -16777217}}},
	{name: "an f64 transform rounds once", problem: "transform f64 NN 1x1 d=bf16",
		given: arrays{"a": {257 + 0x1p-30}}, want: arrays{"d": {258}}},
}

var specialValueExamples = []example{
	{name: "0 times NaN is NaN", problem: "f32 NN 2x2x1",
		given: arrays{"a": {0, nan}, "b": {inf, 0}}, want: arrays{"d": {nan, nan, 0, nan}}},
	{name: "0 times NaN is NaN when transposed", problem: "f64 TT 2x2x1",
		given: arrays{"a": {0, nan}, "b": {inf, 0}}, want: arrays{"d": {nan, nan, 0, nan}}},
	{name: "an alpha of 0 shields NaNs", problem: "f32 NN 1x1x1",
		given: arrays{"alpha": {0}, "beta": {2}, "a": {nan}, "b": {inf}, "c": {3}}, want: arrays{"d": {6}}},
	{name: "vectors shield row by row", problem: "f32 NN 2x1x1 pointers=vectors",
		given: arrays{"alpha": {0, 2}, "beta": {3, 0}, "a": {nan, 5}, "b": {1}, "c": {4, nan}}, want: arrays{"d": {12, 10}}},
	{name: "a NaN becomes 0 in an integer", problem: "transform f32 NN 3x1 d=i8",
		given: arrays{"a": {nan, inf, -inf}}, want: arrays{"d": {0, 127, -128}}},
	{name: "ReLU passes a NaN, and so does amax", problem: "f32 NN 3x1x1 epilogue=relu d.amax=1",
		given: arrays{"a": {-1, nan, 2}, "b": {1}}, want: arrays{"d": {0, nan, 2}, "d.amax": {nan}}},
	{name: "GELU of huge values", problem: "f32 NN 4x1x1 epilogue=gelu",
		given: arrays{"a": {0x1p100, -0x1p100, inf, nan}, "b": {1}}, want: arrays{"d": {0x1p100, 0, inf, nan}}},
	{name: "DReLU drops a NaN", problem: "f32 NN 2x1x1 epilogue=drelu",
		given: arrays{"a": {nan, 3}, "b": {1}, "aux": sparse(128, 0, map[int]float64{1: 1})}, want: arrays{"d": {0, 3}}},
	{name: "k of 0", problem: "f32 NN 2x1x0 epilogue=bias",
		given: arrays{"beta": {2}, "c": {1, 2}, "bias": {10, 20}}, want: arrays{"d": {12, 24}}},
	{name: "an empty D", problem: "f32 NN 2x0x1 epilogue=drelu_bgrad d.amax=1",
		given: arrays{"a": {1, 2}}, want: arrays{"bias": {0, 0}, "d.amax": {0}}},
}

var epilogueExamples = []example{
	{name: "GELU into int8 rounds once", problem: "i8 NN 3x1x1 d=i8 epilogue=gelu_aux_bias d.scale=scalar",
		given: arrays{"alpha": {0.5}, "a": {1, -3, 3}, "b": {1}, "bias": {0.5, 0.5, 0.5}, "d.scale": {50}},
		want:  arrays{"d": {42, -8, 98}, "aux": {1, -1, 2}}},
	{name: "a gradient into int8 sums before it rounds", problem: "i8 NN 1x3x1 d=i8 epilogue=drelu_bgrad",
		given: arrays{"alpha": {0.25}, "a": {1}, "b": {1, 5, 100}, "aux": sparse(384, 1, map[int]float64{256: 0})},
		want:  arrays{"d": {0, 1, 0}, "bias": {1.5}}},
	{name: "FP8 aux with its scale and amax", within: 1e-5,
		problem: "e4m3 TN 3x1x1 d=f32 epilogue=gelu_aux aux=e4m3 aux.scale=scalar aux.amax=1 d.amax=1",
		given:   arrays{"a": {1, -1, 2}, "b": {1}, "aux.scale": {300}},
		want:    arrays{"d": {geluOf1, geluOfMinus1, geluOf2}, "aux": {288, -288, 448}, "aux.amax": {2}, "d.amax": {geluOf2}}},
	{name: "FP8 DGELU reads a scaled aux", within: 1e-4,
		problem: "e5m2 TN 1x3x1 d=f32 epilogue=dgelu_bgrad bias=f32 aux=e4m3 aux.scale=scalar",
		given:   arrays{"a": {2}, "b": {1, 1, 1}, "aux": {4, -4, 8}, "aux.scale": {0.25}},
		want:    arrays{"d": {2 * slopeAt1, 2 * slopeAtMinus1, 2 * slopeAt2}, "bias": {2 + 2*slopeAt2}}},
	{name: "BGRADA has the scale but not alpha", problem: "e4m3 NN 2x1x2 epilogue=bgrada a.scale=scalar",
		given: arrays{"alpha": {3}, "a": {1, 2, 3, 4}, "b": {1, 0}, "a.scale": {0.5}}, want: arrays{"d": {1.5, 3}, "bias": {2, 3}}},
	{name: "a mask keeps the bits past row m", problem: "f32 NN 3x1x1 epilogue=relu_aux",
		given: arrays{"a": {-1, 0, 1}, "b": {1}}, want: arrays{"d": {0, 0, 1}, "aux": sparse(128, 1, map[int]float64{0: 0})}},
	{name: "the unwritten triangle counts as zeros", problem: "f32 NN 2x2x1 fill=lower epilogue=drelu_bgrad d.amax=1",
		given: arrays{"a": {8, 1}, "b": {2, 3}, "aux": repeat(256, 1)}, want: arrays{"d": {16, 2, 1, 3}, "bias": {16, 5}, "d.amax": {16}}},
	{name: "conjugation", problem: "c32 CJ 1x1x1",
		given: arrays{"alpha": {0, 1}, "a": {1, 2}, "b": {3, 4}}, want: arrays{"d": {10, -5}}},
}

var scaleExamples = []example{
	{name: "the C scale", problem: "e4m3 TN 1x1x1 c=e4m3 d=f32 c.scale=scalar d.scale=scalar d.amax=1",
		given: arrays{"beta": {2}, "a": {1}, "b": {3}, "c": {4}, "c.scale": {0.25}, "d.scale": {10}}, want: arrays{"d": {50}, "d.amax": {5}}},
	{name: "block scales on C", problem: "f32 NN 33x2x0 c=e4m3 c.scale=vec32",
		given: arrays{"beta": {1}, "c": repeat(66, 3), "c.scale": sparse(512, nan, map[int]float64{0: 1, 1: 2, 16: 4, 17: 8})},
		want:  arrays{"d": slices.Concat(repeat(32, 3), []float64{6}, repeat(32, 12), []float64{24})}},
	{name: "NVFP4 by tiny bf16 keeps the sum's last bit", problem: "e2m1 TN 16x1x256 b=bf16 d=f32 a.scale=vec16",
		given: arrays{"a": repeat(16*256, 1), "a.scale": repeat(2048, 0x1p-9), "b": sparse(256, 0, map[int]float64{0: 0x1p-112, 128: 0x81p-133})},
		want:  arrays{"d": repeat(16, 0x1p-121+0x81p-142)}},
	{name: "NVFP4 scales in their second tile", problem: "e2m1 TN 1x1x80 d=f32 a.scale=vec16 b.scale=vec16",
		given: arrays{"a": repeat(80, 0.5), "b": repeat(80, 1), "b.scale": repeat(1024, 2),
			"a.scale": sparse(1024, nan, map[int]float64{0: 1, 1: 2, 2: 4, 3: 8, 512: 1.5})},
		want: arrays{"d": {16 * 16.5}}},
	// 1000/448 rounds up to 4, and 448/448 is 1 already.
	{name: "an MXFP8 output", problem: "f32 NN 33x1x1 d=e4m3 out.scale=vec32",
		given: arrays{"a": sparse(33, 8, map[int]float64{5: -1000, 32: 448}), "b": {1}, "out.scale": repeat(512, 64)},
		want: arrays{"d": sparse(33, 2, map[int]float64{5: -256, 32: 448}),
			"out.scale": sparse(512, 64, map[int]float64{0: 4, 1: 1})}},
	// 2·12.3/6 rounds to 4, and a block of zeros has the scale 0.
	{name: "an NVFP4 output", problem: "f32 NN 16x2x1 d=e2m1 d.scale=scalar out.scale=vec16",
		given: arrays{"a": sparse(16, 3, map[int]float64{1: 12.3}), "b": {1, 0}, "d.scale": {2}},
		want: arrays{"d": slices.Concat(sparse(16, 1.5, map[int]float64{1: 6}), repeat(16, 0)),
			"out.scale": sparse(512, 1, map[int]float64{0: 4, 16: 0})}},
}

var batchExamples = []example{
	{name: "per-batch scales", problem: "e4m3 TN 1x1x1 d=f32 batch=2 a.scale=per_batch b.scale=scalar d.scale=per_batch",
		given: arrays{"a": {1, 2}, "b": {3, 4}, "*a.scale": {2, 0.5}, "b.scale": {10}, "*d.scale": {1, 3}}, want: arrays{"d": {60, 120}}},
	{name: "a broadcast matrix has one scale tensor", problem: "e4m3 TN 2x1x1 d=f32 batch=2 a.stride=0 a.scale=outer b.scale=outer",
		given: arrays{"a": {1, 2}, "b": {1, 1}, "a.scale": {3, 5, nan, nan}, "b.scale": {1, 2}}, want: arrays{"d": {3, 10, 6, 20}}},
	// The groups are 1×1×2 and 2×1×1, and each has two elements of room.
	{name: "groups with their own alpha and bias",
		problem: "f32 NN 0x0x0 epilogue=bias pointers=device batch=2 mode=grouped bias.mode=pointers alpha.per_batch=1",
		given: arrays{
			"*a": {1, 2, 3, 4}, "a.rows": {1, 2}, "a.cols": {2, 1}, "a.ld": {1, 2},
			"*b": {5, 6, 7, nan}, "b.rows": {2, 1}, "b.cols": {1, 1}, "b.ld": {2, 1},
			"d.rows": {1, 2}, "d.cols": {1, 1}, "d.ld": {1, 2}, "*alpha": {1, 10}, "*bias": {100, nan, 1, 2}},
		want: arrays{"*d": {117, 1, 211, 282}}},
}
