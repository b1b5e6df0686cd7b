// The AMX instructions, which Go's assembler lacks. Each is a three-byte VEX prefix for map 0F38, an
// opcode, and its operands. Tiles and general registers are given by their numbers.

#define rAX 0
#define rCX 1
#define rDX 2
#define rBX 3
#define rR8 8
#define rR11 11
#define rR12 12
#define rR15 15

// The implied prefixes.
#define NO_PREFIX 0
#define PREFIX_66 1
#define PREFIX_F3 2
#define PREFIX_F2 3

#define VEX(prefix, opcode, base, index, third) \
	BYTE $0xc4; BYTE $(0xe2 - index/8*0x40 - base/8*0x20); BYTE $((15-third)*8 + prefix); BYTE $opcode

// A tile in memory starts at base+offset, and its rows are the value of the stride register apart.
#define TILE_IN_MEMORY(prefix, tile, offset, base, stride) \
	VEX(prefix, 0x4b, base, stride, 0); BYTE $(0x44 + tile*8); BYTE $(stride%8*8 + base%8); BYTE $offset

#define TILELOADD(offset, base, stride, tile) TILE_IN_MEMORY(PREFIX_F2, tile, offset, base, stride)
#define TILELOADDT1(offset, base, stride, tile) TILE_IN_MEMORY(PREFIX_66, tile, offset, base, stride)
#define TILESTORED(offset, base, stride, tile) TILE_IN_MEMORY(PREFIX_F3, tile, offset, base, stride)

// sums[r][c] += left[r][w] · right[w][c], for each word w.
#define TDPBF16PS(right, left, sums) VEX(PREFIX_F3, 0x5c, 0, 0, right); BYTE $(0xc0 + sums*8 + left)
#define TDPBSSD(right, left, sums) VEX(PREFIX_F2, 0x5e, 0, 0, right); BYTE $(0xc0 + sums*8 + left)

#define TILEZERO(tile) VEX(PREFIX_F2, 0x49, 0, 0, 0); BYTE $(0xc0 + tile*8)
#define LDTILECFG(base) VEX(NO_PREFIX, 0x49, base, 0, 0); BYTE $base
#define TILERELEASE VEX(NO_PREFIX, 0x49, 0, 0, 0); BYTE $0xc0
#define STTILECFG(base) VEX(PREFIX_66, 0x49, base, 0, 0); BYTE $base

// CONFIGURE loads the configuration at AX unless the thread has it, because that takes as long as a small product.
// DX points at 64 spare bytes.
#define CONFIGURE \
	STTILECFG(rDX);              \
	VMOVDQU32 (DX), Z16;         \
	VPCMPD    $4, (AX), Z16, K1; \
	KORTESTW  K1, K1;            \
	JZ        configured;        \
	LDTILECFG(rAX);              \
configured:
