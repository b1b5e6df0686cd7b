// Each of these returns whether it has done the call.
#ifndef BLASLT_SHORTCUTS_H
#define BLASLT_SHORTCUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum kind { LAYOUT = 1, MATMUL, PREFERENCE }; // as in descriptors/structs.go

// An argument of a Create function, as the attribute that it sets.
struct initial {
  unsigned attribute;
  uint64_t value;
};

#define INITIAL(...) (const struct initial[]){__VA_ARGS__}, sizeof((struct initial[]){__VA_ARGS__}) / sizeof(struct initial)

bool shortcut_create(enum kind kind, void* result, const struct initial* values, size_t count);
bool shortcut_set(enum kind kind, const void* descriptor, unsigned attribute, const void* value, size_t size);
bool shortcut_destroy(enum kind kind, const void* descriptor);

#pragma GCC visibility pop

#endif
