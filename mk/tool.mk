# The blaslt tool, and the libraries through which `blaslt run` answers dlopen.

VERSION := 0.1.0
TOOL := $(BUILD)/bin/blaslt
REDIRECTS := $(BUILD)/lib/libblaslt-redirect.so $(BUILD)/lib/no-gpu/libblaslt-redirect.so

.PHONY: tool
all: tool
tool: lib cudart $(TOOL) $(REDIRECTS)

$(TOOL): FORCE
	$(GO) build -buildvcs=false -trimpath -ldflags '-X=main.version=$(VERSION) -extldflags "$(LDFLAGS)"' -o $@ ./cmd/blaslt

$(REDIRECTS): cmd/blaslt/redirect/redirect.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -O2 $(WARNINGS) -std=gnu11 -D_GNU_SOURCE $(if $(findstring /no-gpu/libblaslt,$@),-DNO_GPU) -fPIC -shared $< -o $@ \
		$(LDFLAGS) -Wl,-z,now -ldl
