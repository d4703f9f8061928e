"""Exports models with both of PyTorch's exporters, and compares larder-run with ONNX Runtime.

exports_test.py LARDER_RUN LARDER_CTL [UNITTEST_ARGUMENT...]
"""

import json
import logging
import re
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import bags
import layers
import numpy as np
import onnx
import onnxruntime
import ranking
import sequences
import torch
from example import Example, Exporter, Feed, export

LARDER_RUN, LARDER_CTL = sys.argv[1:3]
FLAGS = ["--cache_dir=off", "--device_cache=10%", "--fallback=false"]


class Export:
    """A model file in a temporary folder."""

    def __init__(self, folder: Path, example: Example, exporter: Exporter, fused: bool) -> None:
        """With `fused`, the file is what ONNX Runtime's optimiser makes of the export."""
        self.folder = folder
        self.example = example
        self.path = folder / "model.onnx"
        export(example, exporter, self.path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        original = str(self.path)
        if fused:
            self.path = folder / "fused.onnx"
            options.optimized_model_filepath = str(self.path)
            # The highest level lays convolutions out for the processor at hand.
            options.graph_optimization_level = (
                onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            )
        self.reference = onnxruntime.InferenceSession(original, options)

    def sample(self, batch: int) -> Feed:
        return self.example.sample(np.random.default_rng(batch), batch)

    def run(self, feed: Feed, *flags: str) -> subprocess.CompletedProcess[str]:
        for name, array in feed.items():
            np.save(self.folder / f"{name}.npy", array)
        files = [f"--input={self.folder}", f"--output={self.folder}/out/"]
        return call(LARDER_RUN, self.path, *files, f"--stats={self.folder}/stats.json", *flags)


def call(binary: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([binary, *arguments, *FLAGS], capture_output=True, text=True)


class ExportTest(unittest.TestCase):
    def check(self, example: Example, exporter: Exporter, fused: bool = False) -> Export:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        model = Export(folder, example, exporter, fused)
        for batch in (1, 7, 300):
            self.check_answers(model, batch)
        self.check_answers(model, 7, "--device=sim:0")
        self.check_blame(model)
        self.check_answers(model, 300, "--batch_size=64")
        self.check_blame(model, "--batch_size=4")
        verdict = "not proved" if exporter in example.mixes_rows else "independent"
        self.assertIn(f"ROWS\n{verdict}", call(LARDER_CTL, "model", model.path).stdout)
        return model

    def check_answers(self, model: Export, batch: int, *flags: str) -> None:
        feed = model.sample(batch)
        result = model.run(feed, *flags)
        self.assertEqual(result.returncode, 0, result.stderr)
        names = model.example.outputs
        for name, expected in zip(names, model.reference.run(names, feed), strict=True):
            actual = np.load(model.folder / "out" / f"{name}.npy")
            context = f"{name}, batch {batch} {flags}"
            self.assertFalse(np.isnan(expected).any(), context)
            if np.issubdtype(expected.dtype, np.integer):
                np.testing.assert_array_equal(actual, expected, context, strict=True)
            else:
                np.testing.assert_allclose(
                    actual, expected, rtol=1e-4, atol=1e-5, err_msg=context, strict=True
                )
        stats = json.loads((model.folder / "stats.json").read_text())
        self.assertEqual(stats["fallback_ops"], [])
        placements = [table["placement"] for table in stats["tables"]]
        self.assertIn("cached", placements)
        self.assertEqual(placements.count("resident"), model.example.tied_tables)

    def check_blame(self, model: Export, *flags: str) -> None:
        feed = model.sample(12)
        ids, row = feed[model.example.ids], 9
        if "offsets" in feed:
            row = int(np.flatnonzero(np.diff(feed["offsets"]))[-1])
            ids[feed["offsets"][row]] = 123_456
        else:
            ids.reshape(12, -1)[row, -1] = 123_456
        result = model.run(feed, *flags)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rf"id 123456 is out of range for table .* row {row}\b")


class Architectures(ExportTest):
    def check_both(self, build, *operators: str) -> None:
        for exporter in ("legacy", "dynamo"):
            with self.subTest(exporter):
                torch.manual_seed(0)
                self.check_operators(self.check(build(), exporter), *operators)

    def check_operators(self, model: Export, *operators: str) -> None:
        """That the export still holds what it is here for."""
        nodes = onnx.load(model.path, load_external_data=False).graph.node
        self.assertLessEqual(set(operators), {node.op_type for node in nodes})

    def test_multi_gate_experts(self) -> None:
        self.check_both(ranking.multi_gate_experts, "Einsum")

    def test_routed_experts(self) -> None:
        self.check_both(ranking.routed_experts, "TopK", "ScatterElements")

    def test_interactions(self) -> None:
        self.check_both(ranking.interactions, "Einsum", "Softmax")

    def test_hashed_features(self) -> None:
        self.check_both(ranking.hashed_features, "Mod")

    def test_masked_transformer(self) -> None:
        self.check_both(sequences.masked_transformer, "CumSum", "Softmax")

    def test_causal_transformer(self) -> None:
        self.check_both(sequences.causal_transformer, "Trilu")

    def test_attention_operator(self) -> None:
        torch.manual_seed(0)
        self.check_operators(self.check(sequences.attention_operator(), "dynamo"), "Attention")

    def test_retrieval(self) -> None:
        self.check_both(sequences.retrieval, "TopK")

    def test_recent_interest(self) -> None:
        self.check_both(sequences.recent_interest, "ScatterND")

    def test_recurrent_interest(self) -> None:
        torch.manual_seed(0)
        self.check_operators(self.check(layers.recurrent_interest(), "legacy"), "GRU", "LSTM")

    def test_dilated_convolutions(self) -> None:
        self.check_both(layers.dilated_convolutions, "Conv")

    def test_field_convolutions(self) -> None:
        self.check_both(layers.field_convolutions, "Conv", "MaxPool")

    def test_what_onnx_runtime_has_optimised(self) -> None:
        for build, operators in (
            (layers.field_convolutions, ["FusedConv", "FusedGemm"]),
            (sequences.masked_transformer, ["BiasGelu"]),
        ):
            with self.subTest(build.__name__):
                torch.manual_seed(0)
                self.check_operators(self.check(build(), "legacy", fused=True), *operators)


class Bags(ExportTest):
    def check_forms(self, spelling: str, exporter: Exporter) -> None:
        for form in ("starts", "bounds", "matrix", "int32"):
            with self.subTest(form):
                torch.manual_seed(0)
                model = self.check(bags.bags(spelling, form), exporter)
                program = call(LARDER_CTL, "model", model.path).stdout
                self.assertCountEqual(
                    re.findall(r"= (lookup\S*|reduce\S*|gather)\(", program),
                    ["lookup{mean}", "lookup{max}", *["lookup{sum}"] * 3],
                )

    def test_legacy_loop(self) -> None:
        self.check_forms("plain", "legacy")

    def test_dynamo_loop_with_padding(self) -> None:
        self.check_forms("padded", "dynamo")

    def test_dynamo_loop_without_padding(self) -> None:
        self.check_forms("operator", "dynamo")


if __name__ == "__main__":
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]], verbosity=2, warnings="ignore")
