// A linear layer with a bias and a ReLU, written for a GPU: device memory, a stream and events.
// It has no kernel of its own, so it also runs where there is no GPU:
//
//   blaslt run --no-gpu --check -- ./linear

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { OUTPUTS = 96, TOKENS = 50, INPUTS = 200 };

// Both libraries return 0 for success.
#define TRY(call)                                          \
  do {                                                     \
    int status = (call);                                   \
    if (status != 0) {                                     \
      fprintf(stderr, "%s returned %d\n", #call, status);  \
      exit(1);                                             \
    }                                                      \
  } while (0)

static float weights[OUTPUTS][INPUTS], x[TOKENS][INPUTS], bias[OUTPUTS], y[TOKENS][OUTPUTS];

static float draw(void) { return 2.0f * rand() / (float)RAND_MAX - 1; }

static void* upload(const void* from, size_t size, cudaStream_t stream) {
  void* memory;
  TRY(cudaMalloc(&memory, size));
  TRY(cudaMemcpyAsync(memory, from, size, cudaMemcpyHostToDevice, stream));
  return memory;
}

// cuBLASLt reads columns, so each of these row-major arrays is its transpose: y = relu(weightsᵀ·x + bias).
static void linear(void* device_y, void* device_weights, void* device_x, void* device_bias, cudaStream_t stream) {
  const cublasOperation_t transpose = CUBLAS_OP_T;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  const float alpha = 1, beta = 0;
  cublasLtHandle_t handle;
  cublasLtMatmulDescOpaque_t desc;
  cublasLtMatrixLayoutOpaque_t a, b, d;

  TRY(cublasLtCreate(&handle));
  TRY(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  TRY(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
  TRY(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  TRY(cublasLtMatmulDescSetAttribute(&desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &device_bias, sizeof device_bias));
  TRY(cublasLtMatrixLayoutInit(&a, CUDA_R_32F, INPUTS, OUTPUTS, INPUTS));
  TRY(cublasLtMatrixLayoutInit(&b, CUDA_R_32F, INPUTS, TOKENS, INPUTS));
  TRY(cublasLtMatrixLayoutInit(&d, CUDA_R_32F, OUTPUTS, TOKENS, OUTPUTS));
  TRY(cublasLtMatmul(handle, &desc, &alpha, device_weights, &a, device_x, &b, &beta, device_y, &d, device_y, &d, NULL, NULL, 0, stream));
  TRY(cublasLtDestroy(handle));
}

static int count_wrong(void) {
  int wrong = 0;
  for (int t = 0; t < TOKENS; t++) {
    for (int o = 0; o < OUTPUTS; o++) {
      double sum = bias[o];
      for (int i = 0; i < INPUTS; i++) sum += (double)weights[o][i] * x[t][i];
      wrong += !(fabs(y[t][o] - (sum > 0 ? sum : 0)) < 1e-4);
    }
  }
  return wrong;
}

int main(void) {
  for (int i = 0; i < INPUTS; i++) {
    for (int o = 0; o < OUTPUTS; o++) weights[o][i] = draw();
    for (int t = 0; t < TOKENS; t++) x[t][i] = draw();
  }
  for (int o = 0; o < OUTPUTS; o++) bias[o] = draw();

  struct cudaDeviceProp device;
  cudaStream_t stream;
  cudaEvent_t start, end;
  float milliseconds;
  void* device_y;
  TRY(cudaGetDeviceProperties(&device, 0));
  TRY(cudaStreamCreate(&stream));
  TRY(cudaEventCreate(&start));
  TRY(cudaEventCreate(&end));
  TRY(cudaMalloc(&device_y, sizeof y));
  void* device_weights = upload(weights, sizeof weights, stream);
  void* device_x = upload(x, sizeof x, stream);
  void* device_bias = upload(bias, sizeof bias, stream);

  TRY(cudaEventRecord(start, stream));
  linear(device_y, device_weights, device_x, device_bias, stream);
  TRY(cudaEventRecord(end, stream));
  TRY(cudaMemcpyAsync(y, device_y, sizeof y, cudaMemcpyDeviceToHost, stream));
  TRY(cudaStreamSynchronize(stream));
  TRY(cudaEventElapsedTime(&milliseconds, start, end));

  TRY(cudaFree(device_weights));
  TRY(cudaFree(device_x));
  TRY(cudaFree(device_bias));
  TRY(cudaFree(device_y));
  TRY(cudaEventDestroy(start));
  TRY(cudaEventDestroy(end));
  TRY(cudaStreamDestroy(stream));

  int wrong = count_wrong();
  printf("%s: %d outputs in %.2f ms, %d wrong\n", device.name, TOKENS * OUTPUTS, milliseconds, wrong);
  return wrong != 0;
}
