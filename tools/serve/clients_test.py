"""Calls the larder-serve binary with the real tritonclient and curl.

clients_test.py LARDER_SERVE CURL SERVING_MD [UNITTEST_ARGUMENT...]

Two tests need clients that are not pinned, and are skipped unless these variables name them:
KSERVE_PYTHON, an interpreter that can import kserve, and PERF_ANALYZER, that program.
"""

import itertools
import json
import os
import re
import shlex
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gevent.ssl
import grpc
import numpy as np
import onnx
import onnxruntime
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

LARDER_SERVE, CURL, SERVING_MD = sys.argv[1:4]
MODELS = Path(os.environ["LARDER_SHARED"]) / "models"
EXAMPLES = Path("tools/examples/two_towers/repository")
NCF = MODELS / "ncf/model.onnx"
FLAGS = ["--http_port=0", "--grpc_port=0", "--cache_dir=off", "--threads=2"]
ENCODINGS = ["binary", "json", "grpc"]


def arrays(folder):
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def infer(client, encoding, model, feed, outputs, **options):
    """Returns the result. Only JSON names its outputs, since binary ones are the default."""
    api = tritonclient.grpc if encoding == "grpc" else tritonclient.http
    as_json = {"binary_data": False} if encoding == "json" else {}
    inputs = []
    for name, array in feed.items():
        inputs.append(api.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, **as_json)
    if as_json:
        options["outputs"] = [api.InferRequestedOutput(name, **as_json) for name in outputs]
    return client.infer(model, inputs, **options)


def version_of(result):
    response = result.get_response()
    return response["model_version"] if isinstance(response, dict) else response.model_version


class Fixture(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *arguments):
        command = [LARDER_SERVE, *FLAGS, *map(str, arguments)]
        self.server = self.enterContext(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        self.addCleanup(self.server.kill)
        for line in self.server.stdout:
            if line.startswith("listening on"):
                self.http, self.grpc = re.findall(r"://(127\.0\.0\.1:\d+)", line)
                return
        self.fail(self.server.stderr.read())

    def start_repository(self, *flags):
        self.start(f"--model_repository={self.folder}", *flags)

    def link(self, name, version, target):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / str(version)).symlink_to(target)

    def connect(self, encoding, **options):
        if encoding == "grpc":
            return tritonclient.grpc.InferenceServerClient(self.grpc, **options)
        return tritonclient.http.InferenceServerClient(self.http, **options)

    def check(self, client, encoding, model, feed, expected, **options):
        self.assertTrue(expected)
        result = infer(client, encoding, model, feed, expected, **options)
        for name, array in expected.items():
            np.testing.assert_allclose(result.as_numpy(name), array, 1e-4, 1e-5, strict=True)
        return result

    def check_case(self, client, encoding, model, case, **options):
        feed, expected = arrays(case / "inputs"), arrays(case / "expected")
        return self.check(client, encoding, model, feed, expected, **options)

    def check_ncf(self, client, encoding, **options):
        return self.check_case(client, encoding, "ncf", NCF.parent / "case_1", **options)


