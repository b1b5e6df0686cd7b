// A matmul as the core would run it. The structs are those of backend/cuda/recipe.go.
#ifndef BLASLT_RECIPE_H
#define BLASLT_RECIPE_H

#include <cublasLt.h>
#include <stdint.h>

struct driver {
  int (*context_id)(void* context, uint64_t* id);
  int (*pointer_attributes)(unsigned count, const int* attributes, void** results, const void* pointer);
};

// A launch of our own: kernels.RaggedCall, which starts with a gpu.ClusterLaunch.
struct ragged {
  int (*launch)(const void* config, void* kernel, void** arguments, void** extra);
  void* kernel;
  struct {
    uint32_t sizes[7];
    cudaStream_t stream;
    const void* attributes;
    uint32_t attribute_count;
  } config;
  uint64_t attributes[2][9], places[4];
  const void* argument[31];
};

// A call to NVIDIA's library.
struct direct {
  __typeof__(cublasLtMatmul)* matmul;
  cublasLtHandle_t handle;
  size_t workspace_size;
  uint64_t overwrites_input;
  cublasLtMatmulAlgo_t algo;
  uint64_t operation[40], layouts[4][16], emulation[16];
};

// A call that is not this simple has neither direct.matmul nor ragged.launch.
struct recipe {
  struct driver driver;
  size_t alpha_bytes, beta_bytes;
  struct direct direct;
  struct ragged ragged;
};

_Static_assert(sizeof(struct recipe) == 1584, "the size of cuda.Recipe");

#endif
