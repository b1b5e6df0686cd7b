// Each thread remembers the launches of the products that the core has lately taken from NVIDIA's library, and
// repeats them as the cuBLASLt front does. cuBLAS has all operands within the GPU's reach, so none is looked up.

#include <stdlib.h>

#include "cmd/libcublaslt/front/front.h"
#include "cmd/libcublaslt/front/launch_record.h"
#include "key.h"

// A call that has come to the core this many times in a row is recorded anew.
enum { PATIENCE = 64, ENTRY_BITS = 8 };

struct entry {
  struct key key;
  uintptr_t alpha, beta; // the launches may hold these addresses
  uint64_t context;
  unsigned misses;
  struct launch_record* record;
};

static pthread_key_t entries_key;
static bool has_key;

static void free_entries(void* entries) {
  for (int i = 0; i < 1 << ENTRY_BITS; i++) free(((struct entry*)entries)[i].record);
  free(entries);
}

__attribute__((constructor)) static void make_key(void) { has_key = pthread_key_create(&entries_key, free_entries) == 0; }

static struct entry* place_of_call(struct entry* entries, const struct arguments* call, const struct key* key) {
  return &entries[(hash_of(*key) + call->alpha * 0x9e3779b97f4a7c15) >> (64 - ENTRY_BITS)];
}

static bool holds(const struct entry* entry, const struct arguments* call, const struct key* key) {
  return entry->alpha == call->alpha && entry->beta == call->beta && memcmp(&entry->key, key, sizeof *key) == 0;
}

static void record(struct entry* entry, const struct arguments* call, struct handle* handle) {
  struct launch_record* (*core)(int, const struct arguments*, int64_t*) = core_functions[RECORD_PRODUCT].core;
  free(entry->record);
  float_state caller = enter_default_float_state();
  entry->record = core(__atomic_load_n(&vendor_release, __ATOMIC_RELAXED), call, handle->settings);
  restore_float_state(caller);
  if (entry->record && !identify_context(&entry->record->driver, &entry->context)) entry->context = UINT64_MAX;
  entry->misses = 0;
}

int replay_product(const struct arguments* call, struct handle* handle, const struct key* key) {
  struct entry* entries = has_key ? pthread_getspecific(entries_key) : NULL;
  struct entry* entry = entries ? place_of_call(entries, call, key) : NULL;
  if (!entry || !holds(entry, call, key)) return LEAVE;
  if (entry->misses++ >= PATIENCE && core_ready()) record(entry, call, handle);
  const void *stream = (void*)handle->settings[SettingStream], *workspace = (void*)handle->settings[SettingWorkspace];
  uint64_t context;
  if (!entry->record || !identify_context(&entry->record->driver, &context) || context != entry->context ||
      !record_fits(entry->record, (void*)call->alpha, (void*)call->beta, stream)) {
    return LEAVE;
  }
  enum replayed replayed = replay(entry->record, (const void*[]){(void*)call->a, (void*)call->b, (void*)call->c, (void*)call->c, workspace, stream});
  if (replayed == FAILED_CLEANLY) return LEAVE;
  entry->misses = 0;
  if (replayed == REPLAYED) return SUCCESS;
  log_refusal(served[call->function].name, (int)EXECUTION_FAILED, "a launch failed", "C may have changed, so no other route was tried");
  return EXECUTION_FAILED;
}

// A call is recorded when it comes a second time, so that one which never repeats pays nothing.
void note_taken(const struct arguments* call, const struct key* key) {
  struct entry* entries = has_key ? pthread_getspecific(entries_key) : NULL;
  if (!entries && (!has_key || !(entries = calloc(1 << ENTRY_BITS, sizeof *entries)))) return;
  pthread_setspecific(entries_key, entries);
  struct entry* entry = place_of_call(entries, call, key);
  if (holds(entry, call, key)) return;
  free(entry->record);
  *entry = (struct entry){.key = *key, .alpha = call->alpha, .beta = call->beta, .misses = PATIENCE};
}