class Inference(Fixture):
    def test_every_shared_model(self):
        models = sorted(path.parent for path in MODELS.glob("*/model.onnx"))
        self.assertGreaterEqual(len(models), 8)
        for model in models:
            self.link(model.name, 1, model)
        self.start_repository("--device_cache=10%")

        def check_all(encoding):
            with self.connect(encoding) as client:
                for model in models:
                    for case in ["case_0", "case_1", "case_2"]:
                        self.check_case(client, encoding, model.name, model / case)

        # At once, so that some requests are merged.
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(check_all, ENCODINGS * 2))

    def test_the_example_pipeline(self):
        def run(model, **feed):
            path = EXAMPLES / f"two_towers/1/{model}.onnx"
            return onnxruntime.InferenceSession(path).run(None, feed)[0]

        users, items = np.random.default_rng(1).integers(0, 1000, (2, 50))
        vectors = {
            "user": run("user_tower", user_id=users),
            "item": run("item_tower", item_id=items),
        }
        expected = {"score": run("ranker", **vectors)}
        self.start(f"--model_repository={EXAMPLES}")
        for encoding in ENCODINGS:
            with self.subTest(encoding), self.connect(encoding) as client:
                feed = {"item_id": items, "user_id": users}
                self.check(client, encoding, "two_towers", feed, expected)
                with self.assertRaisesRegex(InferenceServerException, "item_tower") as caught:
                    infer(client, encoding, "two_towers", feed | {"item_id": items + 1000}, [])
                self.assertIn(caught.exception.status(), ["400", "StatusCode.INVALID_ARGUMENT"])

    def test_every_type(self):
        feed = {"bool": np.array([True, False]), "text": np.array(["é\n".encode(), b""], object)}
        for kind in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
            feed[kind] = np.array([np.iinfo(kind).min, np.iinfo(kind).max], kind)
        for kind in ["float16", "float32", "float64"]:
            limits = np.finfo(kind)
            feed[kind] = np.array([0.1, limits.max, limits.tiny, -0.0, -np.inf, np.nan], kind)
        graph = onnx.helper.make_graph([], "echo", [], [])
        for name, array in feed.items():
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.node.append(onnx.helper.make_node("Identity", [name], [f"{name}_out"]))
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
            graph.output.append(
                onnx.helper.make_tensor_value_info(f"{name}_out", kind, array.shape)
            )
        opsets = [onnx.helper.make_opsetid("", 18)]
        path = self.folder / "echo.onnx"
        onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
        self.start(path, "--model_name=echo")
        for encoding in ENCODINGS:
            with self.subTest(encoding), self.connect(encoding) as client:
                result = infer(client, encoding, "echo", feed, [f"{name}_out" for name in feed])
                for name, array in feed.items():
                    echo = result.as_numpy(f"{name}_out")
                    if name != "text":
                        self.assertEqual(echo.tobytes(), array.tobytes(), name)
                    elif encoding == "json":
                        self.assertEqual([text.encode() for text in echo], list(array))
                    else:
                        self.assertEqual(list(echo), list(array))

    def test_a_scalar_sent_as_one(self):
        case = MODELS.parent / "cases/scalar_sent_as_one"
        self.start(case / "model.onnx", "--model_name=m")
        for encoding in ENCODINGS:
            with self.subTest(encoding), self.connect(encoding) as client:
                self.check_case(client, encoding, "m", case)

    def test_metadata_and_errors(self):
        self.start(NCF, "--model_name=ncf")
        for encoding, invalid in [("binary", "400"), ("grpc", "StatusCode.INVALID_ARGUMENT")]:
            as_json = {"as_json": True} if encoding == "grpc" else {}
            with self.subTest(encoding), self.connect(encoding) as client:
                self.assertTrue(client.is_server_live() and client.is_server_ready())
                self.assertTrue(client.is_model_ready("ncf", "1"))
                self.assertFalse(client.is_model_ready("other"))
                self.assertEqual(client.get_server_metadata(**as_json)["name"], "larder")
                [output] = client.get_model_metadata("ncf", **as_json)["outputs"]
                self.assertEqual((output["name"], output["datatype"]), ("score", "FP32"))
                self.assertEqual([int(size) for size in output["shape"]], [-1])
                result = self.check_ncf(client, encoding, request_id="r1", timeout=10**8)
                self.assertEqual(result.get_response(**as_json)["id"], "r1")

                bad = {"user_id": np.array([123456789]), "item_id": np.array([1])}
                with self.assertRaisesRegex(InferenceServerException, "123456789") as caught:
                    infer(client, encoding, "ncf", bad, [])
                self.assertEqual(caught.exception.status(), invalid)

    def test_compression(self):
        self.start(NCF, "--model_name=ncf")
        feed = {name: np.arange(5000) % 100 for name in ["user_id", "item_id"]}
        [scores] = onnxruntime.InferenceSession(NCF).run(None, feed)
        for encoding, algorithm in itertools.product(ENCODINGS, ["gzip", "deflate"]):
            sides = [""] if encoding == "grpc" else ["request_", "response_"]
            options = {f"{side}compression_algorithm": algorithm for side in sides}
            with self.subTest(encoding, algorithm=algorithm), self.connect(encoding) as client:
                self.check(client, encoding, "ncf", feed, {"score": scores}, **options)

    def test_a_stream(self):
        self.start(NCF, "--model_name=ncf")
        users = [1, 123456789, *range(2, 100)]
        responses = []
        with self.connect("grpc") as client:
            client.start_stream(lambda result, error: responses.append(error or result))
            for user in users:
                feed = {"user_id": np.array([user]), "item_id": np.array([1])}
                inputs = [tritonclient.grpc.InferInput(name, [1], "INT64") for name in feed]
                for given, array in zip(inputs, feed.values(), strict=True):
                    given.set_data_from_numpy(array)
                client.async_stream_infer("ncf", inputs, request_id=str(user))
            client.stop_stream()
        self.assertIn(str(users.pop(1)), responses.pop(1).message())
        self.assertEqual([int(result.get_response().id) for result in responses], users)
        feed = {"user_id": np.array(users), "item_id": np.ones(len(users), np.int64)}
        [expected] = onnxruntime.InferenceSession(NCF).run(None, feed)
        scores = np.concatenate([result.as_numpy("score") for result in responses])
        np.testing.assert_allclose(scores, expected, 1e-4, 1e-5)

    def test_the_curl_line_in_the_docs(self):
        self.start(NCF, "--model_name=ncf")
        line = re.search(r"^curl .*?(?=\n```)", Path(SERVING_MD).read_text(), re.M | re.S)[0]
        _, url, *rest = shlex.split(line)
        host, path = url.split("/", 1)
        self.assertEqual(host, "localhost:8000")
        answer = subprocess.check_output([CURL, "-sS", f"{self.http}/{path}", *rest])
        feed = {tensor["name"]: tensor["data"] for tensor in json.loads(rest[-1])["inputs"]}
        [expected] = onnxruntime.InferenceSession(NCF).run(None, feed)
        np.testing.assert_allclose(json.loads(answer)["outputs"][0]["data"], expected, 1e-4, 1e-5)


