"""InferenceSession beside ONNX Runtime's: the same calls, and the same answers."""

import json
import os
import tempfile
import unittest
import warnings
from types import MappingProxyType

import numpy as np
import onnx
import onnxruntime
from models import LOOKUP, ROWS, SHARED, make_model, save, shared_cases
from numpy.testing import assert_allclose, assert_array_equal

import larder

onnxruntime.set_default_logger_severity(3)
LOOKUP_PATH = save(make_model(LOOKUP, table=ROWS))
IDS = np.array([3, 4999, 0, 3])


def identity(onnx_type):
    graph = f"({onnx_type}[n, m] x) => ({onnx_type}[n, m] y) {{ y = Identity(x) }}"
    return larder.InferenceSession(save(make_model(graph)))


def described(tensors):
    return [(each.name, each.type, each.shape) for each in tensors]


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class SharedModels(unittest.TestCase):
    def test_give_the_expected_outputs_with_the_same_bits_behind_a_cache(self):
        paths = sorted(SHARED.glob("*models/*/model.onnx"))
        self.assertEqual(len(paths), 19)
        for path in paths:
            with self.subTest(path.parent.name), warnings.catch_warnings(action="ignore"):
                resident = larder.InferenceSession(path)
                cached = larder.InferenceSession(path, device_cache="10%")
                for feed, expected in shared_cases(path.parent):
                    names = list(expected)
                    outputs = resident.run(names, feed)
                    for name, ours, again in zip(
                        names, outputs, cached.run(names, feed), strict=True
                    ):
                        assert_allclose(ours, expected[name], rtol=1e-4, atol=1e-5, strict=True)
                        assert_array_equal(again, ours)

    def test_are_described_as_onnx_runtime_describes_them(self):
        for path in sorted(SHARED.glob("models/*/model.onnx")):
            with self.subTest(path.parent.name):
                ours, theirs = larder.InferenceSession(path), onnxruntime.InferenceSession(path)
                self.assertEqual(described(ours.get_inputs()), described(theirs.get_inputs()))
                self.assertEqual(described(ours.get_outputs()), described(theirs.get_outputs()))


