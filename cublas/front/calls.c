// Takes calls to the core, and remembers the products that the core always leaves to NVIDIA's library.

#include "cmd/libcublaslt/front/front.h"
#include "key.h"

struct function core_functions[] = {
    [REFUSE] = {.core_name = "blaslt_refuse"},
    [SERVE] = {.core_name = "blaslt_cublas_serve"},
    [OFFER] = {.core_name = "blaslt_cublas_offer"},
    [RECORD_PRODUCT] = {.core_name = "blaslt_cublas_record"},
    {0},
};

int64_t serve(const struct arguments* call, int64_t without_core) {
  if (!core_ready()) return without_core;
  int64_t (*core)(int, const struct arguments*, int64_t*) = core_functions[SERVE].core;
  struct handle* handle = find_handle(call->handle);
  float_state caller = enter_default_float_state();
  int64_t result = core(RELEASE, call, handle ? handle->settings : NULL);
  restore_float_state(caller);
  return result;
}

// A product that is always left is known by a 64-bit hash alone. All threads can then share the table with no
// lock, and a lookup touches one cache line. The worst that a collision does is to leave a product.
enum { SET_BITS = 11, WAYS = 4 };
static uint64_t left[1 << SET_BITS][WAYS] __attribute__((aligned(64)));

static inline bool is_always_left(uint64_t hash) {
  const uint64_t* set = left[hash >> (64 - SET_BITS)];
  bool found = false;
#pragma GCC unroll 4
  for (int way = 0; way < WAYS; way++) found |= __atomic_load_n(&set[way], __ATOMIC_RELAXED) == hash;
  return found;
}

static void remember_left(uint64_t hash) {
  uint64_t* set = left[hash >> (64 - SET_BITS)];
  for (int way = 0; way < WAYS; way++) {
    uint64_t older = __atomic_load_n(&set[way], __ATOMIC_RELAXED);
    __atomic_store_n(&set[way], hash, __ATOMIC_RELAXED);
    hash = older;
  }
}

// Returns the call's status, or a negative number if it is left.
__attribute__((noinline)) static int offer(const struct arguments* call, struct handle* handle, int scalar_bytes, resender* resend,
                                           void* vendor, const void* return_address) {
  if (called_by_nvidia(return_address) || !refresh(handle)) return LEAVE;
  struct key key = key_of(call, handle, scalar_bytes, current_epoch());
  int status = replay_product(call, handle, &key);
  if (status != LEAVE || !core_ready()) return status;

  int (*core)(int, const struct arguments*, int64_t*, resender*, void*) = core_functions[OFFER].core;
  float_state caller = enter_default_float_state();
  status = core(__atomic_load_n(&vendor_release, __ATOMIC_RELAXED), call, handle->settings, resend, vendor);
  restore_float_state(caller);
  key.words[EPOCH] = current_epoch();
  if (key.words[EPOCH] % 2 && scalar_bytes) { // a grouped call's sizes are not in its key
    if (status == LEAVE_ALWAYS) remember_left(hash_of(key));
    if (status == SUCCESS) note_taken(call, &key);
  }
  return status;
}

int product(const struct arguments* call, int scalar_bytes, resender* resend, const void* return_address) {
  void* vendor = target(&served[call->function]);
  if (!vendor) return serve(call, NOT_INITIALIZED);
  struct handle* handle = find_handle(call->handle);
  if (handle && !is_always_left(hash_of(key_of(call, handle, scalar_bytes, current_epoch())))) {
    int status = offer(call, handle, scalar_bytes, resend, vendor, return_address);
    if (status >= 0) return status;
  }
  return resend(call, vendor);
}