class TritonRepository(Fixture):
    """Two towers and a ranker, an ensemble of those, and two versions of ncf as a canary."""

    def setUp(self):
        super().setUp()

        def tensor(role, name, kind, width=None):
            dims = f"dims: {width}" if width else "dims: 1 reshape { shape: [] }"
            return f'{role} {{ name: "{name}" data_type: TYPE_{kind} {dims} }}\n'

        def step(model, inputs, output):
            maps = [f'input_map {{ key: "{name}" value: "{name.upper()}" }}' for name in inputs]
            maps.append(f'output_map {{ key: "{output[0]}" value: "{output[1]}" }}')
            return f'step {{ model_name: "{model}" model_version: -1 {" ".join(maps)} }}\n'

        def configure(name, text):
            (self.folder / name / "config.pbtxt").write_text(f'name: "{name}"\n{text}')

        onnx_model = """platform: "onnxruntime_onnx" max_batch_size: 64
            dynamic_batching { max_queue_delay_microseconds: 100 }
            instance_group [ { count: 2 kind: KIND_CPU } ]
        """
        ids = {"user_id": np.array([3, 5, 8]), "item_id": np.array([2, 7, 1])}
        values, steps = dict(ids), ""
        for model, result in [("user_tower", "user"), ("item_tower", "item"), ("ranker", "score")]:
            (self.folder / model / "1").mkdir(parents=True)
            path = self.folder / model / f"1/{model}.onnx"
            path.write_bytes((EXAMPLES / f"two_towers/1/{model}.onnx").read_bytes())
            session = onnxruntime.InferenceSession(path)
            feed = {each.name: values[each.name] for each in session.get_inputs()}
            [values[result]] = session.run(None, feed)
            output = session.get_outputs()[0].name
            text = onnx_model + f'default_model_filename: "{path.name}"\n'
            for name, array in feed.items():
                kind = np_to_triton_dtype(array.dtype)
                text += tensor("input", name, kind, *array.shape[1:])
            configure(model, text + tensor("output", output, "FP32", *values[result].shape[1:]))
            steps += step(model, feed, (output, result.upper()))

        (self.folder / "towers/1").mkdir(parents=True)
        configure(
            "towers",
            f"""platform: "ensemble" max_batch_size: 64
            input [ {{ name: "USER_ID" data_type: TYPE_INT64 dims: 1 }},
                    {{ name: "ITEM_ID" data_type: TYPE_INT64 dims: 1 }} ]
            output [ {{ name: "SCORE" data_type: TYPE_FP32 dims: 1 }} ]
            ensemble_scheduling {{ {steps} }}""",
        )

        for version in [1, 2]:
            self.link("ncf", version, NCF.parent)
        text = onnx_model + "version_policy { latest { num_versions: 2 } }\n"
        text += "".join(tensor("input", name, "INT64") for name in ids)
        configure("ncf", text + tensor("output", "score", "FP32"))

        columns = {name: array[:, None] for name, array in ids.items()}
        [ncf_scores] = onnxruntime.InferenceSession(NCF).run(None, ids)
        self.requests = [
            ("ncf", columns, {"score": ncf_scores.reshape(-1, 1)}),
            (
                "towers",
                {name.upper(): array for name, array in columns.items()},
                {"SCORE": values["score"].reshape(-1, 1)},
            ),
        ]
        self.start_repository()

    def test_inference(self):
        for encoding in ENCODINGS:
            with self.subTest(encoding), self.connect(encoding) as client:
                self.assertTrue(client.is_server_ready())
                self.check(client, encoding, *self.requests[1])
                for asked, answered in [("", "2"), ("1", "1"), ("2", "2")]:
                    result = self.check(client, encoding, *self.requests[0], model_version=asked)
                    self.assertEqual(version_of(result), answered)

    def test_config_statistics_and_shared_memory(self):
        for calls, encoding in enumerate(["binary", "grpc"], 1):
            as_json = {"as_json": True} if encoding == "grpc" else {}
            with self.subTest(encoding), self.connect(encoding) as client:
                self.assertIn("statistics", client.get_server_metadata(**as_json)["extensions"])
                self.assertEqual(
                    client.get_model_metadata("ncf", **as_json)["versions"], ["1", "2"]
                )
                ncf, towers = (
                    client.get_model_config(name, **as_json) for name in ["ncf", "towers"]
                )
                if as_json:
                    ncf, towers = ncf["config"], towers["config"]
                self.assertEqual((ncf["platform"], ncf["max_batch_size"]), ("onnxruntime_onnx", 64))
                self.assertEqual(ncf["input"][0]["data_type"], "TYPE_INT64")
                self.assertEqual(int(ncf["dynamic_batching"]["max_queue_delay_microseconds"]), 100)
                self.assertEqual(towers["ensemble_scheduling"]["step"][2]["model_name"], "ranker")

                self.check(client, encoding, *self.requests[0])
                [stats] = client.get_inference_statistics("ncf", "2", **as_json)["model_stats"]
                self.assertEqual(int(stats["inference_count"]), 3 * calls)
                self.assertEqual(int(stats["inference_stats"]["success"]["count"]), calls)
                self.assertEqual(len(client.get_inference_statistics(**as_json)["model_stats"]), 6)

                self.assertFalse(client.get_system_shared_memory_status(**as_json))
                self.assertFalse(client.get_cuda_shared_memory_status(**as_json))
                client.unregister_system_shared_memory()
                client.unregister_cuda_shared_memory("region")
                with self.assertRaisesRegex(InferenceServerException, "not supported"):
                    client.register_system_shared_memory("region", "/key", 8)

    def test_the_standard_health_check(self):
        with grpc.insecure_channel(self.grpc) as channel:
            serving = b"\x08\x01"
            self.assertEqual(channel.unary_unary("/grpc.health.v1.Health/Check")(b""), serving)

    @unittest.skipUnless("KSERVE_PYTHON" in os.environ, "KSERVE_PYTHON is not set")
    def test_kserve(self):
        script = Path(__file__).with_name("kserve_sdk_test.py")
        requests = json.dumps(self.requests, default=np.ndarray.tolist)
        command = [os.environ["KSERVE_PYTHON"], script, self.http, self.grpc]
        subprocess.run(command, input=requests, text=True, check=True, timeout=120)

    @unittest.skipUnless("PERF_ANALYZER" in os.environ, "PERF_ANALYZER is not set")
    def test_perf_analyzer(self):
        # Its default inputs are random bytes, which are not valid ids.
        usual = ["--input-data=zero", "--concurrency-range=2", "-b", "4", "-p", "200", "-s", "999"]
        for protocol, address in [("http", self.http), ("grpc", self.grpc)]:
            for model in [["-m", "ncf"], ["-m", "ncf", "-x", "1"], ["-m", "towers", "--async"]] + [
                ["-m", "ncf", "--streaming", "--async"]
            ] * (protocol == "grpc"):
                with self.subTest(protocol=protocol, model=model):
                    command = [os.environ["PERF_ANALYZER"], "-i", protocol, "-u", address]
                    report = subprocess.check_output(
                        command + usual + model, text=True, timeout=120
                    )
                    self.assertRegex(report, r"Successful request count: [1-9]")
                    self.assertRegex(report, r"Concurrency: 2, throughput: [1-9]")


