"""Imports and uses packages in the order given, and then uses each again.

    use_packages.py MODEL [--rtld_global] PACKAGE...

MODEL is //tools/dev/consumers:model.onnx. `--rtld_global` loads every package but Larder so that
its symbols come before those of whatever is loaded later.
"""

import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np

MODEL = sys.argv[1]
INPUTS = {"features": np.array([[1, 2], [3, 4]], np.float32), "ids": np.array([2, 0])}
SCORES = [7, 15]
expect = unittest.TestCase()


def use_larder() -> None:
    import larder

    with tempfile.TemporaryDirectory() as folder:
        # The store brings RocksDB and its compression libraries into play.
        store = f"rocksdb:{folder}/rows"
        ctl = [f"{larder.__path__[0]}/_bin/larder-ctl", "store", "import", MODEL]
        subprocess.run([*ctl, f"--store={store}"], check=True, capture_output=True)
        session = larder.InferenceSession(MODEL, store=store, cache_dir=f"{folder}/cache")
        np.testing.assert_allclose(session.run(None, INPUTS)[0], SCORES, rtol=1e-5)
        with expect.assertRaises(IndexError):
            session.run(None, INPUTS | {"ids": np.array([2, 3])})
        del session
    # The model's Det node falls back, and it must be to the package's own ONNX Runtime.
    with open("/proc/self/maps") as maps:
        own_copy = os.path.join(larder.__path__[0], "_lib/larder-libonnxruntime.so.1")
        expect.assertIn(os.path.realpath(own_copy), maps.read())


def use_torch() -> None:
    import torch

    expect.assertEqual((torch.ones(64, 64) @ torch.ones(64, 64)).sum().item(), 64**3)
    with expect.assertRaises(RuntimeError):
        torch.ones(2) @ torch.ones(3)


def use_onnx() -> None:
    import onnx

    model = onnx.shape_inference.infer_shapes(onnx.load(MODEL), strict_mode=True)
    expect.assertIn("matrices", [value.name for value in model.graph.value_info])
    with expect.assertRaises(onnx.checker.ValidationError):
        onnx.checker.check_model(onnx.ModelProto())


def use_onnxruntime() -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    np.testing.assert_allclose(session.run(None, INPUTS)[0], SCORES, rtol=1e-5)


def use_pyarrow() -> None:
    import pyarrow
    import pyarrow.parquet

    # If the file were a Python object, a thread of pyarrow could drop it at exit, and then abort.
    table, file = pyarrow.table({"ids": INPUTS["ids"]}), pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(table, file, compression="zstd")
    expect.assertEqual(pyarrow.parquet.ParquetFile(file.getvalue()).read(), table)


def use_grpc() -> None:
    import grpc

    reverse = grpc.unary_unary_rpc_method_handler(lambda request, _: request[::-1])
    service = grpc.method_handlers_generic_handler("Text", {"Reverse": reverse})
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        expect.assertEqual(channel.unary_unary("/Text/Reverse")(b"abc", timeout=60), b"cba")
    server.stop(None).wait()


def main() -> None:
    usual = sys.getdlopenflags()
    for_others = usual | os.RTLD_GLOBAL if "--rtld_global" in sys.argv else usual
    for package in 2 * [word for word in sys.argv[2:] if word != "--rtld_global"]:
        sys.setdlopenflags(usual if package == "larder" else for_others)
        globals()[f"use_{package}"]()


if __name__ == "__main__":
    main()
