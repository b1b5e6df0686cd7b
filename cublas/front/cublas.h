// The front that programs link as libcublas.so.RELEASE. docs/cublas.md says where each call goes.
//
// It includes no header of cuBLAS, which could be a toolkit's, of another release: addresses are integers here.
#pragma once

#include <stddef.h>

#include "call_gen.h"
#include "cmd/libcublaslt/front/load.h"

#pragma GCC visibility push(hidden)

enum { SUCCESS = 0, NOT_INITIALIZED = 1, ALLOC_FAILED = 3, EXECUTION_FAILED = 13 };
enum { LEAVE = -1, LEAVE_ALWAYS = -2 };     // what blaslt_cublas_offer returns when it has no status
enum { SERVE = 1, OFFER, RECORD_PRODUCT }; // places in core_functions, after front.h's REFUSE

extern struct function served[];

// vendor.c

void* find_target(struct function* function);

// Returns NVIDIA's function, or NULL if the process has blaslt's handles. The first call settles which it has.
static inline void* target(struct function* function) {
  return __atomic_load_n(&function->vendor, __ATOMIC_ACQUIRE) ?: find_target(function);
}

// The same, but it settles nothing and starts no driver, so that the process can still fork.
void* query_target(struct function* function);

// The release of NVIDIA's library, once that is in use.
extern int vendor_release;

// handles.c

// A live handle, ours or NVIDIA's. The core sees the settings as a cublas.Settings.
struct handle {
  uintptr_t address; // 0 while the entry is free
  struct handle* next;
  uint64_t serial;
  int64_t settings[SETTINGS];
};

enum { BUCKET_BITS = 10 };
extern struct handle* buckets[1 << BUCKET_BITS];

static inline struct handle** bucket_of(uintptr_t address) { return &buckets[address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)]; }

// Returns NULL for a handle that cuSOLVER made, and for what is no handle.
static inline struct handle* find_handle(uintptr_t address) {
  struct handle* handle = address ? __atomic_load_n(bucket_of(address), __ATOMIC_ACQUIRE) : NULL;
  while (handle && __atomic_load_n(&handle->address, __ATOMIC_ACQUIRE) != address) handle = handle->next;
  return handle;
}

// Notes a setting if NVIDIA's setter has accepted it, and returns the setter's status. The value that comes with a
// workspace is its size.
static inline int track(int status, uintptr_t address, enum setting setting, int64_t value, uintptr_t workspace) {
  struct handle* handle = status == SUCCESS ? find_handle(address) : NULL;
  if (!handle) return status;
  if (setting != SettingWorkspace) handle->settings[setting] = value;
  if (setting == SettingWorkspace || setting == SettingStream) {
    handle->settings[SettingWorkspace] = workspace;
    handle->settings[SettingWorkspaceSize] = workspace ? value : 0;
  }
  return status;
}

// Asks NVIDIA's library whether the handle's alpha and beta are on the host.
bool has_host_scalars(const struct handle* handle);

// Reads the settings from NVIDIA's getters, and reports whether they all answered.
bool refresh(struct handle* handle);

// calls.c

// Calls NVIDIA's function with the recorded arguments.
typedef int resender(const struct arguments* call, void* vendor);

// Has the core do a call, and returns the function's result.
int64_t serve(const struct arguments* call, int64_t without_core);

// The size of alpha, from a compute type or the data type that stands for one, and the type of C.
static inline int scalar_bytes(int compute, int type) {
  enum { R_64F = 1, R_16F, C_32F = 4, C_64F, COMPUTE_16F = 64, COMPUTE_64F = 70, EMULATED_64F = 79 }; // each PEDANTIC is 1 more
  if (type == C_32F || type == C_64F) return type == C_32F ? 8 : 16;
  if (compute == R_16F || compute / 2 == COMPUTE_16F / 2) return 2;
  return compute == R_64F || compute / 2 == COMPUTE_64F / 2 || compute == EMULATED_64F ? 8 : 4;
}

int product(const struct arguments* call, int scalar_bytes, resender* resend, const void* return_address);

#pragma GCC visibility pop