class Operation(Fixture):
    def test_load_pin_and_unload(self):
        self.link("ncf", 1, NCF.parent)
        self.start_repository()
        self.link("ncf", 2, NCF.parent)
        pin = json.dumps({"version_policy": {"specific": {"versions": [1]}}})
        for encoding in ["binary", "grpc"]:
            with self.subTest(encoding), self.connect(encoding) as client:

                def states(client=client, encoding=encoding):
                    if encoding == "grpc":
                        return [m.state for m in client.get_model_repository_index().models]
                    return [m["state"] for m in client.get_model_repository_index()]

                client.load_model("ncf", config=pin.replace("1", "2"))
                self.assertEqual(version_of(self.check_ncf(client, encoding)), "2")
                client.load_model("ncf", config=pin)
                client.load_model("ncf")
                self.assertEqual(version_of(self.check_ncf(client, encoding)), "1")
                self.assertEqual(states(), ["READY", "UNAVAILABLE"])
                with self.assertRaisesRegex(InferenceServerException, "file:1"):
                    client.load_model("ncf", config=pin, files={"file:1/model.onnx": b"x"})
                client.unload_model("ncf")
                self.assertEqual(states(), ["UNAVAILABLE", "UNAVAILABLE"])
                with self.assertRaisesRegex(InferenceServerException, "no model 'ncf'"):
                    self.check_ncf(client, encoding)

    def test_no_request_fails_while_versions_take_over(self):
        for version in [1, 2]:
            self.link("ncf", version, NCF.parent)
        self.start_repository()
        done = threading.Event()

        def call(encoding):
            with self.connect(encoding) as client:
                versions = {version_of(self.check_ncf(client, encoding))}
                while not done.is_set():
                    versions.add(version_of(self.check_ncf(client, encoding)))
                return versions

        with ThreadPoolExecutor(6) as pool, self.connect("grpc") as client:
            results = pool.map(call, ENCODINGS * 2)
            try:
                for version in [1, 2] * 10:
                    policy = {"specific": {"versions": [version]}}
                    client.load_model("ncf", config=json.dumps({"version_policy": policy}))
                    time.sleep(0.05)
            finally:
                done.set()
            self.assertEqual(set.union(*results), {"1", "2"})

    def test_sigterm_answers_every_request_that_has_begun(self):
        callers = ENCODINGS * 22
        # The callers' requests, of 7 rows, wait for one last row, which is sent after the signal.
        delay = [f"--max_batch_rows={7 * len(callers) + 1}", "--max_batch_delay_us=10000000"]
        self.start(NCF, "--model_name=ncf", *delay)
        row = {"datatype": "INT64", "shape": [1], "data": [1]}
        body = json.dumps({"inputs": [{"name": name, **row} for name in ["user_id", "item_id"]]})
        last = self.enterContext(socket.create_connection(self.http.split(":")))
        last.sendall(b"POST /v2/models/ncf/infer HTTP/1.1\r\n")

        def call(encoding):
            with self.connect(encoding) as client:
                self.check_ncf(client, encoding)

        with ThreadPoolExecutor(len(callers)) as pool, self.connect("binary") as idle:
            results = pool.map(call, callers)
            waiting = f'larder_requests_in_flight{{model="ncf"}} {len(callers)}\n'
            give_up = time.monotonic() + 30
            while waiting not in subprocess.check_output(
                [CURL, "-sS", f"{self.http}/metrics"], text=True
            ):
                self.assertLess(time.monotonic(), give_up)
            self.assertTrue(idle.is_server_live())
            self.server.send_signal(signal.SIGTERM)
            with self.assertRaises(OSError):
                while idle.is_server_live():
                    self.assertLess(time.monotonic(), give_up)
            last.sendall(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            self.assertRegex(last.makefile().read(), r"(?s)\AHTTP/1.1 200 .*Connection: close")
            last.close()
            list(results)
            self.assertEqual((self.server.wait(), self.server.stderr.read()), (0, ""))

    def test_a_drain_that_runs_out_of_time_refuses_the_rest(self):
        self.start(NCF, "--model_name=ncf", "--drain_seconds=4")
        with socket.create_connection(self.http.split(":")) as slow:
            slow.sendall(b"POST /v2/models/ncf/infer HTTP/1.1\r\n")
            self.server.send_signal(signal.SIGTERM)
            self.assertRegex(slow.makefile().read(), r"\AHTTP/1.1 503 ")
            self.assertEqual((self.server.wait(), self.server.stderr.read()), (0, ""))

    def test_a_second_signal_cuts_a_drain_short(self):
        self.start(NCF, "--model_name=ncf")
        with socket.create_connection(self.http.split(":")) as slow:
            slow.sendall(b"POST /v2/models/ncf/infer HTTP/1.1\r\n")
            self.server.send_signal(signal.SIGTERM)
            self.server.send_signal(signal.SIGINT)
            self.assertEqual(self.server.wait(), 1)

    def test_tls_and_the_token(self):
        key, certificate, token = (self.folder / name for name in ["key", "certificate", "token"])
        token.write_text("s3cret\n")
        openssl = [Path(sys.executable).with_name("openssl"), "req", "-x509", "-noenc"]
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-newkey", "rsa:2048", "-keyout", key, "-out", certificate]
        subprocess.run(openssl + subject + files, check=True, capture_output=True)
        secrets = [f"--tls_cert={certificate}", f"--tls_key={key}", f"--token_file={token}"]
        self.start(NCF, "--model_name=ncf", *secrets)

        def trusting():
            context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(certificate)
            return context

        trust = {
            "json": {"ssl_context_factory": trusting},
            "grpc": {"root_certificates": str(certificate)},
        }
        for encoding, options in trust.items():
            with self.subTest(encoding):
                with self.connect(encoding) as plain, self.assertRaises(Exception):  # noqa: B017
                    plain.is_server_live()
                with self.connect(encoding, ssl=True, **options) as client:
                    self.assertTrue(client.is_server_ready())
                    for headers in [{}, {"authorization": "Bearer wrong"}]:
                        with self.assertRaisesRegex(
                            InferenceServerException, "401|UNAUTHENTICATED"
                        ):
                            self.check_ncf(client, encoding, headers=headers)
                    feed = {name: np.ones(50_000, np.int64) for name in ["user_id", "item_id"]}
                    [scores] = onnxruntime.InferenceSession(NCF).run(None, feed)
                    headers = {"authorization": "Bearer s3cret"}
                    self.check(client, encoding, "ncf", feed, {"score": scores}, headers=headers)
        self.server.terminate()
        self.assertEqual((self.server.wait(), self.server.stderr.read()), (0, ""))

    def test_the_admin_token(self):
        (self.folder / "admin").write_text("s3cret\n")
        self.start(NCF, "--model_name=ncf", f"--admin_token_file={self.folder}/admin")
        for encoding in ["binary", "grpc"]:
            with self.subTest(encoding), self.connect(encoding) as client:
                with self.assertRaisesRegex(InferenceServerException, "--admin_token_file"):
                    client.unload_model("ncf")
                client.load_model("ncf", headers={"authorization": "Bearer s3cret"})
                self.check_ncf(client, encoding)

    def test_a_failure_to_start_is_one_line(self):
        self.start(NCF, "--model_name=ncf")
        one = [NCF, "--model_name=ncf"]
        for arguments, cause in [
            ([*one, "--http_port=" + self.http.split(":")[1]], "already in use"),
            ([*one, "--grpc_port=" + self.grpc.split(":")[1]], "already in use"),
            ([*one, "--grpc_port=70000"], "--grpc_port"),
            ([*one, "--max_request_size=lots"], "--max_request_size"),
            ([*one, f"--tls_cert={SERVING_MD}", f"--tls_key={SERVING_MD}"], "PEM"),
            ([*one, f"--token_file={self.folder}/absent"], "absent"),
            ([NCF], "--model_name"),
            ([NCF, "--model_name=../x"], "no slash"),
            ([SERVING_MD, "--model_name=x"], "serving.md"),
            ([f"--model_repository={self.folder}/absent"], "absent"),
        ]:
            with self.subTest(cause):
                given = {str(argument).partition("=")[0] for argument in arguments}
                usual = [flag for flag in FLAGS if flag.partition("=")[0] not in given]
                command = [LARDER_SERVE, *usual, *arguments]
                result = subprocess.run(command, capture_output=True, text=True, timeout=60)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, rf"\Alarder-serve: .*{cause}.*\n\Z")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[4:])
