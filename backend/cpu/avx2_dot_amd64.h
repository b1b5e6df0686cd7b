// The loops of the AVX2 dot streams, for an A that lies along the depth and is summed in strands. A vector
// holds the four strands of a pair of rows, so A needs no transposing.
//
// Y12 has a quad's first and third row, and Y13 the others. A turn is eight steps of depth.
// The first columns are summed as A is decoded, and a stretch of it is kept in the frame for the later ones.
//
// A format defines the following, which may use Y10 to Y15. ONE and OTHER address a pair's rows from P.
//
//	TURN_BYTES                              what a turn reads of each row
//	FETCH(P)                                prefetches that much of a quad
//	CONSTANTS                               fills the registers that the others count on
//	PRIME                                   PRIME_STAGE, if the format has a stage
//	STAGE_PAIR(P, ONE, OTHER, at)           prepares a pair's next turn at that place in the stage
//	GET_EVEN(P, ONE, OTHER, at, w, y, held) decodes a pair's step w into y
//	GET_ODD(P, ONE, OTHER, at, w, y, held)  the same for the next step, which finds held unchanged
//	FACTORS(address) and SCALE              read a quad's block scales for four steps, and apply them to one
//	ADD(b, lo, hi) and PLUS                 add a step to a column's strands, and a strand to its sums

// The frame, from a cache line at BP. It starts with two stages: R10 is the one that is summed, and R14
// the one that is filled. It ends with 64 bytes for each step of the longest stretch.
#define STAGE_BYTES 512
#define ROW 1024(BP)
#define DONE 1032(BP)
#define LENGTH 1040(BP)
#define LAST_TURN 1048(BP)
#define TO_NEXT_TILE 1056(BP)
#define AHEAD 1064(BP)
#define KEPT 1088

#define FIRST_COLS how_firstCols+8(FP)
#define TILE_ROWS how_tileRows+16(FP)
#define FETCH_LEAD how_fetchLead+24(FP)
#define FETCH_STEP how_fetchStep+32(FP)

// A second quad has its sums after those of two columns.
#define BELOW1(OP, P) OP(P, 0, Y4, Y5)
#define BELOW2(OP, P) BELOW1(OP, P); OP(P(R8*1), 1, Y6, Y7)

// ADDn adds step w to n columns. BX walks B. A single column of it is read once for both quads, into `spare`.
#define ADD_COLUMN(b, j, lo, hi) VBROADCASTF128 b, Y14; ADD(Y14, lo, hi)
#define ADD1(w, spare) VBROADCASTF128 (16*w)(BX), spare; ADD(spare, Y0, Y1)
#define ADD2(w, spare) EACH2(ADD_COLUMN, (16*w)(BX))
#define ADD3(w, spare) EACH3(ADD_COLUMN, (16*w)(BX))
#define ADD4(w, spare) EACH4(ADD_COLUMN, (16*w)(BX))
#define ADD5(w, spare) EACH5(ADD_COLUMN, (16*w)(BX))
#define ADD1_BELOW(w, spare) ADD(spare, Y4, Y5)
#define ADD2_BELOW(w, spare) BELOW2(ADD_COLUMN, (16*w)(BX))

// DX walks what is kept of A.
#define KEEP_STEP(w) VMOVAPS Y12, (64*w)(DX); VMOVAPS Y13, (64*w+32)(DX)
#define DROP_STEP(w)
#define KEPT_STEP(EACH, w) VMOVAPS (64*w)(DX), Y12; VMOVAPS (64*w+32)(DX), Y13; EACH(ADD_COLUMN, (16*w)(BX))

#define FIRST_STEP(GET, ADD_ALL, P, quad, KEEP, w, spare) \
	GET(P, ROW0, ROW2, (256*quad), w, Y12, Y10);     \
	GET(P, ROW1, ROW3, (256*quad+128), w, Y13, Y11); \
	SCALE;                                           \
	KEEP(w);                                         \
	ADD_ALL(w, spare)
#define FOUR_STEPS(ADD_ALL, P, quad, KEEP, w) \
	FIRST_STEP(GET_EVEN, ADD_ALL, P, quad, KEEP, w, Y2);     \
	FIRST_STEP(GET_ODD, ADD_ALL, P, quad, KEEP, (w+1), Y3);  \
	FIRST_STEP(GET_EVEN, ADD_ALL, P, quad, KEEP, (w+2), Y6); \
	FIRST_STEP(GET_ODD, ADD_ALL, P, quad, KEEP, (w+3), Y7)

// R15 walks the block scales, whose columns are AX apart.
#define STAGE_FIRST(P, quad) STAGE_PAIR(P, ROW0, ROW2, (256*quad))
#define STAGE_SECOND(P, quad) STAGE_PAIR(P, ROW1, ROW3, (256*quad+128))
#define FIRST_HALF(ADD_ALL, P, quad, KEEP) STAGE_FIRST(P, quad); FACTORS((16*quad)(R15)); FOUR_STEPS(ADD_ALL, P, quad, KEEP, 0)
#define SECOND_HALF(ADD_ALL, P, quad, KEEP) STAGE_SECOND(P, quad); FACTORS((16*quad)(R15)(AX*1)); FOUR_STEPS(ADD_ALL, P, quad, KEEP, 4)

