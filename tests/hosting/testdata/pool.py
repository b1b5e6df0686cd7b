"""Multiplies in a parent and in multiprocessing's workers, with each start method."""

import ctypes
import faulthandler
import multiprocessing
import os
import sys

SIZE = 256
COMPUTE_32F, R_32F = 68, 0

library = ctypes.CDLL(sys.argv[1])


def multiply(value: int) -> float:
    """Returns the one distinct element of A times A, where A is filled with value."""
    handle, desc, layout = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    size = ctypes.c_uint64(SIZE)
    matrix = ctypes.c_float * (SIZE * SIZE)
    a, d = matrix(*[value] * (SIZE * SIZE)), matrix()
    one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
    assert library.cublasLtCreate(ctypes.byref(handle)) == 0
    assert library.cublasLtMatmulDescCreate(ctypes.byref(desc), COMPUTE_32F, R_32F) == 0
    assert (
        library.cublasLtMatrixLayoutCreate(
            ctypes.byref(layout), R_32F, size, size, size
        )
        == 0
    )
    operands = (one, a, layout, a, layout, zero, d, layout, d, layout)
    assert (
        library.cublasLtMatmul(
            handle, desc, *operands, None, None, ctypes.c_size_t(0), None
        )
        == 0
    )
    (element,) = set(d)
    return float(element)


def main() -> None:
    faulthandler.enable()
    os.environ["BLASLT_THREADS"] = "2"
    assert multiply(1) == SIZE
    for method in ("fork", "forkserver", "spawn"):
        with multiprocessing.get_context(method).Pool(3, maxtasksperchild=1) as pool:
            assert pool.map(multiply, range(6), chunksize=1) == [
                SIZE * v * v for v in range(6)
            ]
        assert multiply(2) == SIZE * 4
        print("ok")


if __name__ == "__main__":
    main()
