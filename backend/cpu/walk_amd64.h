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