// Rows are prefetched at an even pace through all the groups of columns, and from their end on in the next tile.
#define LOOK_AHEAD(P) \
	MOVQ AHEAD, P;            \
	ADDQ FETCH_STEP, P;  \
	MOVQ P, AHEAD;            \
	CMPQ P, LAST_TURN;        \
	JLS  2(PC);               \
	ADDQ TO_NEXT_TILE, P

// SI walks the tile's first row, a turn ahead if that is staged. It stays at the last, which is then staged again in vain.
#define NEXT_A ADDQ $TURN_BYTES, SI; CMPQ SI, LAST_TURN; CMOVQHI LAST_TURN, SI; XCHGQ R10, R14
#define NEXT_B(turn) SUBQ $-128, BX; SUBQ $const_strandUnit, CX; JGT turn
#define NEXT_TURN(turn) NEXT_A; LEAQ (R15)(AX*2), R15; NEXT_B(turn)

// JOIN adds a column's strands, in order, to its four sums at AX, which it holds in the even words of Y12.
#define JOIN_STRAND(strand, lo, hi) VSHUFPS $(0x55*strand), hi, lo, Y13; PLUS Y13, Y12, Y12
#define JOIN(b, j, lo, hi) \
	VPMOVZXDQ    (AX), Y12;            \
	ENTER(Y12);                        \
	JOIN_STRAND(0, lo, hi);            \
	JOIN_STRAND(1, lo, hi);            \
	JOIN_STRAND(2, lo, hi);            \
	JOIN_STRAND(3, lo, hi);            \
	LEAVE(Y12);                        \
	VEXTRACTF128 $1, Y12, X13;         \
	VSHUFPS      $0x88, X13, X12, X12; \
	VMOVUPS      X12, (AX);            \
	ADDQ         product_toLD(DI), AX
#define JOIN_FIRST(EACH, quad) MOVQ ROW, AX; LEAQ (16*quad)(AX*4), AX; ADDQ product_to(DI), AX; EACH(JOIN, (BX))

// TALL takes one or two columns through two quads, to have enough sums under way. R13 is the second quad.
#define TALL(EACH, BELOW, ADD_ABOVE, ADD_BELOW, begin, turn) \
begin:                                         \
	EACH(ZERO_SUMS, (BX));                     \
	BELOW(ZERO_SUMS, (BX));                    \
	PCALIGN $32;                               \
turn:                                          \
	LEAQ (SI)(R11*4), R13;                     \
	LOOK_AHEAD(DX);                            \
	FETCH(DX);                                 \
	FIRST_HALF(ADD_ABOVE, SI, 0, DROP_STEP);   \
	FIRST_HALF(ADD_BELOW, R13, 1, DROP_STEP);  \
	LEAQ (DX)(R11*4), DX;                      \
	FETCH(DX);                                 \
	SECOND_HALF(ADD_ABOVE, SI, 0, DROP_STEP);  \
	SECOND_HALF(ADD_BELOW, R13, 1, DROP_STEP); \
	NEXT_TURN(turn);                           \
	JOIN_FIRST(EACH, 0);                       \
	JOIN_FIRST(BELOW, 1);                      \
	JMP  stretched

// WIDE and LATER leave the count of columns that are done in R13, and AX at the sums of the next.
#define WIDE(EACH, ADD_ALL, cols, begin, turn) \
begin:                                      \
	EACH(ZERO_SUMS, (BX));                  \
	PCALIGN $32;                            \
turn:                                       \
	LOOK_AHEAD(R13);                        \
	FETCH(R13);                             \
	FIRST_HALF(ADD_ALL, SI, 0, KEEP_STEP);  \
	SECOND_HALF(ADD_ALL, SI, 0, KEEP_STEP); \
	ADDQ $512, DX;                          \
	NEXT_TURN(turn);                        \
	JOIN_FIRST(EACH, 0);                    \
	MOVQ $cols, R13;                        \
	JMP  later

#define LATER(EACH, cols, begin, turn) \
begin:                     \
	EACH(ZERO_SUMS, (BX)); \
	LEAQ KEPT(BP), DX;     \
	PCALIGN $32;           \
turn:                      \
	LOOK_AHEAD(R14);       \
	FETCH(R14);            \
	KEPT_STEP(EACH, 0); KEPT_STEP(EACH, 1); KEPT_STEP(EACH, 2); KEPT_STEP(EACH, 3); \
	KEPT_STEP(EACH, 4); KEPT_STEP(EACH, 5); KEPT_STEP(EACH, 6); KEPT_STEP(EACH, 7); \
	ADDQ $512, DX;         \
	NEXT_B(turn);          \
	EACH(JOIN, (BX));      \
	ADDQ $cols, R13;       \
	JMP  later

