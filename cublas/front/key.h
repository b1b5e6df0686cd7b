// The dispatch key of a product: all that the core's verdict and launches depend on.
#pragma once

#include <string.h>

#include "cmd/libcublaslt/front/table.h"
#include "cublas.h"

enum { ARGUMENT_WORDS = offsetof(struct arguments, handle) / 8, EPOCH = ARGUMENT_WORDS, KEY_WORDS = ARGUMENT_WORDS + 6 };
_Static_assert(KEY_WORDS % 2 == 0, "the hash takes the words in pairs");

struct key {
  uint64_t words[KEY_WORDS];
};

// The core tells an address by whether it is NULL, and by how far it lies past a multiple of 16, or a workspace of 256.
static inline uint64_t alignment(uintptr_t address) { return address ? address % 16 : 16; }

// It tells a coefficient by whether it is 0 or 1. No other useful value has the bits of another type's 1.
static inline uint64_t kind_of_scalar(uintptr_t address, int bytes) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) word;
  typedef uint32_t __attribute__((aligned(1), may_alias)) half_word;
  uint64_t bits = bytes == 4 ? *(half_word*)address : bytes == 2 ? *(uint16_t*)address : *(word*)address;
  if (bytes == 16 && ((word*)address)[1]) return 3;
  return bits == 0 ? 1 : bits == 0x3f800000 || bits == 0x3c00 || bits == 0x3ff0000000000000 || bits == 1 ? 2 : 3;
}

// The pointer mode that we noted is trusted only for what lies just up the stack, which is safe to read.
static inline uint64_t kinds_of_scalars(const struct arguments* call, const struct handle* handle, int bytes) {
  bool on_stack = ((call->alpha - (uintptr_t)call) | (call->beta - (uintptr_t)call)) < 1 << 14;
  if (!bytes || !call->alpha || !call->beta || handle->settings[SettingPointerMode] || !(on_stack || has_host_scalars(handle))) return 0;
  return kind_of_scalar(call->alpha, bytes) << 2 | kind_of_scalar(call->beta, bytes);
}

// An odd epoch means that nothing needs to see each call, and a new one that the settings have changed.
static inline uint64_t current_epoch(void) {
  struct table* table = open_table();
  return table ? LOAD(table->epoch) : 0;
}

// The handle stands for its device.
__attribute__((always_inline)) static inline struct key key_of(const struct arguments* call, const struct handle* handle, int scalar_bytes,
                                                               uint64_t epoch) {
  const int64_t* settings = handle->settings;
  struct key key = {{
      [EPOCH] = epoch,
      handle->serial,
      settings[SettingWorkspaceSize] << 1 | !settings[SettingWorkspace],
      settings[SettingSMCount],
      settings[SettingMathMode] << 16 | settings[SettingPointerMode] << 8 | settings[SettingAtomicsMode],
      alignment(call->a) | alignment(call->b) << 8 | alignment(call->c) << 16 | kinds_of_scalars(call, handle, scalar_bytes) << 24 |
          (call->a == call->c) << 28 | (call->b == call->c) << 29 | (uint64_t)settings[SettingWorkspace] % 256 << 32,
  }};
  memcpy(key.words, call, 8 * ARGUMENT_WORDS);
  return key;
}

// This is UMAC's NH: a sum of products of pairs, each word offset by a constant of its own. It is never 0.
__attribute__((always_inline)) static inline uint64_t hash_of(struct key key) {
  unsigned __int128 sum = 0;
  uint64_t offset = 0x9e3779b97f4a7c15;
#pragma GCC unroll 16
  for (int i = 0; i < KEY_WORDS; i += 2) {
    uint64_t first = key.words[i] + (offset *= 0xd1342543de82ef95);
    sum += (unsigned __int128)first * (key.words[i + 1] + (offset *= 0xd1342543de82ef95));
  }
  return ((uint64_t)sum ^ (uint64_t)(sum >> 64)) * 0x9e3779b97f4a7c15 | 1;
}

#pragma GCC visibility push(hidden)

// replay.c

// Returns the call's status, or LEAVE if the core must see it.
int replay_product(const struct arguments* call, struct handle* handle, const struct key* key);
void note_taken(const struct arguments* call, const struct key* key);

#pragma GCC visibility pop
