// A quad is four rows of A from P on, read where they lie. They are R11 apart, and R12 is three times that.

#define ROW0(P, at) (at)(P)
#define ROW1(P, at) (at)(P)(R11*1)
#define ROW2(P, at) (at)(P)(R11*2)
#define ROW3(P, at) (at)(P)(R12*1)

// READ_PAIR puts 16 bytes of ONE row and of the OTHER in the lanes of y. It uses Y14.
#define READ_PAIR(P, ONE, OTHER, at, y) VBROADCASTI128 ONE(P, at), y; VBROADCASTI128 OTHER(P, at), Y14; VPBLENDD $0xf0, Y14, y, y

#define FETCH_LINE(P, at) PREFETCHT0 ROW0(P, at); PREFETCHT0 ROW1(P, at); PREFETCHT0 ROW2(P, at); PREFETCHT0 ROW3(P, at)
