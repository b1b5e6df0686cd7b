// The C++ forms of the allocators in cuda_runtime_api.h. The toolkit's header is used where there is one.

#pragma GCC system_header
#if __has_include_next(<cuda_runtime.h>)
#include_next <cuda_runtime.h>
#elif !defined(BLASLT_CUDA_RUNTIME_H)
#define BLASLT_CUDA_RUNTIME_H

#include "cuda_runtime_api.h"

#ifdef __cplusplus
template <class T> cudaError_t cudaMalloc(T** result, size_t size) { return cudaMalloc((void**)result, size); }
template <class T> cudaError_t cudaMallocHost(T** result, size_t size) { return cudaMallocHost((void**)result, size); }
template <class T> cudaError_t cudaHostAlloc(T** result, size_t size, unsigned flags) {
  return cudaHostAlloc((void**)result, size, flags);
}
template <class T> cudaError_t cudaMallocAsync(T** result, size_t size, cudaStream_t stream) {
  return cudaMallocAsync((void**)result, size, stream);
}
template <class T> cudaError_t cudaMallocManaged(T** result, size_t size, unsigned flags = cudaMemAttachGlobal) {
  return cudaMallocManaged((void**)result, size, flags);
}
template <class T> cudaError_t cudaMallocPitch(T** result, size_t* pitch, size_t width, size_t height) {
  return cudaMallocPitch((void**)result, pitch, width, height);
}
#endif

#endif
