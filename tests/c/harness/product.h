// A matmul whose operands are small multiples of ½, so that its sums are exact and its answer is known.
#pragma once

#include "harness.h"

// What is left out of a recipe is 0: f32, NN, column order, no bias, no scales, beta 0, a batch of 1.
typedef struct {
  int64_t m, n, k;
  int batch;
  cudaDataType_t input, output;
  cublasOperation_t op_a, op_b;
  cublasLtOrder_t order_d;
  cublasLtMatmulMatrixScale_t scale_a, scale_b;  // any but SCALAR_32F, in a batch of 1
  bool bias;                                     // of the output's type
  size_t bias_offset;                            // bytes past an aligned address
  float beta;
} recipe;

typedef struct {
  cudaDataType_t type;
  int64_t rows, cols;
  bool by_rows;
  float* values;  // in storage order, with their scales applied
  size_t bytes;
  void *data, *scales;
  cublasLtMatrixLayout_t layout;
} matrix;

// The fields are cublasLtMatmul's arguments. A test may change them before it calls run.
typedef struct {
  recipe recipe;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t desc;
  cublasLtMatmulPreference_t preference;
  matrix a, b, c, d, bias;
  union { float f32; int32_t i32; } alpha, beta;
  const cublasLtMatmulAlgo_t* algo;
  void* workspace;
  size_t workspace_size;
} product;

product new_product(recipe r);
void free_product(product* p);
cublasStatus_t run(const product* p);
cublasStatus_t heuristic(const product* p, int requested, cublasLtMatmulHeuristicResult_t* results, int* found);

// CHECK_D wants each element of D to be the exact answer, rounded once. It then fills D with ones bits again.
#define CHECK_D(p) check_d(__FILE__, __LINE__, p)
#define RUN_AND_CHECK(p) (OK(run(p)), CHECK_D(p))
void check_d(const char* file, int line, const product* p);
bool d_is_untouched(const product* p);
double exact_element(const product* p, int batch, int64_t i, int64_t j);

// After fill_with_inexact_bf16 the order of the sums shows in D's bits, and CHECK_D no longer applies.
void fill_with_inexact_bf16(const matrix* m, uint64_t seed);

// check_recipe runs it with a NULL algo and with the heuristic's, which is how clients call.
void check_recipe(recipe r);

// numbers.c
int bits_of(cudaDataType_t type);
double load(cudaDataType_t type, const void* array, int64_t i);
// store takes only a value that the type holds exactly.
void store(cudaDataType_t type, void* array, int64_t i, float value);
uint32_t next_random(uint64_t* state);
