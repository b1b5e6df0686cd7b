// Enough of CUDA C++ to run the portable kernels on the CPU: a block's threads take turns.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>

#define __CUDA_ARCH__ 0
#define __global__
#define __device__
#define __grid_constant__
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

using std::fma;
using std::max;
using std::min;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct float4 {
  float x, y, z, w;
};
struct float2 {
  float x, y;
};
inline struct Index {
  unsigned x, y;
} threadIdx, blockIdx;
alignas(1024) inline Index gridDim;  // addresses of shared memory count from it

template <class To, class From>
To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

constexpr auto __uint_as_float = same_bits<float, unsigned>;
constexpr auto __float_as_uint = same_bits<unsigned, float>;
constexpr auto __longlong_as_double = same_bits<double, long long>;
constexpr auto __double_as_longlong = same_bits<long long, double>;

// A GPU faults on a misaligned load.
template <class T>
T __ldg(const T* address) {
  if (reinterpret_cast<size_t>(address) % sizeof(T)) abort();
  return *address;
}

template <class T>
T __ldca(const T* address) {
  return __ldg(address);
}
#define __ldcg __ldca

template <class T>
void __stwb(T* address, T value) {
  if (reinterpret_cast<size_t>(address) % sizeof(T)) abort();
  *address = value;
}

inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline double __dmul_rn(double x, double y) { return x * y; }
inline unsigned __umulhi(unsigned x, unsigned y) { return size_t(x) * y >> 32; }
inline size_t __umul64hi(size_t x, size_t y) { return __uint128_t(x) * y >> 64; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return (size_t(high) << 32 | low) >> shift; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= ((size_t(high) << 32 | low) >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

inline int __dp4a(int x, int y, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += static_cast<signed char>(x >> i) * static_cast<signed char>(y >> i);
  return sum;
}

inline float __fdividef(float x, float y) { return x / y; }
#define __expf expf

// The portable kernels vote only where all lanes agree, or where a lane alone would do the same.
inline unsigned __activemask() { return 1; }
inline bool __all_sync(unsigned, bool vote) { return vote; }
constexpr auto __any_sync = __all_sync;

// Shared memory is static, and so lies within 2 GiB of any other variable.
inline size_t __cvta_generic_to_shared(const void* pointer) { return size_t(pointer) - size_t(&gridDim); }
inline void* __cvta_shared_to_generic(int address) { return reinterpret_cast<void*>(size_t(&gridDim) + address); }

// Its one use is on a value that all lanes have.
inline unsigned __shfl_sync(unsigned, unsigned value, int) { return value; }

// Only other kernels use these.
void __syncwarp();

inline void __nanosleep(unsigned) {}

inline void __threadfence() {}
inline unsigned atomicExch(unsigned* word, unsigned value) { return std::exchange(*word, value); }
inline void atomicMax(unsigned* word, unsigned value) { *word = max(*word, value); }

// Each thread has a stack of its own. The builtin jumps switch between them without a system call.
namespace fibers {
using Place = void* [5];
inline Place scheduler, places[256];
inline bool finished[256], at_barrier[256];
inline std::function<void()> kernel;

[[gnu::noinline]] inline void jump(Place to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] inline void swap(Place from, Place to) {
  if (!__builtin_setjmp(from)) jump(to);
}

inline void serve() {
  for (unsigned self = threadIdx.x;; finished[self] = true) {
    swap(places[self], scheduler);
    kernel();
  }
}

[[gnu::noinline]] inline void start() {
  constexpr size_t stack_bytes = 64 << 10;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(stack_bytes), 0, stack_bytes};
  makecontext(&context, serve, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

inline void run_block(unsigned threads) {
  std::fill_n(finished, threads, false);
  for (bool waiting = true; waiting;) {
    bool running = waiting = false;
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {
      if (!places[threadIdx.x][0] && !places[threadIdx.x][1]) start();
      if (!finished[threadIdx.x] && !at_barrier[threadIdx.x]) swap(scheduler, places[threadIdx.x]);
      waiting |= !finished[threadIdx.x], running |= !finished[threadIdx.x] && !at_barrier[threadIdx.x];
    }
    if (!running) std::fill_n(at_barrier, threads, false);
  }
}

// yield lets every other thread that is not at the barrier take a turn.
inline void yield() { swap(places[threadIdx.x], scheduler); }
}  // namespace fibers

inline void __syncthreads() { fibers::at_barrier[threadIdx.x] = true, fibers::yield(); }
