// The ring of the wgmma GEMM's stages, whose size the host chooses.
#pragma once
#include "../arguments_wgmma.cuh"
#include "../sync.cuh"

class StageRing {
  const WgmmaGemm& g;
  u32 buffers, barriers, offset = 0, index = 0, lap = 0;

 public:
  static constexpr int barrier_bytes = 32 * most_slots;

  __device__ StageRing(const WgmmaGemm& g, u32 buffers, u32 barriers) : g(g), buffers(buffers), barriers(barriers) {}

  __device__ void init(int slot, int writers, int readers, int copiers) const {
    Barrier{barriers + slot * 32}.init(writers), Barrier{barriers + slot * 32 + 8}.init(readers);
    if (copiers) Barrier{barriers + slot * 32 + 16}.init(copiers);
  }

  __device__ u32 buffer() const { return buffers + offset; }
  __device__ Barrier full() const { return {barriers + index * 32}; }
  __device__ Barrier empty() const { return {barriers + index * 32 + 8}; }
  // What is copied has landed before it is shifted, and only then is the stage full.
  __device__ Barrier landed() const { return {barriers + index * 32 + 16}; }
  __device__ void await_full() const { full().await(lap); }
  __device__ void await_empty() const { empty().await(lap ^ 1); }
  __device__ void await_landed() const { landed().await(lap); }

  __device__ void turn() {
    offset += u32(g.stage_bytes);
    if (++index == u32(g.slots)) offset = index = 0, lap ^= 1;
  }
};
