"""PyTorch, JAX and CuPy give the same answers under `blaslt run` as without it."""

import json
import re
import tempfile
import unittest
from pathlib import Path

import routes
from launch import BUILD, start

THROUGH_US = {"graph", "linear", "linear_deep", "linear_f32", "mm", "bmm", "addmm_activation", "scaled_mm", "int_mm", "training", "compiled"}
# The others' products stay with NVIDIA's kernels, or are cuSOLVER's.
MAY_CHANGE_BITS = {"linear_f32", "training", "linear_deep", "lstm"}
OWN_ROUTES = {"ragged_graph": "wgmma", "ragged_streams": "wgmma", "ragged_mm": "wgmma", "ragged_chain": "ragged", "ragged_chain_graph": "ragged"}
# XLA would otherwise generate its own kernel for a small product.
JAX_THROUGH_LT = "--xla_gpu_enable_triton_gemm=false --xla_gpu_enable_cublaslt=true"


class Clients(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # With no log, the front replays repeated calls.
        cls.torch = [start("torch_client.py", ours=False), start("torch_client.py", "--trace", ours=True), start("torch_client.py", ours=True)]
        cls.solve = start("torch_client.py", "solve", ours=True, LD_DEBUG="bindings", LD_DEBUG_OUTPUT=str(cls.folder / "bindings"))
        cls.others = {
            (name, flags): start("other_clients.py", name, ours=True, options=("--profile", "--save", str(cls.folder / f"{name}{len(flags)}")),
                                 XLA_PYTHON_CLIENT_PREALLOCATE="false", XLA_FLAGS=flags)
            for name, flags in [("jax_layer", JAX_THROUGH_LT), ("jax_graph", JAX_THROUGH_LT), ("jax_graph", ""), ("jax_vocabulary", ""), ("cupy_product", "")]
        }

    def output(self, process):
        text = process.communicate()[0]
        self.assertEqual(process.returncode, 0, text[-2000:])
        return text

    def test_pytorch(self):
        results = ([json.loads(line) for line in self.output(process).splitlines()] for process in self.torch)
        for theirs, ours, untraced in zip(*results, strict=True):
            name, taken = ours["name"], ours["routes"]
            print(f"{name}: {taken}")
            with self.subTest(name):
                self.assertEqual(untraced["digest"], ours["digest"])
                if name not in MAY_CHANGE_BITS or routes.are_nvidias(taken):
                    self.assertEqual(ours["digest"], theirs["digest"])
                self.assertFalse([route for route in taken if not route.startswith(("cuda ", "cublas")) or "failed" in route])
                self.assertTrue(taken or name not in THROUGH_US)
                if name in OWN_ROUTES:
                    self.assertTrue(any(route.startswith("cuda " + OWN_ROUTES[name]) for route in taken))

    def test_jax_and_cupy_show_in_the_profile(self):
        products = {"jax_layer": "epilogue=gelu_bias", "jax_graph": "4095x4095x4095", "jax_vocabulary": "30522", "cupy_product": "768x256x512"}
        for (name, flags), process in self.others.items():
            with self.subTest(name, flags=flags):
                self.output(process)
                self.assertIn(products[name], (self.folder / f"{name}{len(flags)}").read_text())

    def test_cusolver_is_forwarded(self):
        """Its calls are not traced, since our front forwards them. The loader shows that they come to it."""
        self.output(self.solve)
        bindings = "".join(log.read_text() for log in self.folder.glob("bindings*"))
        self.assertTrue(re.search(r"libcusolver\.so\.\d+ \S+ to " + re.escape(str(BUILD)), bindings))


if __name__ == "__main__":
    unittest.main()
