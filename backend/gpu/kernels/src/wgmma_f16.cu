// Each type is a module of its own, so that a program compiles only the one that it uses.
#include "gemm_wgmma.cuh"

KERNELS(wgmma_f16, F16, float, F16Out)
