# The benchmarks: `blaslt bench` on the lists in bench/. docs/bench.md describes them.
#
#   PEERS=DIR       where OpenBLAS, MKL and oneDNN are, if dlopen would not find them; several as DIR:DIR
#   ROWS=REGEXP     only the problems whose "GROUP TYPE SHAPE" matches
#   SEED=N          fresh shapes of each family, in place of the usual lists
#   PROBLEMS=TEXT   problems or lists of your own
#   BENCH=OPTIONS   more options of `blaslt bench`

.PHONY: bench bench-gpu test test-bench

# A machine with no Go runs the programs that were built elsewhere.
BENCH_TOOL := $(if $(shell command -v $(GO)),tool)

BENCH_COMMAND = $(BUILD)/bin/blaslt bench $${ROWS:+--rows "$$ROWS"} $(if $(SEED),--seed $(SEED))
WHOLE_CALLS := --library $(BUILD)/lib/libcublasLt.so.13 --paired

bench: $(BENCH_TOOL)
	$(BENCH_COMMAND) --backend cpu,peers $${PEERS:+--peers "$$PEERS"} $(WHOLE_CALLS) --rounds 9 --time 180ms \
		$(or $(PROBLEMS),$(if $(SEED),--draws 2 bench/cpu/families.txt,bench/cpu/set.txt)) $(BENCH)

GPU_BENCH = BLASLT_VENDOR_LIBRARY="$(NVIDIA_LIBRARIES)" $(BENCH_COMMAND)
GPU_GRAPHS = $(GPU_BENCH) --cold --graph --rounds 3 --time 1500us
GPU_SWEEP = $(GPU_BENCH) --backend cuda,nvidia $(WHOLE_CALLS) --rounds 201 --time 60ms --under 0.97

bench-gpu: $(BENCH_TOOL)
ifeq ($(PROBLEMS)$(SEED)$(value ROWS),)
	$(GPU_GRAPHS) --backend cuda,ptx,limit,nvidia --seed 90104 --draws 8 bench/gpu/headroom.txt --plot $(BUILD)/gpu-speed.svg $(BENCH)
	$(GPU_GRAPHS) --backend cuda,ptx,nvidia bench/gpu/singles.txt $(BENCH)
	$(GPU_GRAPHS) --backend cuda,ptx,nvidia --seed 90104 --draws 3 bench/gpu/epilogues.txt $(BENCH)
	$(GPU_SWEEP) bench/gpu/sweep.txt $(BENCH)
	BUILD=$(BUILD) python3 tests/gpu/bench_torch.py
	BUILD=$(BUILD) python3 tests/gpu/bench_f32.py
	BUILD=$(BUILD) python3 tests/gpu/bench_groups.py
else
	$(GPU_SWEEP) $(or $(PROBLEMS),$(if $(SEED),--draws 8 bench/gpu/families.txt,bench/gpu/sweep.txt)) $(BENCH)
endif

# The engine's tests that need the built library.
test: test-bench
test-bench: lib
	BLASLT_TEST_LIB="$$(cd $(BUILD)/lib && pwd)" $(GO) test -count=1 $(GO_TEST_FLAGS) ./internal/bench -run CABI
