// A libcuda with one small GPU, which runs the portable kernels' own source on the CPU.
// Streams are synchronous. One is always being captured, and one belongs to a green context of 8 SMs.
//
// Its knobs: full_card refuses scratch memory; pageable lets the device read plain host memory; resets changes the
// context's id; load_status fails cuModuleLoadData; fail_launch counts down to a failure; and captures_elsewhere
// stands for a capture in another thread. Pools, spoiled_captures, waits, context_queries and widest_grid tell of its work.
#include <sys/mman.h>

#include <chrono>

#include "knobs.h"
#include "threads.h"
// The kernels come after the names that they use.
#include "tensor_cores.h"

#include "copy.cu"
#include "epilogue_f32.cu"
#include "epilogue_f64.cu"
#include "gemm_portable.cuh"
#include "transform_f32.cu"
#include "transform_f64.cu"

#include "skinny.h"

alignas(128) static u8 dynamic_shared[112 << 10];

// These are the manifest's variants.
#define PORTABLE_LOOPS(each) \
  each(mma_bf16, MmaLoop, BF16) each(mma_f16, MmaLoop, F16) each(mma_i8, MmaLoop, I8) each(fma_f32, FmaLoop, F32) each(fma_f64, FmaLoop, F64) each(fma_i8, FmaLoop, I8)
