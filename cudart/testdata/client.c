// Uses the runtime through its C interface. It compiles with our header and with NVIDIA's, so it also
// holds our numbers and layouts against theirs.

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) EXPECT((call) == cudaSuccess)

static void device(void) {
  struct {
    struct cudaDeviceProp is;
    char after;
  } properties;
  memset(&properties, 0x55, sizeof properties);
  OK(cudaGetDeviceProperties(&properties.is, 0));
  EXPECT(((char*)&properties)[sizeof properties.is - 1] == 0 && properties.after == 0x55);
  EXPECT(strstr(properties.is.name, "blaslt") && properties.is.major == 10 && properties.is.maxThreadsDim[2] == 64);

  int version, cores;
  size_t available, total;
  OK(cudaRuntimeGetVersion(&version));
  OK(cudaDeviceGetAttribute(&cores, cudaDevAttrMultiProcessorCount, 0));
  OK(cudaMemGetInfo(&available, &total));
  EXPECT(version / 1000 == CUDART_VERSION / 1000);
  EXPECT(cores > 0 && cores == properties.is.multiProcessorCount && total == properties.is.totalGlobalMem);
}

static void* expect_no_error(void* unused) {
  OK(cudaPeekAtLastError());
  return unused;
}

static void errors(void) {
  EXPECT(cudaSetDevice(1) == cudaErrorInvalidDevice);
  OK(cudaDeviceSynchronize());
  pthread_t other;
  EXPECT(pthread_create(&other, NULL, expect_no_error, NULL) == 0 && pthread_join(other, NULL) == 0);
  EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaErrorInvalidDevice);
  OK(cudaGetLastError());
  EXPECT(strcmp(cudaGetErrorName(cudaErrorNotSupported), "cudaErrorNotSupported") == 0);
  EXPECT(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory") == 0);
  EXPECT(strcmp(cudaGetErrorString(cudaErrorLaunchTimeout), "launch timeout") == 0);
}

static void CUDART_CB count(void* calls) { ++*(int*)calls; }

static void memory_across_fork(void) {
  cudaStream_t stream;
  void* memory;
  size_t pitch;
  char text[5] = "";
  int calls = 0, status;
  struct cudaPointerAttributes attributes;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaMallocPitch(&memory, &pitch, 2, 2));
  OK(cudaMemcpy2DAsync(memory, pitch, "abcd", 2, 2, 2, cudaMemcpyHostToDevice, stream));
  OK(cudaLaunchHostFunc(stream, count, &calls));
  EXPECT(calls == 1);

  pid_t child = fork(); // both go on, each with its own copy
  OK(cudaMemset2DAsync(memory, pitch, child ? 'P' : 'C', 1, 2, stream));
  OK(cudaMemcpy2D(text, 2, memory, pitch, 2, 2, cudaMemcpyDeviceToHost));
  EXPECT(strcmp(text, child ? "PbPd" : "CbCd") == 0);
  OK(cudaPointerGetAttributes(&attributes, memory));
  EXPECT(attributes.type == cudaMemoryTypeDevice && attributes.devicePointer == memory);
  EXPECT(cudaMemcpy(memory, (void*)8, 1, cudaMemcpyDefault) == cudaErrorInvalidValue);
  OK(cudaFree(memory));
  EXPECT(cudaFree(memory) == cudaErrorInvalidValue);
  OK(cudaStreamDestroy(stream));
  EXPECT(cudaLaunchHostFunc(stream, count, &calls) == cudaErrorInvalidResourceHandle && calls == 1);
  if (!child) exit(0);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
  device();
  errors();
  memory_across_fork();
  return 0;
}
