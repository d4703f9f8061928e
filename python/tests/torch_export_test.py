"""`larder.torch.export`, whose folders are scored by sessions and by the real server.

torch_export_test.py LARDER_SERVE LARDER_CTL
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
import urllib.request
import warnings
from pathlib import Path
from subprocess import PIPE, STDOUT

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.testing import assert_allclose
from torch import nn

import larder
from larder.torch import Embedding, EmbeddingBag, EmbeddingCollection, export

SERVE, CTL = (os.path.abspath(path) for path in sys.argv[1:3])
ROWS, WIDTH, PADDING = 50, 5, 3
# The TorchScript exporter is quicker, so it serves the tests that do not depend on the exporter.
QUICK = {"dynamo": False}


def new_folder():
    return Path(tempfile.mkdtemp()) / "ranker"


def draw_ids(*shape):
    return torch.where(torch.rand(shape) < 0.3, PADDING, torch.randint(ROWS, shape))


def train(model, feed):
    optimizers = [larder.torch.Adagrad(model, lr=0.1), torch.optim.SGD(model.parameters(), lr=0.1)]
    result = model(**feed)
    outputs = result.values() if isinstance(result, dict) else [result]
    sum(each.square().mean() for each in outputs).backward()
    for optimizer in optimizers:
        optimizer.step()
    model.zero_grad()


def scores(session, feed):
    return session.run(None, {name: each.numpy() for name, each in feed.items()})


def expected(model, feed):
    with torch.no_grad():
        result = model.eval()(**feed)
    return [each.numpy() for each in (result.values() if isinstance(result, dict) else [result])]


def assert_same(found, wanted):
    for index, (a, b) in enumerate(zip(found, wanted, strict=True)):
        assert_allclose(a, b, rtol=1e-4, atol=1e-5, err_msg=f"output {index}", strict=True)


def shapes_of(session):
    return {each.name: each.shape for each in session.get_inputs()}


def are_rows_independent(folder):
    text = subprocess.check_output([CTL, "model", folder / "model.onnx"], text=True)
    return "requests are merged" in text


class EveryBag(nn.Module):
    """Each mode, with and without padding, in each form of input."""

    def __init__(self):
        super().__init__()
        self.bags = nn.ModuleDict(
            {
                f"{mode}_{padding}": EmbeddingBag(rows, WIDTH, mode=mode, padding_idx=padding)
                for mode in ("sum", "mean", "max")
                for rows, padding in ((None, None), (ROWS, PADDING))
            }
        )
        self.ended = EmbeddingBag(None, WIDTH, include_last_offset=True, padding_idx=PADDING)
        self.plain = Embedding(None, WIDTH, padding_idx=PADDING)

    def forward(self, ids, offsets, bounds, weights, matrix, matrix_weights):
        outputs = {"ended": self.ended(ids, bounds), "plain": self.plain(matrix)}
        for name, bag in self.bags.items():
            outputs[f"flat_{name}"] = bag(ids, offsets)
            outputs[f"matrix_{name}"] = bag(matrix)
            if bag.mode == "sum":
                outputs[f"weighted_flat_{name}"] = bag(ids, offsets, weights)
                outputs[f"weighted_matrix_{name}"] = bag(matrix, per_sample_weights=matrix_weights)
        return outputs

    @staticmethod
    def feed(lengths, width):
        bounds = torch.tensor([0, *lengths]).cumsum(0)
        return {
            "ids": draw_ids(sum(lengths)),
            "offsets": bounds[:-1].int(),
            "bounds": bounds,
            "weights": torch.randn(sum(lengths)),
            "matrix": draw_ids(len(lengths), width).int(),
            "matrix_weights": torch.randn(len(lengths), width),
        }


class Hashed(Embedding):
    def forward(self, input):
        return super().forward(input % self.num_embeddings)


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = EmbeddingCollection(
            {"user": Embedding(None, WIDTH), "history": EmbeddingBag(None, WIDTH)}, cache="1MiB"
        )
        self.fields = nn.ModuleList([Hashed(7, WIDTH), nn.Embedding(ROWS, WIDTH)])
        self.fields[0].register_forward_hook(lambda module, args, result: result * 2)
        self.unused = Embedding(ROWS, WIDTH)
        self.top = nn.Sequential(nn.Linear(4 * WIDTH + 3, 40), nn.Dropout(), nn.Linear(40, 1))

    def forward(self, user, history, fields, dense, scale=0.5, mask=None):
        found = self.tables({"user": user, "history": history})
        columns = [table(fields[:, i]) for i, table in enumerate(self.fields)]
        return self.top(torch.cat([*found.values(), *columns, dense], 1)).squeeze(1) * scale

    @staticmethod
    def feed(batch, length=3):
        return {
            "user": torch.randint(-(2**63), 2**63 - 1, (batch,)),
            "history": draw_ids(batch, length) << 57,
            "fields": draw_ids(batch, 2),
            "dense": torch.randn(batch, 3),
        }


class ExportTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        self.folder = new_folder()
        self.path = self.folder / "model.onnx"

    def export(self, model, feed, **options):
        return export(model, tuple(feed.values()), self.folder, **options)

    def test_every_bag_matches_pytorch_on_larders_own_kernels(self):
        model = EveryBag()
        train(model, model.feed([2, 5, 1], 4))
        for options in ({}, QUICK, QUICK | {"opset_version": 13}):
            with self.subTest(options):
                self.export(model, model.feed([2, 0, 3], 4), **options)
                onnx.checker.check_model(self.path)
                session = larder.InferenceSession(self.path, fallback=False)
                for lengths, width in (([0, 1, 1, 9, 0, 1, 2, 0], 1), ([4], 7), ([0, 0], 0)):
                    feed = model.feed(lengths, width)
                    assert_same(scores(session, feed), expected(model, feed))
                self.assertTrue(are_rows_independent(self.folder))

    def test_the_file_is_standard_onnx(self):
        model = EveryBag()
        self.export(model, model.feed([2, 0, 3], 4), **QUICK)
        filled = onnx.load(self.path)
        for weight in filled.graph.initializer:
            if weight.name.endswith(".weight"):
                self.assertEqual(weight.dims, [0, WIDTH])
                table = model.get_submodule(weight.name.removesuffix(".weight"))
                rows = table.read_rows(torch.arange(ROWS)).numpy()
                weight.CopyFrom(onnx.numpy_helper.from_array(rows, weight.name))
        quiet = onnxruntime.SessionOptions()
        quiet.log_severity_level = 3
        session = onnxruntime.InferenceSession(filled.SerializeToString(), quiet)
        feed = model.feed([0, 1, 1, 9, 0, 1, 2, 0], 2)
        assert_same(scores(session, feed), expected(model, feed))

    def test_a_trained_model_is_served_from_a_moved_folder(self):
        model, seen = Ranker(), Ranker.feed(20)
        train(model, seen)
        model.top.eval()
        modes = [each.training for each in model.modules()]
        state = torch.get_rng_state()
        # In an example of one row, only the lookups tell the batch from the other axes.
        generation = self.export(model, {name: each[:1] for name, each in seen.items()})
        self.assertEqual([each.training for each in model.modules()], modes)
        self.assertTrue(torch.equal(torch.get_rng_state(), state))
        self.assertEqual(
            {name: table.rows for name, table in generation.tables.items() if "hist" not in name},
            {"tables.user": 20, "fields.0": 7},
        )

        moved = self.folder.rename(self.folder.with_name("moved"))
        names = [each.name for each in moved.iterdir()]
        self.assertCountEqual(names, [".lock", "larder.txtpb", "model.onnx", "rows"])
        session = larder.InferenceSession(moved / "model.onnx", fallback=False)
        self.assertEqual(
            shapes_of(session),
            {
                "user": ["batch"],
                "history": ["batch", "history_length"],
                "fields": ["batch", 2],
                "dense": ["batch", 3],
            },
        )
        for feed in (seen, Ranker.feed(9, length=6)):
            assert_same(scores(session, feed), expected(model, feed))
        self.assertTrue(are_rows_independent(moved))

    def test_ids_that_were_never_trained(self):
        saved = Embedding(None, WIDTH, padding_idx=PADDING, seed=1)
        saved.write_rows([7], torch.ones(1, WIDTH))
        table = Embedding(None, WIDTH, padding_idx=PADDING, seed=2)
        table.load_state_dict(saved.state_dict())
        feed = {"input": torch.tensor([7, PADDING, -8])}

        self.export(table, feed, **QUICK)
        session = larder.InferenceSession(self.path)
        np.testing.assert_array_equal(scores(session, feed), expected(saved, feed))
        self.assertEqual(session.tables()[0].substitutes, 1)
        unsigned = {"input": feed["input"].view(torch.uint64)}
        np.testing.assert_array_equal(scores(session, unsigned), expected(saved, feed))
        self.export(table, feed, unknown_ids="zeros", **QUICK)
        self.assertEqual(scores(larder.InferenceSession(self.path), feed)[0].sum(), WIDTH)
        self.export(table, feed, unknown_ids="error", **QUICK)
        with self.assertRaisesRegex(larder.Error, "-8"):
            scores(larder.InferenceSession(self.path), feed)

        self.export(Embedding(ROWS, WIDTH), {"input": torch.tensor([1, 2])}, **QUICK)
        for outside in (-1, ROWS):
            with self.assertRaises(IndexError):
                larder.InferenceSession(self.path).run(None, {"input": [outside]})

    def test_nested_arguments_and_the_exporters_options(self):
        class Nested(nn.Module):
            def __init__(self):
                super().__init__()
                self.items = Embedding(None, WIDTH)

            def forward(self, features, *, both):
                return self.items(features["item"]), self.items(both[0]) - self.items(both[1]) * 2

        model, ids = Nested(), torch.tensor([1, 2**64 - 1, 3], dtype=torch.uint64)
        other = torch.tensor([4, 5, 2**63], dtype=torch.uint64)
        shapes = {"features": {"item": {0: "n"}}, "both": None}
        for options, item, second in (
            ({"dynamic_shapes": shapes}, "features_item", "output_1"),
            ({"dynamic_axes": {"i": {0: "n"}}, "input_names": ["i"]}, "i", "output_1"),
            (
                QUICK | {"dynamic_axes": {"features_item": {0: "n"}}, "output_names": ["a", "b"]},
                "features_item",
                "b",
            ),
        ):
            with self.subTest(options):
                if "dynamo" in options:  # That exporter has no uint64.
                    ids, other = ids.long(), other.long()
                export(model, {"item": ids}, self.folder, kwargs={"both": [ids, ids]}, **options)
                session = larder.InferenceSession(self.path, fallback=False)
                self.assertEqual(shapes_of(session), {item: ["n"], "both_0": [3], "both_1": [3]})
                self.assertEqual(session.get_outputs()[1].name, second)
                wanted = [
                    each.detach().numpy() for each in model({"item": ids[1:]}, both=[ids, other])
                ]
                assert_same(
                    scores(session, {item: ids[1:], "both_0": ids, "both_1": other}), wanted
                )

    def test_the_server_never_pairs_one_exports_weights_with_anothers_rows(self):
        model, feed = Ranker(), Ranker.feed(4)
        self.export(model, feed, external_data=True, **QUICK)
        other_models_weights = self.folder / "model-v1.onnx.data"
        other_models_weights.touch()
        old = expected(model, feed)
        session = larder.InferenceSession(self.path, follow_updates=True)
        flags = ["--model_name=m", "--http_port=0", "--grpc_port=-1", "--poll_interval_ms=1"]
        server = self.enterContext(
            subprocess.Popen([SERVE, self.path, *flags], stdout=PIPE, stderr=STDOUT, text=True)
        )
        self.addCleanup(server.kill)
        address = next(filter(None, (re.search(r"127\.0\.0\.1:\d+", x) for x in server.stdout)))[0]
        inputs = [
            {
                "name": name,
                "datatype": "FP32" if each.is_floating_point() else "INT64",
                "shape": each.shape,
                "data": each.tolist(),
            }
            for name, each in feed.items()
        ]

        def post(path, body):
            url = f"http://{address}/v2/{path}"
            with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
                return json.loads(response.read() or "{}")

        def served():
            answer = post("models/m/infer", {"inputs": inputs})
            return [np.float32(answer["outputs"][0]["data"])]

        # The second export changes only rows, and the third changes the dense weights too.
        model.tables["user"].write_rows(feed["user"], torch.ones(4, WIDTH))
        for _ in range(2):
            self.export(model, feed, external_data=True, **QUICK)
            self.assertFalse(session.refresh())
            assert_same(scores(session, feed), old)
            assert_same(served(), old)
            new = expected(model, feed)
            self.assertFalse(np.allclose(new, old))
            assert_same(scores(larder.InferenceSession(self.path), feed), new)
            train(model, feed)
        post("repository/models/m/load", {})
        assert_same(served(), new)
        other_models_weights.unlink()
        self.assertEqual(len(list(self.folder.glob("*.data"))), 1)

        store = larder.Store(f"rocksdb:{self.folder}/rows")
        changes = {"keys": feed["user"], "rows": torch.zeros(4, WIDTH)}
        store.update({"tables.user": changes}, generation=1)
        self.assertTrue(session.refresh())
        assert_same(served(), new)

    def test_a_failed_export_leaves_the_folder_and_the_model_as_they_were(self):
        class Tied(Ranker):
            def forward(self, user, history, fields, dense):
                return dense @ self.unused.weight

        class Unservable(Ranker):
            def forward(self, user, history, fields, dense):
                return Unknown.apply(self.tables["user"](user))

        class Unknown(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x + 1)
            symbolic = staticmethod(lambda g, x: g.op("nobody::Knows", x).setType(x.type()))

        model, feed = Ranker(), Ranker.feed(4)
        first = self.export(model, feed, **QUICK)
        names = sorted(self.folder.iterdir())
        for failing, options, error, cause in (
            (Tied(), {}, AttributeError, "no weight tensor"),
            (Unservable(), {}, larder.Error, "Knows"),
            (model, {"opset_version": 12}, larder.UnimplementedError, "at least 13"),
            (model, {"unknown_ids": "mean"}, ValueError, "'random', 'zeros' or 'error'"),
            (model, {"no_such_option": 1}, TypeError, "no_such_option"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                self.export(failing, feed, **QUICK, **options)
            self.assertTrue(failing.training)
        with self.assertRaisesRegex(ValueError, "reads no Larder table"):
            export(nn.Linear(3, 1), feed["dense"], self.folder, **QUICK)
        self.assertEqual(sorted(self.folder.iterdir()), names)
        self.assertEqual(larder.Store(f"rocksdb:{self.folder}/rows").generations(), [first])
        assert_same(scores(larder.InferenceSession(self.path), feed), expected(model, feed))

    def test_the_length_of_a_history_varies_without_a_bag(self):
        class Attention(nn.Module):
            def __init__(self):
                super().__init__()
                self.items = Embedding(ROWS, 4, padding_idx=0)
                self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

            def forward(self, item, history, age):
                rows = self.items(history) * age[..., None]
                query = self.items(item)[:, None]
                return self.attention(query, rows, rows, history == ROWS - 1)[0].sum((1, 2))

        def feed(batch, length):
            history = torch.randint(ROWS - 1, (batch, length))
            return {"item": draw_ids(batch), "history": history, "age": torch.rand(batch, length)}

        model = Attention()
        self.export(model, feed(2, 2))
        session, longer = larder.InferenceSession(self.path), feed(5, 9)
        assert_same(scores(session, longer), expected(model, longer))

    def test_stacked_inputs_and_one_user_for_many_items(self):
        class Stacked(nn.Module):
            def __init__(self):
                super().__init__()
                self.bags = nn.ModuleList(EmbeddingBag(ROWS, WIDTH) for _ in range(4))
                self.user = EmbeddingBag(None, WIDTH, mode="sum")

            def forward(self, ids, offsets, history):
                pooled = [self.bags[i](each, offsets[i]) for i, each in enumerate(ids)]
                return sum(pooled) * self.user(history)

        def feed(batch, length):
            return {
                "ids": draw_ids(4, batch * length),
                "offsets": torch.arange(batch).repeat(4, 1) * length,
                "history": draw_ids(1, length),
            }

        model = Stacked()
        self.export(model, feed(3, 2), **QUICK)
        session, larger = larder.InferenceSession(self.path, fallback=False), feed(6, 5)
        self.assertEqual(shapes_of(session)["ids"], [4, "ids_length"])
        self.assertEqual(shapes_of(session)["history"], [1, "history_length"])
        assert_same(scores(session, larger), expected(model, larger))

    def test_a_recurrent_model_with_axes_of_its_own(self):
        class Recurrent(nn.Module):
            def __init__(self):
                super().__init__()
                self.items = Embedding(None, WIDTH)
                self.cell = nn.GRU(WIDTH, 3, batch_first=True)

            def forward(self, history):
                return self.cell(self.items(history))[1][0]

        model, feed = Recurrent(), {"history": draw_ids(4, 7)}
        export(model, draw_ids(1, 2), self.folder, dynamic_axes={"history": [0, 1]}, **QUICK)
        assert_same(
            scores(larder.InferenceSession(self.path, fallback=False), feed), expected(model, feed)
        )

    def test_refuses_a_graph_that_holds_only_for_the_example(self):
        class Reshaped(Embedding):
            def forward(self, ids):
                return super().forward(ids).view(len(ids), -1)

        class Divided(Embedding):
            def forward(self, ids):
                return super().forward(ids) / len(ids)

        ids = torch.tensor([1, 2, 4])
        for kind, options in ((Reshaped, QUICK), (Divided, {})):
            with self.assertRaisesRegex(larder.FailedPreconditionError, "on a larger batch"):
                export(kind(ROWS, WIDTH), ids, self.folder, **options)
        with self.assertRaisesRegex(larder.FailedPreconditionError, "on a larger batch"):
            export(Divided(ROWS, WIDTH), ids.repeat(1000), self.folder, **QUICK)
        self.assertFalse(self.path.exists())
        self.assertEqual(larder.Store(f"rocksdb:{self.folder}/rows").generations(), [])
        export(Divided(ROWS, WIDTH), ids, self.folder, dynamic_axes={}, **QUICK)
        self.assertEqual(shapes_of(larder.InferenceSession(self.path)), {"ids": [3]})
        export(Divided(ROWS, WIDTH), ids, self.folder, check=False, **QUICK)
        self.assertEqual(shapes_of(larder.InferenceSession(self.path)), {"ids": ["batch"]})

    def test_the_model_alone_gives_no_answer(self):
        self.export(Embedding(ROWS, WIDTH), {"input": torch.tensor([0, 1])}, **QUICK)
        (self.folder / "larder.txtpb").unlink()
        with self.assertRaises(larder.Error):
            larder.InferenceSession(self.path).run(None, {"input": [0]})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
