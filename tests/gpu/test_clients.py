"""PyTorch, JAX and CuPy give the same answers with blaslt as without it."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from launch import LIBRARY, start

ALWAYS_THROUGH_US = {"graph", "linear", "linear_deep", "linear_f32", "addmm_activation", "scaled_mm", "int_mm", "training"}
THROUGH_US_IF_PREFERRED = {"mm", "bmm", "compiled"}
OWN_ROUTES = {"ragged_graph": "staged", "ragged_streams": "staged", "ragged_chain": "ragged", "ragged_chain_graph": "ragged"}


class Clients(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.torch = {
            (prefer, ours): start("torch_client.py", *["--trace"] * ours, ours=ours, TORCH_BLAS_PREFER_CUBLASLT=prefer)
            for prefer in "01"
            for ours in (False, True)
        }
        # With no log, the front replays repeated calls.
        cls.untraced = start("torch_client.py", ours=True, TORCH_BLAS_PREFER_CUBLASLT="1")
        # XLA would otherwise generate its own kernel for so small a product.
        cls.jax = start("other_clients.py", "jax", ours=True, CUBLASLT_LOG_MASK="3", XLA_PYTHON_CLIENT_PREALLOCATE="false",
                        XLA_FLAGS="--xla_gpu_enable_triton_gemm=false --xla_gpu_enable_cublaslt=true")

    def output(self, process):
        text = process.communicate()[0]
        self.assertEqual(process.returncode, 0, text[-2000:])
        return text

    def test_pytorch(self):
        for prefer in "01":
            theirs, ours = ([json.loads(line) for line in self.output(self.torch[prefer, on]).splitlines()] for on in (False, True))
            for expected, got in zip(theirs, ours, strict=True):
                name, routes = got["name"], got["routes"]
                print(f"prefer={prefer} {name}: {routes}")
                with self.subTest(name, prefer=prefer):
                    self.assertEqual(got["digest"], expected["digest"])
                    self.assertFalse([route for route in routes if not route.startswith("cuda ")])
                    if name in ALWAYS_THROUGH_US or (prefer == "1" and name in THROUGH_US_IF_PREFERRED):
                        self.assertEqual(routes, ["cuda direct"])
                    if name in OWN_ROUTES:
                        self.assertTrue(any(route.startswith("cuda " + OWN_ROUTES[name]) for route in routes))
        untraced = [json.loads(line)["digest"] for line in self.output(self.untraced).splitlines()]
        self.assertEqual(untraced, [result["digest"] for result in theirs])

    def test_jax(self):
        self.assertRegex(self.output(self.jax), r"epilogue=gelu_bias.* -> cuda direct")

    def assert_forwarded(self, library, *client):
        """The library's calls are not traced, since our front forwards them. The loader shows that they come to it."""
        with tempfile.TemporaryDirectory() as folder:
            self.output(start(*client, ours=True, LD_DEBUG="bindings", LD_DEBUG_OUTPUT=folder + "/log"))
            bindings = "".join(log.read_text() for log in Path(folder).iterdir())
        self.assertTrue(re.search(library + r"\.so\.\d+ \S+ to " + re.escape(str(LIBRARY)), bindings))

    def test_cupy(self):
        self.assert_forwarded("libcublas", "other_clients.py", "cupy")

    def test_solve(self):
        self.assert_forwarded("libcusolver", "torch_client.py", "solve")


if __name__ == "__main__":
    unittest.main()
