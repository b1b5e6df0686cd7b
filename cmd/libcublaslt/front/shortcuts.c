// PyTorch builds and destroys its descriptors for every product, and 19 trips into Go would cost it more than
// the rest of the call. These functions do the plainest of that work on Go's handle table, by rules that
// descriptors/shortcuts.go leaves there. Each declines whatever else comes, and the core then takes the call.

#include "shortcuts.h"

#include <errno.h>
#include <string.h>

#include "table.h"

bool in_a_callers_frame(const void* pointer, size_t size) {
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

// Constant sizes spare a call to memcpy.
static void put(struct slot* slot, struct place place, const void* value) {
  if (place.size == 8) memcpy(slot->body + place.offset, value, 8);
  else if (place.size == 4) memcpy(slot->body + place.offset, value, 4);
  else memcpy(slot->body + place.offset, value, place.size);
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
    put(slot, place_of(table, kind, initial->attribute), &initial->value);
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
  put(slot, place_of(table, kind, attribute), value);
  slot->generation++;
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
