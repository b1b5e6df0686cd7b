// Sizes that no memory could hold, for the test and the benchmark of refusals.
#pragma once

#include "product.h"

typedef struct {
  const char *name, *reason;
  int64_t m, n, k, ld, batch, stride;  // ld and stride are those of every matrix
} absurd;

static const absurd absurd_sizes[] = {
    {"2^31 rows", "over the limit", 1ll << 31, 1, 1, 1ll << 31, 1, 0},
    {"2^64 - 1 a side", "over the limit", -1, -1, -1, INT64_MAX, 1, 0},
    {"2^31 - 1 a side", "overflows", INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX, 1, 0},
    {"an ld of 2^62", "overflows", 8, 8, 8, 1ll << 62, 1, 0},
    {"a stride of -2^63", "overflows", 8, 8, 8, 8, 2, INT64_MIN},
    {"2^31 - 1 batches of 2^20 elements", "overflows", 1024, 1024, 1024, 1024, INT32_MAX, 1 << 20},
    {"2^31 - 1 batches that overlap", "overlap", 2, 60000, 2, 1836311903, INT32_MAX, 46368},
    {"a negative batch count", "batch count", 8, 8, 8, 8, INT32_MIN, 64},
};

static inline void make_absurd(const product* p, const absurd* sizes) {
  const struct {
    cublasLtMatrixLayout_t layout;
    int64_t rows, cols;
  } matrices[] = {{p->a.layout, sizes->m, sizes->k}, {p->b.layout, sizes->k, sizes->n},
                  {p->c.layout, sizes->m, sizes->n}, {p->d.layout, sizes->m, sizes->n}};
  EACH(m, matrices) {
    SET(MatrixLayout, m->layout, CUBLASLT_MATRIX_LAYOUT_ROWS, int64_t, m->rows);
    SET(MatrixLayout, m->layout, CUBLASLT_MATRIX_LAYOUT_COLS, int64_t, m->cols);
    SET(MatrixLayout, m->layout, CUBLASLT_MATRIX_LAYOUT_LD, int64_t, sizes->ld);
    SET(MatrixLayout, m->layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, (int32_t)sizes->batch);
    SET(MatrixLayout, m->layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, sizes->stride);
  }
}
