// Go's handle table, as the front sees it. The constants and the structs are those of descriptors/table.go.
#ifndef BLASLT_TABLE_H
#define BLASLT_TABLE_H

#include "load.h"
#include "shortcuts.h"

enum { INDEX_BITS = 24, INDEX_MASK = (1 << INDEX_BITS) - 1, KIND_SHIFT = 60, CHUNK_SLOTS = 1024, BODY_BYTES = 240, ATTRIBUTES = 64 };

struct slot {
  uintptr_t handle, next_free, generation;
  char body[BODY_BYTES];
};

struct rules {
  char defaults[BODY_BYTES];
  struct place {
    uint8_t offset, size;
  } places[3][ATTRIBUTES]; // by release and number
};

struct table {
  uintptr_t free, issued, open, epoch;
  struct rules rules[PREFERENCE];
  struct slot* chunks[(INDEX_MASK + 1) / CHUNK_SLOTS];
};

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define SWAP(word, old, new) __atomic_compare_exchange_n(&(word), &(old), new, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

static inline struct table* open_table(void) {
  struct core* core = LOAD(running_core);
  struct table* table = core ? LOAD(*(struct table**)core->table_root) : NULL;
  return table && LOAD(table->open) ? table : NULL;
}

static inline struct slot* slot_at(struct table* table, uintptr_t handle) {
  struct slot* chunk = LOAD(table->chunks[(handle & INDEX_MASK) / CHUNK_SLOTS]);
  return chunk ? &chunk[handle % CHUNK_SLOTS] : NULL;
}

static inline struct slot* live_slot(struct table* table, enum kind kind, uintptr_t handle) {
  struct slot* slot = table && handle >> KIND_SHIFT == kind ? slot_at(table, handle) : NULL;
  return slot && LOAD(slot->handle) == handle ? slot : NULL;
}

static inline struct place place_of(const struct table* table, enum kind kind, unsigned attribute) {
  return attribute < ATTRIBUTES ? table->rules[kind - 1].places[RELEASE - 11][attribute] : (struct place){0, 0};
}

#endif
