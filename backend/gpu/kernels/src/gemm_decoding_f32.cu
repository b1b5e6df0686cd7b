// The decoding GEMM for f32, which it multiplies as f64. It has its own name because the deep route chooses it.
#include "gemm_decoding.cu"
