// The skinny variants of manifest.txt, as entries of the emulated driver's table of kernels.
#pragma once
#include "gemm_deep.cuh"
#include "gemm_shallow.cuh"

#define SHALLOW(type, Core, Loop, Rows, Cols) \
  {"shallow_" #type "_" #Rows "_" #Cols, [](void* g) { ShallowBlock<Loop, Core, Rows, Cols, shallow_threads>(*static_cast<ShallowGemm*>(g), dynamic_shared).run(); }},
#define DEEP(type, Core, Rows, Cols)                                                                                                     \
  {"deep_" #type "_" #Rows "_" #Cols, [](void* g) { DeepBlock<Core, Rows, Cols>(*static_cast<DeepGemm*>(g), dynamic_shared).run(); }}, \
  {"deep_" #type "_" #Rows "_" #Cols "_combine", [](void* g) { DeepBlock<Core, 16, 8>::combine(*static_cast<DeepParts*>(g)); }},
#define REAL_VARIANTS(type, Core) SHALLOW(type, Core, ThreadLoop, 2, 2) SHALLOW(type, Core, WarpLoop, 16, 16) DEEP(type, Core, 16, 8)
#define FLOAT_VARIANTS(type, Core) REAL_VARIANTS(type, Core) SHALLOW(type, Core, ThreadLoop, 1, 1) SHALLOW(type, Core, ThreadLoop, 4, 4) DEEP(type, Core, 32, 16)
#define NARROW_VARIANTS(type, Core) FLOAT_VARIANTS(type, Core) SHALLOW(type, Core, WarpLoop, 32, 16) DEEP(type, Core, 32, 8) DEEP(type, Core, 32, 32)
#define SKINNY_VARIANTS NARROW_VARIANTS(bf16, BF16) NARROW_VARIANTS(f16, F16) FLOAT_VARIANTS(f32, F32) REAL_VARIANTS(f64, F64) SHALLOW(i8, I8, ThreadLoop, 2, 2)