#define PRIME_STAGE \
	CONSTANTS;                                 \
	MOVQ BP, R14;                              \
	STAGE_FIRST(SI, 0); STAGE_SECOND(SI, 0);   \
	CMPQ TILE_ROWS, $4;                        \
	JEQ  primed;                               \
	LEAQ (SI)(R11*4), R13;                     \
	STAGE_FIRST(R13, 1); STAGE_SECOND(R13, 1); \
primed:                                        \
	NEXT_A

#define BEGIN_ROWS \
	MOVQ   ROW, SI;                            \
	MOVQ   product_factors(DI), R15;           \
	LEAQ   (R15)(SI*4), R15;                   \
	IMULQ  R11, SI;                            \
	ADDQ   product_a(DI), SI;                  \
	IMUL3Q $TURN_BYTES, product_depth(DI), AX; \
	SHRQ   $5, AX;                             \
	LEAQ   -TURN_BYTES(SI)(AX*1), BX;          \
	MOVQ   BX, LAST_TURN;                      \
	MOVQ   TILE_ROWS, BX;                      \
	IMULQ  R11, BX;                            \
	SUBQ   AX, BX;                             \
	MOVQ   BX, TO_NEXT_TILE;                   \
	PRIME

// BEGIN_STRETCH takes the words that are done in BX. The stages have changed places once for every turn of them.
#define BEGIN_STRETCH \
	MOVQ    BX, DONE;                  \
	MOVQ    FETCH_LEAD, AX;            \
	ADDQ    SI, AX;                    \
	MOVQ    AX, AHEAD;                 \
	MOVQ    BX, R10;                   \
	ANDQ    $const_strandUnit, R10;    \
	SHLQ    $4, R10;                   \
	LEAQ    STAGE_BYTES(BP), R14;      \
	SUBQ    R10, R14;                  \
	ADDQ    BP, R10;                   \
	MOVQ    product_depth(DI), CX;     \
	SUBQ    BX, CX;                    \
	CMPQ    CX, product_stranded(DI);  \
	CMOVQGT product_stranded(DI), CX;  \
	MOVQ    CX, LENGTH;                \
	SHLQ    $2, BX;                    \
	ADDQ    product_b(DI), BX;         \
	LEAQ    KEPT(BP), DX;              \
	MOVQ    product_factorsLD(DI), AX; \
	CONSTANTS

// LATER_COLUMNS sums them in one group, or two of about the same width.
#define LATER_COLUMNS \
later:                          \
	MOVQ  product_cols(DI), DX; \
	SUBQ  R13, DX;              \
	JZ    stretched;            \
	MOVQ  R13, BX;              \
	IMULQ R8, BX;               \
	MOVQ  DONE, CX;             \
	LEAQ  (BX)(CX*4), BX;       \
	ADDQ  product_b(DI), BX;    \
	MOVQ  LENGTH, CX;           \
	LEAQ  (R8)(R8*4), R10;      \
	CMPQ  DX, $6;               \
	JLE   2(PC);                \
	SHRQ  $1, DX;               \
	CMPQ  DX, $5; JGT later6; JEQ later5; \
	CMPQ  DX, $3; JGT later4;   \
	LATER(EACH3, 3, later3, laterTurn3); \
	LATER(EACH4, 4, later4, laterTurn4); \
	LATER(EACH5, 5, later5, laterTurn5); \
	LATER(EACH6, 6, later6, laterTurn6)

// DOT adds to the sums at product.to, one stretch of a tile at a time.
#define DOT \
	MOVQ p+0(FP), DI;            \
	LEAQ 63(SP), BP;             \
	ANDQ $-64, BP;               \
	MOVQ product_aStep(DI), R11; \
	LEAQ (R11)(R11*2), R12;      \
	COLUMN_DISTANCES;            \
	MOVQ $0, ROW;                \
tile:                            \
	BEGIN_ROWS;                  \
	XORQ BX, BX;                 \
stretch:                         \
	BEGIN_STRETCH;               \
	CMPQ FIRST_COLS, $4; JGT wide5; JEQ wide4; \
	CMPQ FIRST_COLS, $2; JGT wide3; JEQ tall2; \
	TALL(EACH1, BELOW1, ADD1, ADD1_BELOW, tall1, tallTurn1); \
	TALL(EACH2, BELOW2, ADD2, ADD2_BELOW, tall2, tallTurn2); \
	WIDE(EACH3, ADD3, 3, wide3, wideTurn3); \
	WIDE(EACH4, ADD4, 4, wide4, wideTurn4); \
	WIDE(EACH5, ADD5, 5, wide5, wideTurn5); \
	LATER_COLUMNS;               \
stretched:                       \
	MOVQ DONE, BX;               \
	ADDQ LENGTH, BX;             \
	CMPQ BX, product_depth(DI);  \
	JLT  stretch;                \
	MOVQ ROW, AX;                \
	ADDQ TILE_ROWS, AX;          \
	MOVQ AX, ROW;                \
	CMPQ AX, product_rows(DI);   \
	JLT  tile;                   \
	VZEROUPPER;                  \
	RET
