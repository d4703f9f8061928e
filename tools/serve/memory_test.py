"""Floods the larder-serve binary with large requests, and watches its memory.

memory_test.py LARDER_SERVE small|soak [UNITTEST_ARGUMENT...]

The small form has a sixteenth of the soak's sizes.
"""

import collections
import http.client
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import onnx
from tritonclient.grpc import service_pb2

LARDER_SERVE = sys.argv[1]
IS_SOAK = {"small": False, "soak": True}[sys.argv[2]]
MIB = 1 << 20
UNIT = MIB if IS_SOAK else MIB // 16
WORK_MEMORY = 512 * UNIT
# What the budget leaves out: the program, its threads and connections, and the small models.
ALLOWANCE = 150 * MIB
TABLE = np.random.default_rng(1).standard_normal((1000, 16), dtype=np.float32)
IDS_IN_ROW = 8

MODELS = {
    "pooled": """
        g (int64[N, 8] ids) => (float[N] score) <int64[2] axes = {1, 2}> {
          rows = Gather(table, ids)
          bent = Tanh(rows)
          score = ReduceSum<keepdims = 0>(bent, axes)
        }""",
    # Each step of the history meets each other step, in a way that no kernel can stream.
    "history": """
        g (int64[N, T] ids) => (float[N] score) <int64[2] axes = {1, 2}> {
          rows = Gather(table, ids)
          keys = Transpose<perm = [0, 2, 1]>(rows)
          pairs = MatMul(rows, keys)
          mirror = Transpose<perm = [0, 2, 1]>(pairs)
          squares = MatMul(pairs, mirror)
          score = ReduceMean<keepdims = 0>(squares, axes)
        }""",
}


class Request:
    """One request, encoded once for all the clients that send it."""

    def __init__(self, model, ids, encoding):
        self.model, self.encoding, self.headers = model, encoding, {}
        self.expected = np.tanh(TABLE).sum(axis=1)[ids].sum(axis=1)
        head = {"name": "ids", "datatype": "INT64", "shape": ids.shape}
        if encoding == "grpc":
            self.body = service_pb2.ModelInferRequest(
                model_name=model, inputs=[head], raw_input_contents=[ids.tobytes()]
            ).SerializeToString()
            return
        if encoding == "json":
            head["data"] = ids.ravel().tolist()
        else:
            head["parameters"] = {"binary_data_size": ids.nbytes}
        request = {"inputs": [head], "parameters": {"binary_data_output": True}}
        self.body = json.dumps(request).encode()
        if encoding == "binary":
            self.headers = {"Inference-Header-Content-Length": len(self.body)}
            self.body += ids.tobytes()


def pooled_request(size, encoding):
    ids = np.random.default_rng(2).integers(len(TABLE), size=(size // 8 // IDS_IN_ROW, IDS_IN_ROW))
    return Request("pooled", ids, encoding)


class Memory(unittest.TestCase):
    def start(self, *flags, address_space=resource.RLIM_INFINITY):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in MODELS.items():
            model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 18]>' + text)
            model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
            (folder / name / "1").mkdir(parents=True)
            onnx.save(model, folder / name / "1/model.onnx")
        limit = "unlimited" if address_space == resource.RLIM_INFINITY else address_space // 1024
        command = ["bash", "-c", f'ulimit -v {limit} && exec "$@"', "bash", LARDER_SERVE]
        command += ["--http_port=0", "--grpc_port=0", "--cache_dir=off", "--threads=2", *flags]
        self.server = self.enterContext(
            subprocess.Popen(
                [*command, f"--model_repository={folder}"], stdout=subprocess.PIPE, text=True
            )
        )
        self.addCleanup(self.server.kill)
        listening = next(line for line in self.server.stdout if line.startswith("listening on"))
        self.http, self.grpc = re.findall(r"://(127\.0\.0\.1:\d+)", listening)
        self.at_rest = self.memory("VmRSS")

    def start_within_budget(self):
        sizes = [f"--max_{kind}_size={64 * UNIT}" for kind in ["request", "decoded"]]
        self.start(f"--work_memory={WORK_MEMORY}", *sizes)

    def memory(self, label):
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.search(rf"{label}:\s*(\d+)", status)[1]) * 1024

    def channel(self):
        options = {
            "grpc.use_local_subchannel_pool": 1,
            "grpc.enable_http_proxy": 0,
            "grpc.max_receive_message_length": -1,
        }
        return grpc.insecure_channel(self.grpc, list(options.items()))

    def send(self, request, channel=None):
        """Returns "answered", "busy" or the text of any other refusal."""
        if request.encoding == "grpc" and channel is None:
            with self.channel() as own:
                return self.send(request, own)
        if request.encoding == "grpc":
            infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
            try:
                reply = service_pb2.ModelInferResponse.FromString(infer(request.body, timeout=300))
            except grpc.RpcError as error:
                is_busy = error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
                return "busy" if is_busy and "never" not in error.details() else error.details()
            scores = reply.raw_output_contents[0]
        else:
            connection = http.client.HTTPConnection(self.http, timeout=300)
            connection.request(
                "POST", f"/v2/models/{request.model}/infer", request.body, request.headers
            )
            with connection.getresponse() as response:
                body = response.read()
            connection.close()
            if response.status != 200:
                return "busy" if response.status == 429 else body.decode()
            scores = body[int(response.headers["Inference-Header-Content-Length"]) :]
        np.testing.assert_allclose(np.frombuffer(scores, np.float32), request.expected, 1e-4, 1e-4)
        return "answered"

    def flood(self, clients, size, encoding, channel=None):
        request = pooled_request(size, encoding)
        with ThreadPoolExecutor(clients) as pool:
            outcomes = collections.Counter(
                pool.map(lambda _: self.send(request, channel), range(clients))
            )
        peak = self.memory("VmHWM") // MIB
        print(f"{clients} x {size // 1024} KiB, {encoding}: {dict(outcomes)}, peak {peak} MiB")
        self.assertLessEqual(set(outcomes), {"answered", "busy"})
        self.assertIn("answered", outcomes)

    def check_memory(self):
        self.assertLess(self.memory("VmHWM"), WORK_MEMORY + ALLOWANCE)
        deadline = time.monotonic() + (10 if IS_SOAK else 60)
        while self.memory("VmRSS") > self.at_rest + 48 * MIB:
            self.assertLess(time.monotonic(), deadline, "the memory did not go back")
            time.sleep(0.1)
        print(f"at rest {self.at_rest // MIB} MiB, and now {self.memory('VmRSS') // MIB} MiB")

    def test_floods_stay_within_the_budget(self):
        self.start_within_budget()
        for encoding in ["binary", "json", "grpc"]:
            self.flood(64, 61 * UNIT, encoding)
            self.flood(600, 7 * UNIT, encoding)
        with self.channel() as shared:
            self.flood(64, 61 * UNIT, "grpc", shared)
        self.check_memory()

    def test_a_long_history_is_refused_before_any_work(self):
        self.start_within_budget()
        for encoding in ["binary", "grpc"]:
            request = Request("history", np.zeros((1, 30_000), np.int64), encoding)
            self.assertIn("can never fit", self.send(request))
        self.check_memory()

    def test_the_default_budget_follows_the_address_space(self):
        self.start(address_space=1536 * MIB)
        for encoding in ["binary", "json", "grpc"]:
            self.flood(64, 61 * UNIT // (2 if encoding == "json" else 1), encoding)
        self.server.terminate()
        self.assertEqual(self.server.wait(), 0)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
