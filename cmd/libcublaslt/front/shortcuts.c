// PyTorch builds and destroys its descriptors for every product, and 19 trips into Go would cost it more than
// the rest of the call. These functions do the plainest of that work on Go's handle table, by rules that
// descriptors/shortcuts.go leaves there. Each declines whatever else comes, and the core then takes the call.

#include "shortcuts.h"

#include <errno.h>
#include <string.h>

#include "load.h"

// The constants and the structs are those of descriptors/table.go.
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
  uintptr_t free, issued, open;
  struct rules rules[PREFERENCE];
  struct slot* chunks[(INDEX_MASK + 1) / CHUNK_SLOTS];
};

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define SWAP(word, old, new) __atomic_compare_exchange_n(&(word), &(old), new, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

static struct table* open_table(void) {
  struct core* core = LOAD(running_core);
  struct table* table = core ? LOAD(*(struct table**)core->table_root) : NULL;
  return table && LOAD(table->open) ? table : NULL;
}

// A wild pointer must get a status, which only Go can give. One into a caller's frame is never wild.
static bool in_a_callers_frame(const void* pointer, size_t size) {
  static __thread struct {
    char* start;
    size_t bytes;
    bool asked;
  } stack;
  if (!stack.asked) {
    pthread_attr_t attributes;
    int callers_errno = errno;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, (void**)&stack.start, &stack.bytes);
      pthread_attr_destroy(&attributes);
    }
    stack.asked = true;
    errno = callers_errno;
  }
  uintptr_t here = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.start, there = (uintptr_t)pointer - (uintptr_t)stack.start;
  return here < there && there < stack.bytes && size <= stack.bytes - there;
}

static struct slot* slot_at(struct table* table, uintptr_t handle) {
  struct slot* chunk = LOAD(table->chunks[(handle & INDEX_MASK) / CHUNK_SLOTS]);
  return chunk ? &chunk[handle % CHUNK_SLOTS] : NULL;
}

static struct slot* live_slot(struct table* table, enum kind kind, uintptr_t handle) {
  struct slot* slot = table && handle >> KIND_SHIFT == kind ? slot_at(table, handle) : NULL;
  return slot && LOAD(slot->handle) == handle ? slot : NULL;
}

static struct place place_of(const struct table* table, enum kind kind, unsigned attribute) {
  return attribute < ATTRIBUTES ? table->rules[kind - 1].places[RELEASE - 11][attribute] : (struct place){0, 0};
}

bool shortcut_create(enum kind kind, void* result, const struct initial* values, size_t count) {
  struct table* table = open_table();
  if (!table || !in_a_callers_frame(result, sizeof(uintptr_t))) return false;
  uintptr_t head = LOAD(table->free);
  do {
    if (!(head & INDEX_MASK)) return false;
  } while (!SWAP(table->free, head, (head & ~(uintptr_t)INDEX_MASK) | LOAD(slot_at(table, head)->next_free)));

  struct slot* slot = slot_at(table, head);
  memcpy(slot->body, table->rules[kind - 1].defaults, BODY_BYTES);
  for (const struct initial* initial = values; initial < values + count; initial++) {
    struct place place = place_of(table, kind, initial->attribute);
    memcpy(slot->body + place.offset, &initial->value, place.size);
  }
  uintptr_t generation = ++slot->generation << INDEX_BITS & (((uintptr_t)1 << KIND_SHIFT) - 1);
  uintptr_t handle = (uintptr_t)kind << KIND_SHIFT | generation | (head & INDEX_MASK);
  STORE(slot->handle, handle);
  memcpy(result, &handle, sizeof handle);
  return true;
}

bool shortcut_set(enum kind kind, const void* descriptor, unsigned attribute, const void* value, size_t size) {
  struct table* table = open_table();
  struct slot* slot = live_slot(table, kind, (uintptr_t)descriptor);
  if (!slot || !size || size != place_of(table, kind, attribute).size || !in_a_callers_frame(value, size)) return false;
  memcpy(slot->body + place_of(table, kind, attribute).offset, value, size);
  return true;
}

bool shortcut_destroy(enum kind kind, const void* descriptor) {
  struct table* table = open_table();
  uintptr_t handle = (uintptr_t)descriptor;
  struct slot* slot = live_slot(table, kind, handle);
  if (!slot || !SWAP(slot->handle, handle, 0)) return false;
  uintptr_t head = LOAD(table->free);
  do {
    STORE(slot->next_free, head & INDEX_MASK);
  } while (!SWAP(table->free, head, ((head | INDEX_MASK) + 1) | (handle & INDEX_MASK)));
  return true;
}
