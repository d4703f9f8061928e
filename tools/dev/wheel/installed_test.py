"""Tests an installation that holds only Larder and what it requires.

    installed_test.py MODEL VERSION

MODEL is //tools/dev/consumers:model.onnx. The installation's programs must be on PATH.
"""

import importlib.metadata
import json
import re
import signal
import subprocess
import sys
import unittest
import urllib.request
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose


def libraries_of(process):
    return set(re.findall(r"/.*\.so\b.*", Path(f"/proc/{process}/maps").read_text()))


LOADED_BEFORE = libraries_of("self")
larder = importlib.import_module("larder")

MODEL, VERSION = sys.argv[1:]
DISTRIBUTION = importlib.metadata.distribution("larder-runtime")
PACKAGE = Path(larder.__file__).resolve().parent


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class InstalledTest(unittest.TestCase):
    def assert_only_own_libraries(self, loaded):
        """Only the C library and the unwinder may come from outside the package."""
        self.assertIn(f"{PACKAGE}/_lib/larder-libonnxruntime.so.1", loaded)
        host = re.compile(r"ld-.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|nss_\w+)[.-].*")
        foreign = [Path(path) for path in loaded if not Path(path).is_relative_to(PACKAGE)]
        self.assertEqual([path for path in foreign if not host.fullmatch(path.name)], [])

    def test_requires_only_numpy(self):
        installed = {found.name for found in importlib.metadata.distributions()}
        self.assertEqual(installed - {"pip", "setuptools"}, {"larder-runtime", "numpy"})
        self.assertEqual(DISTRIBUTION.metadata.get_all("Provides-Extra"), ["spark", "torch"])

    def test_has_one_version(self):
        self.assertEqual(DISTRIBUTION.version, VERSION)
        self.assertEqual(larder.__version__, VERSION)
        for name in ["larder-ctl", "larder-run", "larder-serve", "larder-train"]:
            self.assertEqual(run(name, "--version").stdout, f"{name} {VERSION}\n")

    def test_has_types_and_notices(self):
        self.assertTrue((PACKAGE / "py.typed").exists())
        self.assertTrue((PACKAGE / "_core/__init__.pyi").exists())
        notices = DISTRIBUTION.read_text("THIRD_PARTY_NOTICES.txt")
        for package in ["libabseil", "libarrow", "libstdcxx", "nanobind", "onnxruntime", "rocksdb"]:
            self.assertIn(f"\n======== {package}-", notices)

    def test_scores_in_python(self):
        inputs = {"features": np.array([[1, 2], [3, 4]], np.float32), "ids": np.array([2, 0])}
        (scores,) = larder.InferenceSession(MODEL).run(None, inputs)
        assert_allclose(scores, [7, 15], rtol=1e-5)
        loaded = libraries_of("self") - LOADED_BEFORE
        self.assert_only_own_libraries({path for path in loaded if "/lib-dynload/" not in path})

    def test_scores_from_a_store(self):
        run("larder-ctl", "store", "import", MODEL, "--store=rocksdb:rows", check=True)
        flags = ["--store=rocksdb:rows", "--input=-", "--bind=features=a,b", "--output=-"]
        result = run("larder-run", MODEL, *flags, input="a,b,ids\n1,2,2\n3,4,0\n", check=True)
        assert_allclose([float(cell) for cell in result.stdout.split()[1:]], [7, 15])

    def test_a_program_keeps_its_arguments_and_exit_code(self):
        result = run("larder-run", "no such $model.onnx", "--input=-", "--output=-", input="")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"^larder-run: .*no such \$model.onnx")

    def test_serves_until_terminated(self):
        flags = ["--model_name=area", "--host=127.0.0.1", "--http_port=0", "--grpc_port=0"]
        command = ["larder-serve", MODEL, *flags]
        server = self.enterContext(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        )
        self.addCleanup(server.kill)
        line = next(line for line in server.stdout if "listening on http://" in line)
        url = re.search(r"http://[\d.:]+", line)[0] + "/v2/models/area/infer"
        inputs = [
            {"name": "features", "datatype": "FP32", "shape": [1, 2], "data": [3, 4]},
            {"name": "ids", "datatype": "INT64", "shape": [1], "data": [1]},
        ]
        body = json.dumps({"inputs": inputs}).encode()
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=60) as response:
            self.assertEqual(json.load(response)["outputs"][0]["data"], [18])
        self.assert_only_own_libraries(libraries_of(server.pid))
        server.send_signal(signal.SIGTERM)
        self.assertEqual(server.wait(60), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