class Run(unittest.TestCase):
    session = larder.InferenceSession(LOOKUP_PATH, threads=2)

    def test_gives_all_outputs_or_the_named_ones_in_their_order(self):
        for names in (None, []):
            rows, sums = self.session.run(names, {"ids": IDS})
            assert_array_equal(rows, ROWS[IDS])
        chosen = self.session.run(("sums", "rows"), MappingProxyType({"ids": IDS}))
        assert_array_equal(chosen[0], sums)
        assert_array_equal(chosen[1], rows)

    def test_takes_any_layout_lists_and_dlpack(self):
        unaligned = np.frombuffer(b"\0" + IDS.tobytes(), np.int64, offset=1)
        strided = np.repeat(IDS, 2)[::2]
        for ids in (unaligned, strided, IDS.astype(">i8"), IDS.tolist(), OnlyDlpack(IDS)):
            assert_array_equal(self.session.run(["rows"], {"ids": ids})[0], ROWS[IDS])

    def test_takes_empty_batches_and_scalars(self):
        self.assertEqual(self.session.run(["rows"], {"ids": IDS[:0]})[0].shape, (0, 8))
        double = larder.InferenceSession(
            save(make_model("(float x) => (float y) { y = Add(x, x) }"))
        )
        for x in (np.array(2, np.float32), np.float32(2), 2.0):
            assert_array_equal(double.run(None, {"x": x})[0], np.array(4, np.float32), strict=True)

    def test_passes_every_type_through(self):
        names = {"float": "float32", "double": "float64"}
        sized = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
        for onnx_type in ["float", "double", "float16", "bool", *sized]:
            x = np.array([[0, 1, 100]]).astype(names.get(onnx_type, onnx_type))
            session = identity(onnx_type)
            self.assertEqual(session.get_inputs()[0].type, f"tensor({onnx_type})")
            assert_array_equal(session.run(None, {"x": x})[0], x, strict=True)

    def test_passes_strings_through(self):
        words = [["é", ""], ["two words", "x"]]
        session = identity("string")
        for x in (words, np.array(words), np.array(words, object), np.char.encode(words, "utf-8")):
            self.assertEqual(session.run(None, {"x": x})[0].tolist(), words)

    def test_outputs_are_the_callers_own(self):
        x = np.ones((1, 2), np.float32)
        (y,) = identity("float").run(None, {"x": x})
        y += 1
        self.assertEqual((x.tolist(), y.tolist()), ([[1, 1]], [[2, 2]]))

    def test_feeds_optional_inputs_or_leaves_their_defaults(self):
        graph = "(float[n] x, float[1] scale) => (float[n] y) { y = Mul(x, scale) }"
        session = larder.InferenceSession(save(make_model(graph, scale=np.float32([2]))))
        self.assertEqual([each.name for each in session.get_inputs()], ["x"])
        self.assertEqual([each.name for each in session.get_overridable_initializers()], ["scale"])
        self.assertEqual(session.run(None, {"x": [3]})[0], 6)
        self.assertEqual(session.run(None, {"x": [3], "scale": [5]})[0], 15)

    def test_never_rounds_an_id_in_a_list_for_a_float_input(self):
        graph = """(float[n] x) => (float[n, 8] rows) {
            ids = Cast<to = 7>(x)
            rows = Gather(table, ids)
        }"""
        session = larder.InferenceSession(save(make_model(graph, table=ROWS)))
        assert_array_equal(session.run(None, {"x": [7, 9.0]})[0], ROWS[[7, 9]])
        with self.assertRaisesRegex(ValueError, "'x': row 1: 16777217 is an id"):
            session.run(None, {"x": [7, 2**24 + 1]})
        with self.assertRaisesRegex(ValueError, "'x'.*would change"):
            session.run(None, {"x": [None]})

    def test_names_the_cause_of_a_refusal(self):
        for names, feed, error, words in [
            (None, {}, ValueError, "input 'ids' is missing"),
            (None, {"ids": IDS, "age": IDS}, ValueError, "no input 'age'"),
            (["score"], {"ids": IDS}, ValueError, "no output 'score'"),
            ("rows", {"ids": IDS}, TypeError, "must be a list"),
            (None, {"ids": IDS.astype(np.int32)}, ValueError, "'ids'.*int32"),
            (None, {"ids": IDS.astype(complex)}, ValueError, "'ids'.*complex"),
            (None, {"ids": IDS[None]}, ValueError, "'ids'"),
            (None, {"ids": [1.5]}, ValueError, "'ids'.*would change"),
            (None, {"ids": [2**63]}, ValueError, "'ids'.*int64"),
            (None, {"ids": [[1], [1, 2]]}, ValueError, "'ids'"),
            (None, {"ids": None}, ValueError, "'ids'"),
            (None, {"ids": [1, 5000]}, larder.OutOfRangeError, "5000"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                self.session.run(names, feed)
        assert_array_equal(self.session.run(["rows"], {"ids": IDS})[0], ROWS[IDS])


class Loading(unittest.TestCase):
    def test_takes_a_models_bytes(self):
        session = larder.InferenceSession(LOOKUP_PATH.read_bytes(), device_cache="10%")
        assert_array_equal(session.run(["rows"], {"ids": IDS})[0], ROWS[IDS])

    def test_gives_the_metadata_that_onnx_runtime_gives(self):
        model = make_model(LOOKUP, table=ROWS)
        bare = save(model)
        model.producer_name, model.domain, model.model_version = "tests", "org.example", 7
        model.doc_string, model.graph.doc_string = "Looks up rows.", "One Gather."
        onnx.helper.set_model_props(model, {"labels": "é,b"})
        for path in (bare, save(model)):
            theirs = onnxruntime.InferenceSession(path).get_modelmeta()
            for name, value in vars(larder.InferenceSession(path).get_modelmeta()).items():
                self.assertEqual(value, getattr(theirs, name), name)

    def test_counts_lookups_and_hits(self):
        session = larder.InferenceSession(LOOKUP_PATH, device_cache=16 << 10)
        self.assertIsNone(session.tables()[0].hit_rate)
        session.prefetch({"ids": IDS})
        session.wait_until_warm()
        for _ in range(2):
            session.run(None, {"ids": IDS})
        (table,) = session.tables()
        self.assertEqual((table.name, table.rows, table.dim), ("table", 5000, 8))
        self.assertEqual((table.placement, table.lookups, table.store_reads), ("cached", 8, 3))
        self.assertEqual(table.hit_rate, 5 / 8)

    def test_names_the_cause_of_a_refusal(self):
        for path, settings, error, words in [
            ("missing.onnx", {}, FileNotFoundError, "missing.onnx"),
            (os.fsdecode(b"\xff.onnx"), {}, FileNotFoundError, r"\\xff.onnx"),
            (b"no model", {}, larder.Error, "ONNX"),
            (LOOKUP_PATH, {"device_cache": "lots"}, ValueError, "device_cache.*lots"),
            (LOOKUP_PATH, {"threads": 2.5}, TypeError, "threads cannot be 2.5"),
            (LOOKUP_PATH, {"threads": -1}, ValueError, "threads"),
            (LOOKUP_PATH, {"device": "abacus"}, larder.Error, "abacus"),
            (LOOKUP_PATH, {"store": "rocksdb:nowhere"}, larder.Error, "nowhere"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                larder.InferenceSession(path, **settings)

    def test_warns_through_python(self):
        with self.assertWarnsRegex(RuntimeWarning, "model.onnx/cache"):
            larder.InferenceSession(LOOKUP_PATH, cache_dir=LOOKUP_PATH / "cache")


class Options(unittest.TestCase):
    def test_are_honoured_from_either_package(self):
        for package in (larder, onnxruntime):
            options = package.SessionOptions()
            options.intra_op_num_threads = 7
            options.graph_optimization_level = package.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.execution_mode = package.ExecutionMode.ORT_PARALLEL
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            threads = len(os.listdir("/proc/self/task"))
            session = larder.InferenceSession(LOOKUP_PATH, options, ["CPUExecutionProvider"])
            self.assertGreaterEqual(len(os.listdir("/proc/self/task")), threads + 6)
            self.assertEqual(session.get_providers(), ["CPUExecutionProvider"])
            del session
            with self.assertRaisesRegex(ValueError, "optimize is True"):
                larder.InferenceSession(LOOKUP_PATH, options, optimize=True)

    def test_profiling_writes_a_timeline(self):
        prefix = os.path.join(tempfile.mkdtemp(), "profile")
        options = larder.SessionOptions(enable_profiling=True, profile_file_prefix=prefix)
        session = larder.InferenceSession(LOOKUP_PATH, options)
        session.run(None, {"ids": IDS})
        with open(session.end_profiling()) as file:
            self.assertIn("Run", [event["name"] for event in json.load(file)["traceEvents"]])

    def test_an_unavailable_provider_gives_way_to_the_next_with_a_warning(self):
        providers = [("TensorrtExecutionProvider", {"device_id": 1}), "CPUExecutionProvider"]
        with self.assertWarnsRegex(RuntimeWarning, "TensorrtExecutionProvider"):
            larder.InferenceSession(LOOKUP_PATH, providers=providers)
        with self.assertRaisesRegex(larder.Error, "TensorrtExecutionProvider"):
            larder.InferenceSession(LOOKUP_PATH, providers=providers[:1])
        self.assertEqual(larder.get_available_providers()[-1], "CPUExecutionProvider")

    def test_the_rest_are_refused_by_name(self):
        options = larder.SessionOptions()
        with self.assertRaisesRegex(NotImplementedError, "session.use_env_allocators"):
            options.add_session_config_entry("session.use_env_allocators", "1")
        with self.assertRaisesRegex(AttributeError, "register_custom_ops_library"):
            options.register_custom_ops_library("ops.so")
        options.optimized_model_filepath = "optimized.onnx"
        with self.assertRaisesRegex(NotImplementedError, "optimized_model_filepath"):
            larder.InferenceSession(LOOKUP_PATH, options)
        with self.assertRaisesRegex(NotImplementedError, "use_arena"):
            larder.InferenceSession(LOOKUP_PATH, None, ["CPUExecutionProvider"], [{"use_arena": 1}])


if __name__ == "__main__":
    unittest.main()
