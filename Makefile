# `make` builds the libraries and the tool into $(BUILD). Each part keeps its rules in mk/.
# To build for another machine: make GOARCH=arm64 CC=aarch64-linux-gnu-gcc BUILD=build/arm64
#
# Rules name files relative to the checkout, whose own path may then hold spaces.

BUILD ?= build
GO ?= go
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
RELEASES := 11 12 13

# Go turns cgo off when it cross-compiles, and would otherwise pick its own C compiler.
export CC
export CGO_ENABLED := 1

.DELETE_ON_ERROR:
.PHONY: all clean generate FORCE

all: lib

clean:
	rm -rf "$(BUILD)"

generate:
	$(GO) generate ./...

include $(sort $(wildcard mk/*.mk))
