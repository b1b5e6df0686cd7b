"""Runs one product in JAX or CuPy, and checks it against NumPy."""

import sys

import numpy as np

random = np.random.default_rng(0)
x, weight, bias = (random.standard_normal(shape).astype(np.float16) for shape in ((256, 512), (512, 768), (768,)))
exact = x.astype(np.float64) @ weight.astype(np.float64)

if sys.argv[1] == "jax":
    import jax

    result = np.asarray(jax.jit(lambda x, weight, bias: jax.nn.gelu(x @ weight + bias))(x, weight, bias))
    exact += bias
    exact *= (1 + np.tanh(np.sqrt(2 / np.pi) * (exact + 0.044715 * exact**3))) / 2
else:
    import cupy

    result = cupy.asnumpy(cupy.asarray(x) @ cupy.asarray(weight))

np.testing.assert_allclose(result, exact, rtol=2e-3, atol=5e-2)
