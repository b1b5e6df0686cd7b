// What the stand-ins for NVIDIA's libcublasLt and libcublas add to the public interface.
#ifndef FAKE_H
#define FAKE_H

#include <cublasLt.h>

// Two of NVIDIA's private names, with made-up signatures. The first returns the number of the fake that
// answers. The second has more arguments of each class than there are registers, and weighs them all.
int cublasLtCtxInit(void);
double cublasLtSSSMatmul(long, long, long, long, long, long, long, long, long, long, double, double, double, double,
                         double, double, double, double, double, double);

enum { FAKE_VERSION = 130099, FAKE_STATUS = 99 };

int fake_cublas_version(void);
int fake_cublas_matmul(void);
int fake_cublas_create(cublasLtMatrixTransformDesc_t* desc);
cublasStatus_t fake_cublas_destroy(cublasLtMatrixTransformDesc_t desc); // a tail call

#endif
