# The CPU benchmark. docs/cpu-speed.md describes it.
#
#   PEERS=DIR     where OpenBLAS, MKL and oneDNN are, if dlopen would not find them
#   ROWS=REGEXP   only the rows whose "GROUP TYPE SHAPE" matches
#   BENCH=FLAGS   more arguments; BENCH=-h lists them

.PHONY: bench bench-docs

bench: lib
	$(GO) build -buildvcs=false -o $(BUILD)/bench ./bench
	$(BUILD)/bench -library $(BUILD)/lib/libcublasLt.so.13 -peers "$$PEERS" -rows "$$ROWS" $(BENCH)

bench-docs: BENCH += -page docs/cpu-speed.md -plot docs/cpu-speed.svg
bench-docs: bench
