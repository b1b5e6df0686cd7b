// The tensor-core GEMM for Hopper, which reads and writes every operand where it is. A block stays on its SM and takes tile after tile
// of 128 columns. Two warpgroups each multiply 64 of them, and one shifts what the TMA cannot fetch. The warps of the last
// fetch or copy the factors, move the other matrices, and schedule.
// Each element is summed in one fixed order, so its bits do not depend on the tile, the alignment or the sizes around it.
#include "epilogue/fragment.cuh"
#include "epilogue/mover.cuh"
#include "loader/swizzled_panel.cuh"

template <Type In, Summation How, class Sum, Type Narrow, int MostChunks>
class WgmmaBlock {
  static constexpr int size = In == BF16 || In == F16 ? 2 : 1, stage_depth = run_bytes / size, row_blocks = (MostChunks + 1) / 2;
  static constexpr int consumer_warps = 8, fetcher = consumer_warps + COPIES * shifter_warps, first_mover = fetcher + (COPIES ? copier_warps : 1);
  static constexpr int scheduler = fetcher + 3, mover_warps = scheduler - first_mover;
  static constexpr int jobs_at = SHARED - control_bytes, handover_at = jobs_at + JobRing::bytes, barriers_at = handover_at + Handover::bytes;
  static_assert(barriers_at + JobRing::barrier_bytes + StageRing::barrier_bytes <= SHARED);

  const WgmmaGemm& g;
  u32 shared, warp = warp_id();
  JobRing jobs = {shared + jobs_at, shared + barriers_at};
  StageRing ring = {g, shared, shared + barriers_at + JobRing::barrier_bytes};
  Handover handover = {g, shared, shared + handover_at};
  bool copies = COPIES && !(u32(g.a.mapped) && u32(g.b.mapped));

  __device__ static bool is_elected() {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
  }

  __device__ void fetch_stage(const MappedPanel<size>& a, const MappedPanel<size>& b, int stage) const {
    if (is_elected()) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(ring.full().address), "r"(a.bytes + b.bytes) : "memory");
      a.template fetch<row_blocks>(ring.buffer(), ring.full(), stage), b.template fetch<2>(ring.buffer(), ring.full(), stage);
    }
    __syncwarp();
  }

  __device__ __forceinline__ void fetch() {
    each_job(jobs, [&](const TileJob& job, int stages) {
      MappedPanel<size> a(g, job, true), b(g, job, false);
#pragma unroll 1
      for (int stage = 0; stage < stages; stage++, ring.turn()) ring.await_empty(), fetch_stage(a, b, stage);
    });
  }

  // The first copier also fetches a factor that is mapped.
  __device__ __forceinline__ void copy() {
    bool fetches = warp == fetcher && (u32(g.a.mapped) || u32(g.b.mapped));
    each_job(jobs, [&](const TileJob& job, int stages) {
      MappedPanel<size> mapped_a(g, job, true), mapped_b(g, job, false);
      CopiedPanel<size, row_blocks> a(g, job, true);
      CopiedPanel<size, 2> b(g, job, false);
#pragma unroll 1
      for (int stage = 0; stage < stages; stage++, ring.turn()) {
        ring.await_empty();
        if (fetches) fetch_stage(mapped_a, mapped_b, stage);
        a.copy(ring.buffer()), b.copy(ring.buffer());
        ring.landed().arrive_after_copies();
        ring.landed().arrive();  // for the bytes at a matrix's end
      }
    });
  }

  __device__ __forceinline__ void shift() {
    each_job(jobs, [&](const TileJob& job, int stages) {
      ShiftedPanel<size> a(g, job, true), b(g, job, false);
#pragma unroll 1
      for (int left = job.place.depth; stages > 0; stages--, left -= stage_depth, ring.turn()) {
        ring.await_landed();
        a.finish(ring.buffer(), stages, left), b.finish(ring.buffer(), stages, left);
        fence_async_proxy();
        ring.full().arrive();
      }
    });
  }

  __device__ __forceinline__ void consume() {
    Sum sums[MostChunks * chunk_sums];
    StageLoop<In, How, Sum, MostChunks> loop = {g, ring, warp / 4, sums};
    FragmentEpilogue<Sum, Narrow, MostChunks, size == 2> epilogue(g, handover);
    each_job(jobs, [&](const TileJob& job, int stages) INLINED {
      loop.multiply(job, stages);
      epilogue.write(sums, uniform(job.place.chunks));
    });
    epilogue.publish_amaxes();
  }

  // A warp makes its barriers one at a time, so each has only a few.
  __device__ void prepare() const {
    if (!is_elected()) return;
    bool fetches = u32(g.a.mapped) || u32(g.b.mapped);
    if (warp < consumer_warps) {
#pragma unroll 1
      for (int slot = warp; slot < int(g.slots); slot += consumer_warps) ring.init(slot, fetches + (copies ? shifter_warps : 0), consumer_warps, copies ? 33 * copier_warps : 0);
      if (warp < JobRing::slots) jobs.init(warp, 1, consumer_warps + mover_warps + (copies ? shifter_warps + copier_warps : 1));
    } else if (warp == first_mover) {
      Handover(handover).init(33 * mover_warps, consumer_warps);
    } else if (warp == fetcher) {
      if (u32(g.a.mapped)) asm volatile("prefetch.tensormap [%0];" ::"l"(&g.a_map) : "memory");
      if (u32(g.b.mapped)) asm volatile("prefetch.tensormap [%0];" ::"l"(&g.b_map) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

 public:
  static constexpr int threads = 32 * (scheduler + 1);

  __device__ WgmmaBlock(const WgmmaGemm& g, const void* memory) : g(g), shared(shared_address(memory)) {}

  __device__ __forceinline__ void run() {
    Array array;
    if (warp == scheduler) array = own_array(g);
    touch(g);
    prepare();
    __syncthreads();
    if (warp < consumer_warps) {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COPIES ? 184 : 208));
      consume();
    } else if (warp < fetcher) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 64;");
      if (copies) shift();
    } else {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 80;");
      if (warp == scheduler) schedule<stage_depth>(g, array, jobs);
      else if (warp >= first_mover) move_rounds<mover_warps, size == 2>(g, jobs, handover, threadIdx.x - 32 * first_mover);
      else if (copies) copy();
      else if (warp == fetcher) fetch();
    }
  }
};

using bf16 = WgmmaBlock<BF16, SUMS, float, BF16, ROWS / chunk_rows>;
using f16 = WgmmaBlock<F16, SUMS, float, F16, ROWS / chunk_rows>;
using i8 = WgmmaBlock<I8, SUMS, int, BF16, ROWS / chunk_rows>;
using fp8 = WgmmaBlock<E4M3, SUMS, float, BF16, ROWS / chunk_rows>;

extern "C" __global__ void __launch_bounds__(TYPE::threads, 1) wgmma_gemm(const __grid_constant__ WgmmaGemm g) {
  extern __shared__ __align__(1024) u8 shared[];
  TYPE(g, shared).run();
}
