"""Trains the models of public libraries, as exported and after ONNX Runtime's optimiser.

library_models_test.py LARDER_TRAIN [UNITTEST_ARGUMENT...]
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from itertools import count, product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

LARDER_TRAIN = sys.argv[1]
SHARED = Path(os.environ["LARDER_SHARED"])
MODELS = sorted(path.parent for path in (SHARED / "library_models").glob("*/model.onnx"))
LEVELS = onnxruntime.GraphOptimizationLevel
# Every weight of more than one number must train, except running statistics and these: a causal
# mask, and position embeddings that the exporter repeated for each row of the batch.
FROZEN = {"rechub_sasrec": {"unsqueeze_9", "embedding_3"}}

onnxruntime.disable_telemetry_events()


def is_recurrent(folder):
    nodes = onnx.load(folder / "model.onnx", load_external_data=False).graph.node
    return any(node.op_type in ("GRU", "LSTM", "RNN") for node in nodes)


def session_for(model, level=LEVELS.ORT_DISABLE_ALL, save_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(save_as)
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def with_one_score(model, feed):
    """Replaces the outputs by one weighted sum of them for each row."""
    graph, rng, terms = model.graph, np.random.default_rng(0), []
    for output, value in zip(graph.output, session_for(model).run(None, feed), strict=True):
        mix = rng.uniform(0.5, 1.5, (value[0].size, 1)).astype(np.float32)
        name = f"score of {output.name}"
        graph.node.extend(
            [
                helper.make_node("Flatten", [output.name], [f"{name}/rows"]),
                helper.make_node("Constant", [], [f"mix/{name}"], value_floats=mix[:, 0]),
                helper.make_node("MatMul", [f"{name}/rows", f"mix/{name}"], [name]),
            ]
        )
        terms.append(name)
    graph.node.append(helper.make_node("Sum", terms, ["score"]))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("score", onnx.TensorProto.FLOAT, None))
    return model


def weights_of(model):
    floats = (each for each in model.graph.initializer if each.data_type == onnx.TensorProto.FLOAT)
    return {each.name: numpy_helper.to_array(each) for each in floats}


class LibraryModels(unittest.TestCase):
    batch_size = 64

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.numbers = count()

    def new_path(self, ending=""):
        return self.folder / f"{next(self.numbers)}{ending}"

    def prepare(self, folder, optimized):
        """Sets the model, the rows and their labels."""
        self.feed = {path.stem: np.load(path) for path in (folder / "case_0/inputs").iterdir()}
        model = onnx.load(folder / "model.onnx")
        if optimized:
            session_for(model, LEVELS.ORT_ENABLE_EXTENDED, path := self.new_path(".onnx"))
            model = onnx.load(path)
        self.model, self.rows = self.new_path(".onnx"), self.new_path()
        onnx.save(with_one_score(model, self.feed), self.model)
        row_count = len(next(iter(self.feed.values())))
        self.labels = np.random.default_rng(1).random(row_count, np.float32)
        self.rows.mkdir()
        for name, values in {**self.feed, "label": self.labels}.items():
            np.save(self.rows / f"{name}.npy", values)

    def attempt(self, model, rows, *flags):
        output = self.new_path()
        words = [LARDER_TRAIN, model, f"--input={rows}", "--label=label", f"--output={output}"]
        words += [
            "--loss=mse",
            f"--batch_size={self.batch_size}",
            "--cache_dir=off",
            "--threads=1",
            *flags,
        ]
        return subprocess.run(words, capture_output=True, text=True, check=False), output

    def train(self, model, rows, *flags):
        result, output = self.attempt(model, rows, *flags)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout, onnx.load(output / "model.onnx")

    def one_step(self, rate):
        flags = ["--optimizer=sgd", f"--learning_rate={rate}", "--shuffle=false"]
        return self.train(self.model, self.rows, *flags, "--padding_rows=none")

    def check_loss_falls(self, model, rows):
        report, _ = self.train(model, rows, "--epochs=20")
        losses = [float(loss) for loss in re.findall(r"Epoch \d+: loss ([^,]+)", report)]
        self.assertLess(losses[-1], losses[0])

    def check_gradients(self, also_frozen):
        # A step that moves nothing gives the weights as Larder separated them, and a long step
        # gives the gradient with all its digits.
        rate = 2**20
        (report, model), (_, moved) = self.one_step(1e-30), self.one_step(rate)
        before, after = weights_of(model), weights_of(moved)
        frozen = {line.split("  ")[0] for line in report.partition("\nFrozen")[2].splitlines()}
        # An initializer that is also an input can be given another value in each run.
        model.graph.input.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value.shape)
            for name, value in before.items()
        )
        session, rng = session_for(model), np.random.default_rng(2)

        def loss(name, change):
            value = np.asarray(before[name] + change, np.float32)
            [scores] = session.run(None, {**self.feed, name: value})
            return np.mean((scores.astype(np.float64) - self.labels) ** 2)

        rounding = 2e-5 * loss(next(iter(before)), 0)
        for name, value in before.items():
            if name in frozen:
                is_statistic = name.endswith(("running_mean", "running_var"))
                self.assertTrue(value.size == 1 or is_statistic or name in also_frozen, name)
                continue
            self.assertNotIn(name, also_frozen)
            gradient = (value.astype(np.float64) - after[name]) / rate
            signs = rng.choice([-1.0, 1.0], value.shape)
            if value.ndim == 2 and value.any():
                # A padding row is zero, where a normalised vector has no derivative.
                is_padding = np.abs(value).max(axis=1) < 1e-12
                gradient[is_padding] = signs[is_padding] = 0
            for direction in (signs, np.sign(gradient)):
                slope = np.sum(gradient * direction)
                scale = max(abs(slope), np.linalg.norm(gradient))
                # Long steps cross the kinks of ReLUs, and short ones drown in rounding.
                estimates = (
                    (loss(name, step * direction) - loss(name, -step * direction)) / (2 * step)
                    for step in (1e-3, 3e-4, 3e-3, 1e-4, 1e-2, 3e-2, 1e-5)
                )
                self.assertTrue(
                    any(abs(each - slope) <= 0.02 * scale + rounding for each in estimates),
                    f"{name}: no finite difference is near the slope {slope}",
                )

    def test_gradients_match_finite_differences_and_the_loss_falls(self):
        folders = [folder for folder in MODELS if not is_recurrent(folder)]
        self.assertGreaterEqual(len(folders), 10)
        for folder, optimized in product(folders, (False, True)):
            with self.subTest(folder.name, optimized=optimized):
                self.prepare(folder, optimized)
                self.check_gradients(FROZEN.get(folder.name, ()))
                self.check_loss_falls(self.model, self.rows)

    def test_a_file_from_the_optimiser_trains(self):
        case = SHARED / "cases/train_ort_optimized"
        self.check_loss_falls(case / "model.onnx", case / "input.csv")

    def test_recurrent_cells_are_refused_by_name(self):
        folders = [folder for folder in MODELS if is_recurrent(folder)]
        self.assertTrue(folders)
        for folder in folders:
            with self.subTest(folder.name):
                self.prepare(folder, optimized=False)
                result, _ = self.attempt(self.model, self.rows)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, r"GRU node .*larder\.torch")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
