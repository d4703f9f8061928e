"""Quantised models, as Larder's own tool and ONNX Runtime's tools write them.

quantize_test.py LARDER_CTL LARDER_TRAIN
"""

import logging
import os
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from models import LOOKUP, ROWS, SHARED, make_model, save, shared_cases
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import quantization

import larder

CTL, TRAIN = (os.path.abspath(path) for path in sys.argv[1:3])
MODELS = ("ncf", "dlrm", "dlrm_bags", "dlrm_bags_dynamo", "deepfm", "dcn_v2", "din", "two_tower")


def plain_session(path):
    """Without its optimiser, ONNX Runtime computes the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), options)


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


class QuantizeTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check_native_and_cached(self, path, feed, formats, share_that_may_differ=0.0):
        resident = larder.InferenceSession(path, fallback=False)
        cached = larder.InferenceSession(path, device_cache="5%", fallback=False)
        for own, small, wanted in zip(
            *(each.run(None, feed) for each in (resident, cached, plain_session(path))), strict=True
        ):
            assert_array_equal(own, small)
            differ = ~np.isclose(own, wanted, rtol=1e-4, atol=1e-5)
            self.assertLessEqual(differ.mean(), share_that_may_differ)
        largest = max(cached.tables(), key=lambda table: table.rows * table.dim)
        self.assertEqual(largest.placement, "cached")
        self.assertRegex(largest.dtype, formats)

    def test_shrinks_each_shared_model(self):
        for name in MODELS:
            feed, _ = list(shared_cases(SHARED / "models" / name))[-1]
            for rows in ("float16", "int8", "int4"):
                with self.subTest(name=name, rows=rows):
                    source = SHARED / "models" / name / "model.onnx"
                    result = larder.quantize(source, self.folder / (name + rows), rows=rows)
                    self.check_native_and_cached(result.path, feed, rows)

    def test_caches_the_tables_that_onnx_runtime_quantises(self):
        # A sum that lies on the border between two codes may be rounded to either.
        for name in ("ncf", "deepfm", "dcn_v2"):
            # The tools write a scratch file beside their input.
            source, path = self.folder / "source.onnx", self.folder / "model.onnx"
            model = onnx.load(SHARED / "models" / name / "model.onnx")
            # They also transpose weights without correcting these shapes.
            del model.graph.value_info[:]
            onnx.save(model, source)
            feeds = [feed for feed, _ in shared_cases(SHARED / "models" / name)]
            with self.subTest(name=name, tool="dynamic"):
                # With 8-bit weights, ONNX Runtime's sums saturate on a processor without VNNI.
                quantization.quantize_dynamic(source, path, reduce_range=True)
                self.check_native_and_cached(path, feeds[-1], "int8/row", 0.02)
            with self.subTest(name=name, tool="static"):
                quantization.quantize_static(source, path, Feeds(feeds))
                self.check_native_and_cached(path, feeds[-1], "int8/row", 0.02)

    def test_reports_the_drift_as_larder_ctl_does(self):
        source, sample = save(make_model(LOOKUP, table=ROWS)), self.folder / "ids.csv"
        sample.write_text("ids\n" + "\n".join(map(str, range(100))))
        result = larder.quantize(source, self.folder / "a", rows="int4", sample=sample)
        table = larder.QuantizedTable("table", "int4/row/zero_point/float32", 160000, 60000, "")
        self.assertEqual(result.tables, {"table": table})
        rows = larder.InferenceSession(result.path).run(["rows"], {"ids": np.arange(100)})[0]
        moved, drift = np.abs(rows - ROWS[:100]), result.drift["rows"]
        assert_allclose(
            [drift.mean_difference, drift.largest_difference], [moved.mean(), moved.max()], 1e-5
        )
        flags = [f"--output={self.folder}/b", "--rows=int4", f"--input={sample}"]
        printed = subprocess.check_output([CTL, "quantize", source, *flags], text=True)
        self.assertRegex(printed, rf"rows +800 +{drift.changed} +{drift.mean_difference:.3g} ")
        with self.assertRaisesRegex(larder.FailedPreconditionError, "new or an empty folder"):
            larder.quantize(source, self.folder / "a", rows="int8")

    def test_training_refuses_a_quantised_table_by_name(self):
        source, rows = SHARED / "models/ncf/model.onnx", self.folder / "rows.csv"
        rows.write_text("user_id,item_id,label\n1,2,1\n")
        store = f"rocksdb:{self.folder}/store"
        larder.Store(store).import_model(source, quantize="int8")
        small = larder.quantize(source, self.folder / "small", rows="int8").path
        for model in ([small], [source, f"--store={store}"]):
            flags = [f"--input={rows}", "--label=label", f"--output={self.folder}/trained"]
            done = subprocess.run(
                [TRAIN, *model, *flags], capture_output=True, text=True, check=False
            )
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, r"table '\w+\.weight' is quantised")

    def test_takes_a_precision(self):
        weights = np.random.default_rng(1).standard_normal((256, 256), dtype=np.float32)
        graph = "(int64[N] ids) => (float[N, 256] y) { x = Gather(w, ids) y = MatMul(x, v) }"
        path, feed = save(make_model(graph, w=weights, v=weights[::-1] / 16)), {"ids": np.arange(9)}
        exact = larder.InferenceSession(path).run(None, feed)[0]
        for precision in ("bf16", "int8"):
            rough = larder.InferenceSession(path, device="sim:0", precision=precision).run(
                None, feed
            )
            self.assertTrue(1e-4 < np.abs(rough[0] - exact).max() < 0.1)
        with self.assertRaisesRegex(larder.InvalidArgumentError, "float32, bf16 or int8"):
            larder.InferenceSession(path, precision="int4")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    unittest.main(argv=sys.argv[:1])
