# The host-memory CUDA runtime. It has a folder of its own, so that it never shadows a real one by accident.

NO_GPU := $(BUILD)/lib/no-gpu
CUDART_FRONTS := $(NO_GPU)/libcudart.so.11.0 $(NO_GPU)/libcudart.so.12 $(NO_GPU)/libcudart.so.13

.PHONY: cudart
all: cudart
cudart: lib $(CUDART_FRONTS) $(NO_GPU)/libcudart.so

# --default-symver gives every export the soname as its version, as NVIDIA's runtime has it.
$(CUDART_FRONTS): $(NO_GPU)/libcudart.so.%: $(wildcard cudart/front/* cmd/libcublaslt/front/load.* cmd/libcublaslt/guest/*.h)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) -std=gnu11 -D_GNU_SOURCE -DRELEASE=$(basename $*) '-DCORE_FILE="../libblaslt-core.so"' -I. \
		-fPIC -shared $(filter %.c,$^) -o $@ $(LDFLAGS) -Wl,-soname,$(@F),--default-symver,-z,nodelete,-z,now -ldl -lpthread

$(NO_GPU)/libcudart.so: $(lastword $(CUDART_FRONTS))
	ln -sf $(<F) $@

.PHONY: test test-no-gpu
test: test-no-gpu
test-no-gpu: cudart $(BUILD)/tests/corpus
	BLASLT_BACKEND=cpu $(BUILD)/tests/corpus $(BUILD)/lib/libcublasLt.so.13 --cudart $(NO_GPU)/libcudart.so.13
