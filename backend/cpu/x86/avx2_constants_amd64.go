//nolint:unused // only the assembly reads these
package x86

import (
	"math"
)

// A lanes is one AVX2 vector.
type lanes [8]uint32

func splat(bits uint32) lanes { return lanes{bits, bits, bits, bits, bits, bits, bits, bits} }

func splatFloat(x float32) lanes { return splat(math.Float32bits(x)) }

// vectorConstants are the memory operands of the AVX2 routines.
type vectorConstants struct {
	magnitude, exponent, highHalf, spreadBF16  lanes
	f16Steps, nibbleShifts, quadRows, zipOrder lanes
	pairOrder, bytePairOrder, laneNumbers      lanes
	firstPairs, secondPairs                    lanes
	lowNibbles, words128, oddBytes             lanes
	carriedE4M3, rescaleE4M3, unscaleE4M3      lanes
	e2m1AsE5M2, joinNibbles, wordsMinus2       lanes
	signBytes, evenRows, oddRows               lanes
	lowestI8, highestI8, lowestI32, highestI32 lanes

	e4m3, e5m2, e2m1 minifloatConstants
}

// minifloatConstants describe FP8 or FP4 to its encoder.
type minifloatConstants struct {
	largest, leastNormal lanes
	roundingShift        lanes // takes a power of two to where its ulp is the format's
	nan                  lanes
}

func minifloat(largest, leastNormal float32, fractionBits, nan uint32) minifloatConstants {
	return minifloatConstants{splatFloat(largest), splatFloat(leastNormal), splat((23 - fractionBits) << 23), splat(nan)}
}

func splatDouble(x float64) lanes {
	low, high := uint32(math.Float64bits(x)), uint32(math.Float64bits(x)>>32)
	return lanes{low, high, low, high, low, high, low, high}
}

var constants = vectorConstants{
	magnitude: splat(1<<31 - 1), exponent: splat(0xff << 23),
	highHalf:   splat(0xffff0000),
	lowNibbles: splat(0x0f0f0f0f), words128: splat(0x00800080), oddBytes: splat(0xff00ff00),
	carriedE4M3: splat(0x40004000), rescaleE4M3: splatFloat(256), unscaleE4M3: splatFloat(1.0 / 256),

	e2m1AsE5M2:    lanes{0x3e3c3800, 0x46444240, 0xbebcb880, 0xc6c4c2c0, 0x3e3c3800, 0x46444240, 0xbebcb880, 0xc6c4c2c0},
	spreadBF16:    lanes{0x01008080, 0x03028080, 0x05048080, 0x07068080, 0x09088080, 0x0b0a8080, 0x0d0c8080, 0x0f0e8080},
	pairOrder:     lanes{0x01000908, 0x03020b0a, 0x05040d0c, 0x07060f0e},
	firstPairs:    lanes{0x01050004, 0x03070206, 0x11151014, 0x13171216, 0x21252024, 0x23272226, 0x31353034, 0x33373236},
	secondPairs:   lanes{0x090d080c, 0x0b0f0a0e, 0x191d181c, 0x1b1f1a1e, 0x292d282c, 0x2b2f2a2e, 0x393d383c, 0x3b3f3a3e},
	laneNumbers:   lanes{0, 1, 2, 3, 4, 5, 6, 7},
	bytePairOrder: lanes{0x01050004, 0x03070206, 0x090d080c, 0x0b0f0a0e},
	f16Steps:      lanes{0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703},
	nibbleShifts:  lanes{0, 4, 8, 12, 16, 20, 24, 28},
	quadRows:      lanes{0, 0x01010101, 0x02020202, 0x03030303},
	zipOrder:      lanes{0x11011000, 0x13031202, 0x15051404, 0x17071606, 0x19091808, 0x1b0b1a0a, 0x1d0d1c0c, 0x1f0f1e0e},
	joinNibbles:   splat(0x10011001),
	wordsMinus2:   splat(0xfffefffe),
	signBytes:     splat(0x80808080),
	evenRows:      lanes{0, 0, 0, 0, 2, 2, 2, 2}, oddRows: lanes{1, 1, 1, 1, 3, 3, 3, 3},

	lowestI8: splatFloat(math.MinInt8), highestI8: splatFloat(math.MaxInt8),
	lowestI32: splatDouble(math.MinInt32), highestI32: splatDouble(math.MaxInt32),

	e4m3: minifloat(448, 0x1p-6, 3, 0x7f), e5m2: minifloat(57344, 0x1p-14, 2, 0x7f), e2m1: minifloat(6, 1, 1, 7),
}
