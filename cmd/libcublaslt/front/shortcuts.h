// The calls that the front can serve without the core. Each function returns whether it has done the call.
#ifndef BLASLT_SHORTCUTS_H
#define BLASLT_SHORTCUTS_H

#include <cublasLt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum kind { LAYOUT = 1, MATMUL, PREFERENCE, CONTEXT = 6 }; // as in descriptors/structs.go

// An argument of a Create function, as the attribute that it sets.
struct initial {
  unsigned attribute;
  uint64_t value;
};

#define INITIAL(...) (const struct initial[]){__VA_ARGS__}, sizeof((struct initial[]){__VA_ARGS__}) / sizeof(struct initial)

bool shortcut_create(enum kind kind, void* result, const struct initial* values, size_t count);
bool shortcut_set(enum kind kind, const void* descriptor, unsigned attribute, const void* value, size_t size);
bool shortcut_destroy(enum kind kind, const void* descriptor);

bool replay_heuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                      cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int, cublasLtMatmulHeuristicResult_t*, int*);
bool replay_matmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void*, cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t,
                   const void*, const void*, cublasLtMatrixLayout_t, void*, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*, void*, size_t,
                   cudaStream_t, cublasStatus_t* status);

// A wild pointer must get a status, which only Go can give. One into a caller's frame is never wild.
bool in_a_callers_frame(const void* pointer, size_t size);

#pragma GCC visibility pop

#endif
