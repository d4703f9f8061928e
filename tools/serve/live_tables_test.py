"""Serves tables that larder-ctl changes meanwhile, with real processes, stores and clients.

live_tables_test.py LARDER_SERVE LARDER_CTL LARDER_RUN VALKEY_SERVER [UNITTEST_ARGUMENT...]
"""

import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import tritonclient.grpc
import tritonclient.http

SERVE, CTL, RUN, VALKEY = (str(Path(path).absolute()) for path in sys.argv[1:5])
FLAGS = ["--cache_dir=off", "--threads=1"]
WIDTH, HOURS = 4, 24
# The first half are imported. The others are unknown until an update adds them.
KEYS = np.random.default_rng(0).integers(0, 2**64, 400, np.uint64)
CONFIG = """
    table { name: "u" alias: "users" ids: KEYED unknown_ids: ZEROS }
    table { name: "h" alias: "hours" ids: DENSE }
"""
MODEL = """
    <ir_version: 9, opset_import: ["" : 18]>
    sum (int64[N] user, int64[N] hour) => (float[N, 4] rows) {
      a = Gather(u, user)
      b = Gather(h, hour)
      rows = Add(a, b)
    }
"""


def eventually(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up, "waited a minute in vain"
        time.sleep(0.002)


def infer(api, client, picks):
    """The generation and the rows for these places in KEYS. Each has its own hour."""
    inputs = [
        api.InferInput("user", [len(picks)], "UINT64").set_data_from_numpy(KEYS[picks]),
        api.InferInput("hour", [len(picks)], "INT64").set_data_from_numpy(picks % HOURS),
    ]
    result = client.infer("m", inputs)
    response = result.get_response()
    if api is tritonclient.http:
        return response["parameters"]["generation"], result.as_numpy("rows")
    return response.parameters["generation"].int64_param, result.as_numpy("rows")


class LiveTables:
    """The tests, for a subclass that has open_store."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.store = self.open_store()
        self.random = np.random.default_rng(1)
        model = onnx.parser.parse_model(MODEL)
        for name in "uh":
            model.graph.initializer.append(onnx.numpy_helper.from_array(self.draw(2), name))
        (self.folder / "models/m/3").mkdir(parents=True)
        self.model = self.folder / "models/m/3/model.onnx"
        onnx.save(model, self.model)
        self.configure(CONFIG)

        self.users = np.vstack([self.draw(200), np.zeros((200, WIDTH), np.float32)])
        self.hours = self.draw(HOURS)
        self.expected = {}  # By generation, the answers for all of KEYS.
        self.publish(
            "import",
            *("--table=users", self.file("keys", KEYS[:200]), self.file("rows", self.users[:200])),
            *("--table=hours", self.file("rows", self.hours)),
        )

    def draw(self, rows):
        return self.random.standard_normal((rows, WIDTH), np.float32)

    def configure(self, text):
        self.model.with_name("larder.txtpb").write_text(f'store: "{self.store}"\n{text}')

    def file(self, flag, array):
        with tempfile.NamedTemporaryFile(suffix=".npy", dir=self.folder, delete=False) as file:
            np.save(file, array)
        return f"--{flag}={file.name}"

    def spawn(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, text=True, **options))
        self.addCleanup(process.kill)
        return process

    def succeed(self, *command):
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout + result.stderr

    def ctl(self, command, *flags):
        return self.succeed(CTL, "store", command, f"--store={self.store}", *flags)

    def publish(self, command, *flags):
        number = int(re.search(r"default/(\d+)", self.ctl(command, *flags))[1])
        self.expected[number] = self.users + self.hours[np.arange(len(KEYS)) % HOURS]
        return number

    def update(self, *flags):
        """Changes both tables, so that an answer from two generations would show."""
        changed, gone = np.split(self.random.permutation(len(KEYS))[:30], [20])
        hours = self.random.permutation(HOURS)[:3]
        self.users[changed], self.users[gone], self.hours[hours] = self.draw(20), 0, self.draw(3)
        return self.publish(
            "update",
            *flags,
            *("--table=users", self.file("delete", KEYS[gone])),
            *(self.file("keys", KEYS[changed]), self.file("rows", self.users[changed])),
            *("--table=hours", self.file("keys", hours), self.file("rows", self.hours[hours])),
        )

    def start(self, *flags, replicas=2):
        self.log = self.folder / "server.log"
        self.server = self.spawn(
            *(SERVE, f"--model_repository={self.folder}/models", *FLAGS, f"--replicas={replicas}"),
            *("--http_port=0", "--grpc_port=0", "--poll_interval_ms=10", "--device_cache=0"),
            *("--host_cache=50%", *flags),
            stdout=subprocess.PIPE,
            stderr=self.enterContext(self.log.open("w")),
        )
        for line in self.server.stdout:
            if line.startswith("listening on"):
                self.http, self.grpc = re.findall(r"://(127\.0\.0\.1:\d+)", line)
                return
        self.fail(self.log.read_text())

    def stop(self):
        self.server.terminate()
        self.assertEqual(self.server.wait(60), 0)

    def call(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        try:
            with urllib.request.urlopen(f"http://{self.http}{path}", data) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def ask(self, keys):
        """In JSON, with the type that the model's metadata gives."""
        head = {"datatype": "INT64", "shape": [len(keys)]}
        columns = {"user": keys.tolist(), "hour": [i % HOURS for i in range(len(keys))]}
        inputs = [head | {"name": name, "data": data} for name, data in columns.items()]
        return self.call("/v2/models/m/infer", {"inputs": inputs})

    def metric(self, name, labels=""):
        series = re.escape(f'larder_{name}{{model="m"{labels}}}')
        return float(re.search(rf"^{series} (\S+)$", self.call("/metrics")[1], re.MULTILINE)[1])

    def check(self, generation):
        status, text = self.ask(KEYS)
        self.assertEqual(status, 200, text)
        answer = json.loads(text)
        self.assertEqual(answer["parameters"], {"generation": generation})
        rows = np.float32(answer["outputs"][0]["data"]).reshape(-1, WIDTH)
        np.testing.assert_array_equal(rows, self.expected[generation])

    def reaches(self, generation):
        eventually(lambda: self.metric("generation") == generation)
        self.check(generation)

    def fresh_process(self, generation):
        inputs, output = self.folder / "inputs", self.folder / "rows.npy"
        inputs.mkdir(exist_ok=True)
        np.save(inputs / "user.npy", KEYS)
        np.save(inputs / "hour.npy", np.arange(len(KEYS)) % HOURS)
        self.succeed(
            *(RUN, self.model, *FLAGS, f"--generation={generation}", f"--input={inputs}"),
            *(f"--output={output}", f"--stats={self.folder}/stats.json"),
        )
        stats = json.loads((self.folder / "stats.json").read_text())
        self.assertEqual((stats["model_version"], stats["generation"]), ("3", generation))
        return np.load(output)

    def test_every_response_is_that_of_its_generation(self):
        self.start()
        done = threading.Event()

        def keep_asking(seed):
            api, address = [(tritonclient.http, self.http), (tritonclient.grpc, self.grpc)][
                seed % 2
            ]
            random, answers = np.random.default_rng(seed), []
            with api.InferenceServerClient(address) as client:
                while not done.wait(0.01):
                    picks = random.integers(0, len(KEYS), random.integers(1, 40))
                    answers.append((picks, *infer(api, client, picks)))
            return answers

        with ThreadPoolExecutor(4) as pool:
            callers = [pool.submit(keep_asking, seed) for seed in range(4)]
            try:
                for count in range(1, 101):
                    newest = self.update()
                    if count % 10 == 0:
                        self.reaches(newest)
            finally:
                done.set()
        answers = [answer for caller in callers for answer in caller.result()]

        self.assertEqual(len(self.expected), 101)
        for generation, rows in self.expected.items():
            np.testing.assert_array_equal(self.fresh_process(generation), rows)
        for picks, generation, rows in answers:
            np.testing.assert_array_equal(rows, self.expected[generation][picks])
        named = {generation for _, generation, _ in answers}
        print(f"{len(answers)} responses named {len(named)} generations", file=sys.stderr)
        self.assertGreater(len(named), 1)
        self.assertEqual(self.metric("refresh_failures_total"), 0)
        for count in ["evictions", "unknown_ids", "substitutes"]:
            self.assertGreater(self.metric(f"table_{count}_total", ',table="u"'), 0)

    def test_a_pin_outlasts_updates_and_a_restart(self):
        second = self.update()
        self.start()
        self.check(second)
        self.assertEqual(self.metric("generation_pinned"), 0)
        self.ctl("pin", "--generation=1")
        self.reaches(1)
        self.assertEqual(self.metric("generation_pinned"), 1)
        third = self.update(f"--generation={second}")
        self.stop()
        self.start()
        self.check(1)
        self.ctl("unpin")
        self.reaches(third)

        self.configure(f"generation: {second} {CONFIG}")
        self.assertEqual(self.call("/v2/repository/models/m/load", {})[0], 200)
        self.check(second)

    def test_a_dropped_generation_gives_errors_until_there_is_another(self):
        second = self.update()
        self.start()
        self.check(second)
        self.ctl("drop", f"--generation={second}")
        self.reaches(1)

        self.ctl("drop", "--generation=1")
        eventually(lambda: self.metric("refresh_failures_total") >= 3)
        status, text = self.ask(KEYS)
        self.assertEqual(status, 503, text)
        self.users = self.draw(len(KEYS))
        again = self.publish(
            "import",
            *("--table=users", self.file("keys", KEYS), self.file("rows", self.users)),
            *("--table=hours", self.file("rows", self.hours)),
        )
        self.reaches(again)

    def test_an_unknown_id_fails_only_its_own_request(self):
        self.configure(CONFIG.replace("unknown_ids: ZEROS", ""))
        self.start("--max_batch_rows=8", "--max_batch_delay_us=200000", replicas=1)
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(self.ask, [KEYS[:2], KEYS[199:201], KEYS[2:4], KEYS[4:6]]))
        self.assertEqual([status for status, _ in answers], [200, 400, 200, 200])
        for part in ["'u'", "row 1", str(KEYS[200])]:
            self.assertIn(part, answers[1][1])

    def test_a_killed_writer_leaves_the_generation_in_service(self):
        self.start()
        many = np.concatenate([KEYS, np.arange(3_000_000, dtype=np.uint64)])
        files = ["--table=users", self.file("keys", many), self.file("rows", self.draw(len(many)))]
        for command in [
            ["update"],
            ["import", "--table=hours", self.file("rows", self.draw(HOURS))],
        ]:
            current = max(self.expected)
            writer = self.spawn(
                CTL, "store", *command, f"--store={self.store}", "--store_timeout_ms=1000", *files
            )
            eventually(lambda: "unfinished" in self.ctl("list"))
            writer.kill()
            self.assertEqual(writer.wait(), -signal.SIGKILL)
            self.check(current)
            np.testing.assert_array_equal(self.fresh_process(current), self.expected[current])
            eventually(self.is_unlocked)
            self.reaches(self.update())

    def is_unlocked(self):
        """Tries an update that changes nothing."""
        nothing = ["--table=users", self.file("delete", np.uint64([7]))]
        command = [CTL, "store", "update", f"--store={self.store}", *nothing]
        return subprocess.run(command, capture_output=True).returncode == 0


class RocksDb(LiveTables, unittest.TestCase):
    def open_store(self):
        return f"rocksdb:{self.folder}/rows"


class Valkey(LiveTables, unittest.TestCase):
    def open_store(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.valkey = self.spawn(
            *(VALKEY, "--bind", "127.0.0.1", "--port", str(port), "--save", ""),
            *("--dir", str(self.folder)),
            stdout=subprocess.PIPE,
        )
        self.assertTrue(any("Ready to accept" in line for line in self.valkey.stdout))
        return f"valkey://127.0.0.1:{port}"

    def test_a_silent_store_does_not_hold_up_the_exit(self):
        self.start("--store_timeout_ms=600000", "--drain_seconds=600")
        self.valkey.send_signal(signal.SIGSTOP)
        eventually(lambda: self.metric("refresh_age_seconds") > 0.5)
        self.stop()


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[5:])
