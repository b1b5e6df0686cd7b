// What the tensor-core kernels need of the machine: barriers, rings of buffers, and loads and stores with no branch.
#pragma once
#include "numbers.cuh"

constexpr u32 all_lanes = ~0u;
constexpr bool hopper = __CUDA_ARCH__ >= 900;

__device__ inline u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

__device__ inline u32 lane_id() { return threadIdx.x % 32; }

// The shuffle tells the compiler that all lanes agree, so that what follows from this stays in uniform registers.
__device__ inline u32 warp_id() { return __shfl_sync(all_lanes, threadIdx.x / 32, 0); }

// An mbarrier in shared memory.
struct Barrier {
  u32 address;

  __device__ void init(int arrivals) const { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory"); }

  // The whole warp counts as one arrival.
  __device__ void arrive() const {
    __syncwarp();
    asm volatile("{ .reg .pred p; .reg .b64 state; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 state, [%0]; }"
                 :: "r"(address), "r"(lane_id()) : "memory");
  }

  // Each thread arrives once its copies so far have.
  __device__ void arrive_after_copies() const { asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(address) : "memory"); }

  __device__ void await(u32 parity) const {
#define AWAIT(how) asm volatile("{ .reg .pred p; again: mbarrier." how ".parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(address), "r"(parity) : "memory")
    if constexpr (hopper) AWAIT("try_wait");
    else AWAIT("test_wait");
  }
};

// A Ring is one side's place in Slots buffers of shared memory, each of which is full, and then empty, once a lap.
template <int Slots, int Bytes>
struct Ring {
  static constexpr int slots = Slots, bytes = Slots * Bytes, barrier_bytes = Slots * 16;
  u32 buffers, barriers, index = 0, lap = 0;

  __device__ void init(int writers, int readers) const {
    if (threadIdx.x < 2 * Slots) Barrier{barriers + threadIdx.x * 8}.init(threadIdx.x % 2 ? readers : writers);
  }

  __device__ void init(int slot, int writers, int readers) const {
    Barrier{barriers + slot * 16}.init(writers), Barrier{barriers + slot * 16 + 8}.init(readers);
  }

  __device__ u32 buffer() const { return buffers + index * Bytes; }
  __device__ Barrier full() const { return {barriers + index * 16}; }
  __device__ Barrier empty() const { return {barriers + index * 16 + 8}; }
  __device__ void await_full() const { full().await(lap); }
  __device__ void await_empty() const { empty().await(lap ^ 1); }

  __device__ void turn() {
    if (++index == Slots) index = 0, lap ^= 1;
  }
};

// touch brings a kernel's argument into the constant cache, a line for each warp. Otherwise each miss waits for the last.
template <class Argument>
__device__ inline void touch(const Argument& argument) {
  u32 word = reinterpret_cast<const u32*>(&argument)[min(warp_id() * 16, u32(sizeof argument / 4 - 1))];
  if (word == 0xfedcba98) __nanosleep(0);  // a use, so that the load stays
}

// A launch may overlap the stream's last kernel up to here.
__device__ inline void await_earlier_kernels() {
  if constexpr (hopper) asm volatile("griddepcontrol.wait;" ::: "memory");
}

__device__ inline void admit_next_kernel() {
  if constexpr (hopper) asm volatile("griddepcontrol.launch_dependents;");
}

// What a thread stored in shared memory becomes visible to wgmma and the TMA.
__device__ inline void fence_async_proxy() {
  if constexpr (hopper) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The thread's bulk stores have read their shared memory.
__device__ inline void await_bulk_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

template <class T>
__device__ inline T& shared_at(u32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

// These touch global memory only if index < limit. nvcc would make a branch of each such test, and it hangs on
// __cvta_global_to_generic.
#define IF_BELOW(access) "{ .reg .pred p; setp.lt.s32 p, %2, %3; @p " access "; }"

__device__ inline float load_global(i64 address, int index = 0, int limit = 1) {
  float x = 0;
#ifdef __CUDACC__
  asm volatile(IF_BELOW("ld.global.f32 %0, [%1]") : "+f"(x) : "l"(address), "r"(index), "r"(limit) : "memory");
#else  // the emulated GPU
  if (index < limit) x = __ldg(reinterpret_cast<const float*>(address));
#endif
  return x;
}

__device__ inline void store_global(i64 address, float x, int index, int limit) {
  asm volatile(IF_BELOW("st.global.f32 [%0], %1") ::"l"(address), "f"(x), "r"(index), "r"(limit) : "memory");
}

__device__ inline void store_global(i64 address, float2 x, int index, int limit) {
  asm volatile(IF_BELOW("st.global.v2.f32 [%0], {%1, %4}") ::"l"(address), "f"(x.x), "r"(index), "r"(limit), "f"(x.y) : "memory");
}

// matrix_at finds a matrix of a batch, behind an array of pointers or at a stride.
template <class Batch>
__device__ inline i64 matrix_at(const Batch& b, u32 batch) {
  return u32(b.indirect) ? __ldg(reinterpret_cast<const i64*>(b.data) + batch) : b.data + batch * b.stride;
}