#define VARIANT(name, Loop, Core, Side, Argument) {#name, [](void* argument) { PortableBlock<Loop, Core, Side>::run(*static_cast<Argument*>(argument), dynamic_shared); }},
#define VARIANTS(name, Loop, Core)                                                                     \
  VARIANT(name##_128, Loop, Core, 128, PortableGemm) VARIANT(name##_64, Loop, Core, 64, PortableGemm) \
  VARIANT(name##_32, Loop, Core, 32, PortableGemm) VARIANT(name##_general, Loop, Core, 64, GeneralGemm)

namespace {
std::map<size_t, size_t> allocations;
thread_local bool has_context;
thread_local int capture_mode;
constexpr size_t captured_stream = 7, green_stream = 9;
constexpr int not_initialised = 3, out_of_memory = 2, invalid_context = 201, not_found = 500, launch_refused = 701, relaxed = 2;
bool initialised;

using Launcher = void (*)(void*);
template <class Argument>
Argument argument_of(void (*)(Argument));
#define ENTRY(name) {#name, [](void* argument) { name(*static_cast<decltype(argument_of(name))*>(argument)); }}
const std::map<std::string, Launcher> kernels = {
    ENTRY(copy),           ENTRY(pack_f32), ENTRY(pack_f64), ENTRY(epilogue_f32), ENTRY(epilogue_f64), ENTRY(sum_rows_f32),
    ENTRY(sum_rows_f64), ENTRY(generic_f32), ENTRY(generic_f64),
    ENTRY(transform_f32), ENTRY(transform_f64), ENTRY(complex_transform_f32), ENTRY(complex_transform_f64), PORTABLE_LOOPS(VARIANTS)
    VARIANT(fma_c32_general, FmaLoop, C32, 64, GeneralGemm) VARIANT(fma_c64_general, FmaLoop, C64, 64, GeneralGemm) SKINNY_VARIANTS
};

template <class T>
int answer(T* result, T value) {
  *result = value;
  return 0;
}

// A pool may be used during a capture in another thread only in the relaxed mode, and never on the captured stream.
void use_pool(size_t stream) { knob("spoiled_captures") += stream == captured_stream || (knob("captures_elsewhere") && capture_mode != relaxed); }

constexpr size_t page = 4096;
size_t mapped_bytes(size_t bytes) { return (bytes + page - 1) / page * page + page; }
}  // namespace

extern "C" {
int cuInit() { return answer(&initialised, true); }
int cuDriverGetVersion(int* version) { return answer(version, 12000); }
int cuGetErrorName(int, const char** name) { return answer<const char*>(name, "FAKE_ERROR"); }
int cuGetErrorString(int, const char** text) { return answer<const char*>(text, "a fake error"); }
int cuDevicePrimaryCtxRetain(size_t* context) { return answer<size_t>(context, 1); }
int cuDevicePrimaryCtxReset() { return knob("resets")++, 0; }
int cuCtxSetCurrent(size_t context) { return answer(&has_context, context != 0); }
int cuCtxGetCurrent(size_t* context) { return knob("context_queries")++, answer<size_t>(context, has_context); }
int cuCtxGetId(size_t, size_t* id) { return has_context ? answer<size_t>(id, 1 + knob("resets")) : invalid_context; }
int cuCtxGetDevice(int* device) { return answer(device, 0); }
int cuDeviceTotalMem_v2(size_t* bytes) { return answer<size_t>(bytes, 1 << 30); }
int cuDeviceGetName(char* name) { return !strcpy(name, "emulated GPU"); }
int cuDeviceGetAttribute(int* value, int attribute) {
  if (attribute == 88) return answer<int>(value, knob("pageable"));
  return answer(value, std::map<int, int>{{13, 1000000}, {16, 2}, {36, 100000}, {37, 64}, {38, 16 << 10}, {75, 8}, {97, 48 << 10}, {115, 1}}[attribute]);
}
int cuStreamIsCapturing(size_t stream, int* status) { return answer<int>(status, stream == captured_stream); }
int cuStreamGetGreenCtx(size_t stream, size_t* green) { return answer<size_t>(green, stream == green_stream); }
int cuGreenCtxGetDevResource(size_t, unsigned* resource) { return answer(resource + 24, 8u); }
int cuStreamSynchronize() { return knob("waits")++, 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), 0; }
int cuMemPoolCreate(size_t* pool) { return use_pool(0), knob("pools")++, answer<size_t>(pool, 1); }
int cuMemPoolDestroy() { return use_pool(0), knob("pools")--, 0; }
int cuMemPoolSetAttribute() { return 0; }
int cuModuleLoadData() { return knob("load_status"); }
int cuLibraryLoadData() { return 0; }
int cuLibraryGetModule() { return knob("load_status"); }
int cuKernelSetAttribute() { return 0; }
int cuFuncSetAttribute() { return 0; }

using Event = std::chrono::steady_clock::time_point;
int cuEventCreate(Event** event) { return answer(event, new Event); }
int cuEventRecord(Event* event) { return answer(event, std::chrono::steady_clock::now()); }
int cuEventQuery() { return 0; }
int cuEventSynchronize() { return 0; }
int cuEventElapsedTime(float* ms, Event* from, Event* to) { return answer(ms, std::chrono::duration<float, std::milli>(*to - *from).count()); }

// An allocation ends within 256 bytes of a page that cannot be touched.
int cuMemAlloc_v2(size_t* address, size_t bytes) {
  std::lock_guard held(lock);
  char* start = static_cast<char*>(mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (start == MAP_FAILED) return out_of_memory;
  char* end = start + mapped_bytes(bytes) - page;
  mprotect(end, page, PROT_NONE);
  *address = (size_t(end) - bytes) / 256 * 256;
  allocations[*address] = bytes;
  return 0;
}

int cuMemFree_v2(size_t address) {
  std::lock_guard held(lock);
  munmap(reinterpret_cast<void*>(address / page * page), mapped_bytes(allocations.at(address)));
  return !allocations.erase(address);
}

int cuMemAllocFromPoolAsync(size_t* address, size_t bytes, size_t, size_t stream) {
  use_pool(stream);
  if (knob("full_card") || cuMemAlloc_v2(address, bytes)) return out_of_memory;
  return !memset(reinterpret_cast<void*>(*address), 0xff, bytes);
}

int cuMemFreeAsync(size_t address, size_t stream) { return use_pool(stream), cuMemFree_v2(address); }
int cuMemsetD32Async(void* to, unsigned word, size_t) { return !memcpy(to, &word, 4); }
int cuMemsetD8Async(void* to, int byte, size_t bytes) { return !memset(to, byte, bytes); }
int cuMemcpyAsync(void* to, const void* from, size_t bytes) { return bytes && !memmove(to, from, bytes); }

int cuMemcpy2DAsync_v2(const size_t* request) {
  const size_t *from = request, *to = request + 7;
  auto run = [](const size_t* side, size_t i) { return reinterpret_cast<char*>((side[3] | side[4]) + i * side[6]); };
  for (size_t i = 0; i < request[15]; i++) memcpy(run(to, i), run(from, i), request[14]);
  return 0;
}

int cuMemcpy2D_v2(const size_t* request) { return cuMemcpy2DAsync_v2(request); }

int cuPointerGetAttributes(int count, const int*, int** results, size_t address) {
  std::lock_guard held(lock);
  auto after = allocations.upper_bound(address);
  bool inside = after != allocations.begin() && address - std::prev(after)->first <= std::prev(after)->second;
  return initialised ? answer(results[0], inside ? 2 : 0) | (count > 1 && answer(results[1], 0)) : not_initialised;
}

// As much of the runtime as the C harness and the corpus player use.
int cudaMalloc(size_t* address, size_t bytes) { return cuInit() | cuCtxSetCurrent(1) | cuMemAlloc_v2(address, bytes + !bytes); }
int cudaFree(size_t address) { return address && cuMemFree_v2(address); }
int cudaMemcpy(void* to, const void* from, size_t bytes) { return cuMemcpyAsync(to, from, bytes); }
int cudaDeviceSynchronize() { return 0; }

// A module's function ends with its context, and a library's kernel does not.
struct Function {
  Launcher launch;
  long context;
};

int cuLibraryGetKernel(Function** kernel, size_t, const char* name) { return kernels.count(name) ? answer(kernel, new Function{kernels.at(name), 0}) : not_found; }

int cuModuleGetFunction(Function** function, size_t module, const char* name) {
  int status = cuLibraryGetKernel(function, module, name);
  return status ? status : answer(&(*function)->context, 1 + knob("resets"));
}

int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned, unsigned block, unsigned, unsigned, unsigned, size_t, void** arguments) {
  std::lock_guard held(lock);
  if (function->context && function->context != 1 + knob("resets")) return invalid_context;
  if (is_due("fail_launch")) return launch_refused;
  knob("widest_grid") = max<long>(knob("widest_grid"), x);
  fibers::kernel = [=] { function->launch(arguments[0]); };
  gridDim = {x, y};
  for (blockIdx.y = 0; blockIdx.y < y; blockIdx.y++) {
    for (blockIdx.x = 0; blockIdx.x < x; blockIdx.x++) fibers::run_block(block);
  }
  return 0;
}
}
