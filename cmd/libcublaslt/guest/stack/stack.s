// The same text assembles for every architecture.
TEXT ·Grow(SB), 0, $4194304-0
	RET
