// WALK prefetches a line of the walk that lies so far into the product at DI, and takes its register on.
#define WALK(which, at) \
	PREFETCHT1 (at);                      \
	ADDQ       (which+walk_step)(DI), at; \
	CMPQ       at, (which+walk_end)(DI);  \
	JCS        5(PC);                     \
	MOVQ       (which+walk_end)(DI), at;  \
	ADDQ       (which+walk_ld)(DI), at;   \
	MOVQ       at, (which+walk_end)(DI);  \
	SUBQ       (which+walk_run)(DI), at

#define WALK_LINES(which, at, count) MOVQ (which+walk_lines)(DI), count; WALK(which, at); DECQ count; JGT -9(PC)

#define RESUME_WALK(which, at) MOVQ (which+walk_at)(DI), at
#define PAUSE_WALK(which, at) MOVQ at, (which+walk_at)(DI)

// FINAL_TILE finds the tile of product.final for the panel that is R13 bytes down the sums, where a panel has 1<<shift
// of them. It jumps to none if there is no such tile.
#define FINAL_TILE(at, ld, shift, none) \
	CMPQ  product_final(DI), $0;      \
	JEQ   none;                       \
	MOVQ  R13, at;                    \
	IMULQ product_finalPanel(DI), at; \
	SHRQ  $shift, at;                 \
	ADDQ  product_final(DI), at;      \
	MOVQ  product_finalLD(DI), ld
