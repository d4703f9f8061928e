"""Compares larder-train with PyTorch, on the shared models and on MovieLens.

pytorch_test.py LARDER_TRAIN LARDER_RUN LARDER_CTL [UNITTEST_ARGUMENT...]
"""

import copy
import csv
import logging
import os
import re
import subprocess
import sys
import tempfile
import types
import unittest
import warnings
from itertools import count, groupby
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import nn
from torch.nn import functional

LARDER_TRAIN, LARDER_RUN, LARDER_CTL = sys.argv[1:4]
SHARED = Path(os.environ["LARDER_SHARED"])
TABLES = (nn.Embedding, nn.EmbeddingBag)

# The script that made the shared models needs pandas only to read MovieLens.
sys.modules["pandas"] = types.ModuleType("pandas")
sys.path.append(str(SHARED / "models"))
import export  # noqa: E402

del sys.modules["pandas"]


def make_spec(name, seed=0):
    """With seed 0, the module has the shared file's weights, except for ncf, which was trained."""
    torch.manual_seed(seed)
    if name != "ncf":
        return export.MODELS[name]()

    def sample(rng, batch):
        return {"user_id": export.ids(rng, 611, batch), "item_id": export.ids(rng, 9742, batch)}

    return export.Spec(export.NeuMF(611, 9742), sample, ["score"], "legacy", 17)


def weights_of(path):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def parameters_of(model):
    return {name: value.detach().numpy().copy() for name, value in model.named_parameters()}


def rows_of(feed, begin, end):
    part = {name: values[begin:end] for name, values in feed.items()}
    for name in filter(lambda name: name.startswith("offsets"), feed):
        ids = name.replace("offsets", "indices")
        bounds = np.append(feed[name], len(feed[ids]))
        part[ids] = feed[ids][bounds[begin] : bounds[min(end, len(bounds) - 1)]]
        part[name] = part[name] - bounds[begin]
    return part


def loss_of(model, feed, labels):
    scores = model(*export.tensors(feed)).view(-1)
    return functional.binary_cross_entropy(scores, torch.from_numpy(labels))


def optimizers_for(model, name, rate):
    tables = [module for module in model.modules() if isinstance(module, TABLES)]
    for table in tables:
        table.sparse = True
    if name != "adam":
        kind = torch.optim.SGD if name == "sgd" else torch.optim.Adagrad
        return [kind(model.parameters(), rate)]
    rows = [table.weight for table in tables]
    dense = [each for each in model.parameters() if all(each is not table for table in rows)]
    return [torch.optim.Adam(dense, rate), torch.optim.SparseAdam(rows, rate)]


def step(optimizers, loss):
    loss.backward()
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


def auc(scores, labels):
    negatives = np.sort(scores[labels == 0])
    below = [np.searchsorted(negatives, scores[labels == 1], side) for side in ("left", "right")]
    return np.mean(below) / len(negatives)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.numbers = count()

    def new_path(self, ending=""):
        return self.folder / f"{next(self.numbers)}{ending}"

    def save_rows(self, feed, labels):
        folder = self.new_path()
        folder.mkdir()
        for name, values in {**feed, "label": labels}.items():
            np.save(folder / f"{name}.npy", values)
        return folder

    def save_shared(self, name, model):
        """The shared file, with the module's weights."""
        proto, values = onnx.load(SHARED / "models" / name / "model.onnx"), parameters_of(model)
        for tensor in filter(lambda tensor: tensor.name in values, proto.graph.initializer):
            tensor.CopyFrom(numpy_helper.from_array(values.pop(tensor.name), tensor.name))
        self.assertEqual(values, {})
        onnx.save(proto, path := self.new_path(".onnx"))
        return path

    def call(self, *words):
        words = [*map(str, words), "--cache_dir=off", "--threads=1"]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertEqual((result.returncode, result.stderr), (0, ""), result.stderr)
        return result.stdout

    def train(self, model, rows, optimizer, rate, *flags, shuffle=False):
        """Returns what it printed and the trained model's path."""
        output = self.new_path()
        files = [model, f"--input={rows}", "--label=label", f"--output={output}"]
        rule = [f"--optimizer={optimizer}", f"--learning_rate={rate}", f"--shuffle={shuffle}"]
        return self.call(LARDER_TRAIN, *files, *rule, *flags), output / "model.onnx"

    def check_step(self, path, model, feed, exact_names=True):
        """One batch's gradients, and the default set. Returns the parameters that it lacks."""
        rows = len(next(iter(feed.values())))
        labels = (np.random.default_rng(0).random(rows) < 0.3).astype(np.float32)
        loss_of(model.eval(), feed, labels).backward()
        # With so large a rate, the rounding of the weights is nothing beside the step.
        rate = 2**20
        printed, result = self.train(
            path, self.save_rows(feed, labels), "sgd", rate, f"--batch_size={rows}"
        )
        trained = [line.split()[0] for line in printed.split("\n\n")[0].splitlines()[1:]]
        before, after = weights_of(path), weights_of(result)
        origins = dict(re.findall(r"^(\S+) .* a copy of '(.*?)'", printed, re.MULTILINE))
        unmatched = dict(model.named_parameters())
        for name in trained:
            start = before[origins.get(name, name)]
            gradient = (start.astype(np.float64) - after[name]) / rate
            errors = {
                other: np.linalg.norm(turned.ravel() - gradient.ravel()) / np.linalg.norm(turned)
                for other, parameter in unmatched.items()
                if (other == name or not exact_names) and parameter.numel() == gradient.size
                for turned in [
                    parameter.grad.numpy().T
                    if is_turned(parameter, start)
                    else parameter.grad.numpy()
                ]
            }
            self.assertTrue(errors, f"{name} is no parameter")
            match = name if name in errors and not origins else min(errors, key=errors.get)
            # A bias in front of a softmax has no gradient but rounding.
            if np.linalg.norm(unmatched.pop(match).grad) > 1e-7:
                self.assertLess(errors[match], 1e-4, name)
        onnx.checker.check_model(str(result), full_check=True)
        export.open_session(result).run(None, feed)
        return sorted(unmatched)


def is_turned(parameter, weight):
    return weight.ndim == 2 and np.array_equal(parameter.detach().numpy().T, weight)


class Dot(nn.Module):
    def __init__(self, towers):
        super().__init__()
        self.towers = towers

    def forward(self, *inputs):
        users, items = self.towers(*inputs)
        return torch.sigmoid((users * items).sum(dim=1))


class Fresh(nn.Module):
    """Its norms and slopes are as they start, so exporters merge them with each other."""

    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(50, 8, padding_idx=0)
        self.per_item = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.PReLU())
        self.tower = nn.Sequential(
            nn.BatchNorm1d(8), nn.PReLU(), nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 1)
        )
        self.gain = nn.Parameter(torch.ones(8))
        self.offset = nn.Parameter(torch.full([1], 0.1))
        self.register_buffer("keep", torch.tensor([1.0, 1, 0, 1, 1, 0, 1, 1]))

    def forward(self, history):
        pooled = self.per_item(self.items(history)).mean(dim=1) * self.gain * self.keep + 0.1
        return torch.sigmoid(0.5 * self.tower(pooled.clamp(min=-1)) + self.offset)


class Linear(nn.Module):
    """Its sigmoid is saturated, so with labels of 0 the gradients are the inputs, to the bit."""

    def __init__(self):
        super().__init__()
        self.table, self.weight = nn.Embedding(40, 4), nn.Parameter(torch.randn(4))

    def logit(self, ids, for_rows, for_weight):
        return (self.table(ids) * for_rows + self.weight * for_weight).sum(dim=1) + 1000

    def forward(self, ids, for_rows, for_weight):
        return torch.sigmoid(self.logit(ids, for_rows, for_weight))


class Preprocessed(nn.Module):
    """Buffers normalise its inputs, real layers read them too, and it pads with a middle row."""

    def __init__(self):
        super().__init__()
        for name in ("feature_mean", "feature_std", "low", "high", "centre", "spread", "factor"):
            self.register_buffer(name, torch.rand(6) + (3 if name == "high" else 0.5))
        self.items = nn.Embedding(50, 6, padding_idx=20)
        self.item_offsets = nn.Embedding(50, 1)
        nn.init.zeros_(self.item_offsets.weight)
        self.first, self.layer_norm = nn.Linear(6, 6), nn.LayerNorm(6)
        self.batch_norm = nn.BatchNorm1d(6)
        for parameter in [*self.layer_norm.parameters(), *self.batch_norm.parameters()]:
            nn.init.normal_(parameter)
        self.gamma, self.beta, self.wide = (nn.Parameter(torch.randn(6)) for _ in range(3))
        self.top = nn.Linear(7 * 6, 1)

    def forward(self, item, dense):
        standard = (dense - self.feature_mean) / self.feature_std
        parts = [
            standard * self.gamma + self.beta,
            (torch.log(1 + dense * dense) - self.low) / (self.high - self.low),
            (dense - self.centre) * self.factor,
            self.first(dense * torch.rsqrt(self.spread + 1e-5)),
            self.layer_norm(dense),
            self.batch_norm(dense),
            self.items(item),
        ]
        wide = (dense * self.wide).sum(dim=1, keepdim=True) + self.item_offsets(item)
        return torch.sigmoid(self.top(torch.cat(parts, dim=1)) + 0.1 * wide)


class Statistics(nn.Module):
    """Only their names tell that its buffers are statistics, and its variational weights learn."""

    def __init__(self):
        super().__init__()
        for name in ("feature_mean", "feature_std", "feature_max", "inv_stds", "scale_", "min_"):
            self.register_buffer(name, torch.rand(6) + 0.5)
        for name in ("grid_median", "grid_std"):
            self.register_buffer(name, torch.rand(2, 3) + 0.5)
        self.mean, self.log_std = (nn.Parameter(torch.randn(6)) for _ in range(2))
        self.top = nn.Linear(6 * 6, 1)

    def forward(self, dense, noise):
        parts = [
            (dense.unsqueeze(1) - self.feature_mean) / self.feature_std.abs(),
            (dense.view(-1, 2, 3) - self.grid_median) / (self.grid_std + 1e-6),
            dense / torch.log1p(self.feature_max),
            dense * self.inv_stds.repeat(dense.shape[0], 1),
            dense * self.scale_ + self.min_,
            self.mean + self.log_std.exp() * noise,
        ]
        return torch.sigmoid(self.top(torch.cat([part.flatten(1) for part in parts], dim=1)))


class Twins(nn.Module):
    """One layer is a copy of the first, and another shares the first one's parameters."""

    def __init__(self):
        super().__init__()
        self.first, self.tied, self.top = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 1)
        self.copied = copy.deepcopy(self.first)
        self.tied.weight, self.tied.bias = self.first.weight, self.first.bias

    def forward(self, dense):
        for layer in (self.first, self.copied, self.tied, self.first):
            dense = torch.tanh(layer(dense))
        return torch.sigmoid(self.top(dense))


class TiedOutput(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(50, 6)

    def forward(self, history):
        return torch.sigmoid((self.items(history) @ self.items.weight.T).mean(dim=(1, 2)))


class Gradients(Case):
    def sample(self, spec):
        return spec.sample(np.random.default_rng(1), 256)

    def test_shared_models_train_their_parameters_with_pytorchs_gradients(self):
        for name in ("ncf", "dlrm", "dlrm_bags", "dlrm_bags_dynamo", "dcn_v2"):
            with self.subTest(name):
                spec = make_spec(name)
                path = self.save_shared(name, spec.model)
                self.assertEqual(self.check_step(path, spec.model, self.sample(spec)), [])

    def test_din_whose_exporter_turned_and_renamed_weights(self):
        spec, path = make_spec("din"), SHARED / "models/din/model.onnx"
        self.assertEqual(self.check_step(path, spec.model, self.sample(spec), False), [])

    def test_deepfm_whose_exporter_folded_a_batch_norm(self):
        spec = make_spec("deepfm")
        deep = spec.model.eval().deep
        deep[0], deep[1] = nn.utils.fuse_linear_bn_eval(deep[0], deep[1]), nn.Identity()
        path = SHARED / "models/deepfm/model.onnx"
        self.assertEqual(self.check_step(path, spec.model, self.sample(spec)), [])

    def test_two_tower_once_it_has_a_score(self):
        spec, proto = make_spec("two_tower"), onnx.load(SHARED / "models/two_tower/model.onnx")
        proto.graph.node.append(
            helper.make_node("Einsum", spec.outputs, ["dot"], equation="bi,bi->b")
        )
        proto.graph.node.append(helper.make_node("Sigmoid", ["dot"], ["score"]))
        del proto.graph.output[:]
        proto.graph.output.append(helper.make_tensor_value_info("score", 1, ["batch"]))
        onnx.save(proto, path := self.new_path(".onnx"))
        self.assertEqual(self.check_step(path, Dot(spec.model), self.sample(spec), False), [])

    def test_merged_parameters_come_apart(self):
        def sample(rng, batch):
            return {"history": export.ids(rng, 50, (batch, 5))}

        for exporter, opset in (("legacy", 17), ("dynamo", 20)):
            with self.subTest(exporter):
                torch.manual_seed(0)
                spec = export.Spec(Fresh(), sample, ["score"], exporter, opset)
                export.export(spec, path := self.new_path(".onnx"))
                self.assertEqual(self.check_step(path, spec.model, self.sample(spec), False), [])

    def test_buffers_that_normalise_and_a_padding_row_in_the_middle_stay(self):
        def sample(rng, batch):
            return {"item": np.arange(batch) % 50, "dense": export.floats(rng, batch, 6)}

        # Before opset 17, a LayerNorm is exported as plain arithmetic.
        for exporter, opset in (("legacy", 13), ("legacy", 17), ("dynamo", 20)):
            with self.subTest(exporter=exporter, opset=opset):
                torch.manual_seed(0)
                spec = export.Spec(Preprocessed(), sample, ["score"], exporter, opset)
                export.export(spec, path := self.new_path(".onnx"))
                self.assertEqual(self.check_step(path, spec.model, self.sample(spec), False), [])

    def test_buffers_that_are_named_for_statistics_stay(self):
        def sample(rng, batch):
            return {name: export.floats(rng, batch, 6) for name in ("dense", "noise")}

        torch.manual_seed(0)
        spec = export.Spec(Statistics(), sample, ["score"], "legacy", 17)
        export.export(spec, path := self.new_path(".onnx"))
        self.assertEqual(self.check_step(path, spec.model, self.sample(spec)), [])

    def test_a_copied_layer_comes_apart_and_a_shared_one_does_not(self):
        def sample(rng, batch):
            return {"dense": export.floats(rng, batch, 6)}

        torch.manual_seed(0)
        spec = export.Spec(Twins(), sample, ["score"], "legacy", 17)
        export.export(spec, path := self.new_path(".onnx"))
        self.assertEqual(self.check_step(path, spec.model, self.sample(spec), False), [])

    def test_a_tie_that_the_exporter_cut_is_refused_and_the_advice_works(self):
        torch.manual_seed(0)
        model, feed = TiedOutput(), {"history": export.ids(np.random.default_rng(0), 50, (16, 3))}
        folded, whole = self.new_path(".onnx"), self.new_path(".onnx")
        options = {"input_names": list(feed), "dynamo": False, "opset_version": 17}
        for path in (folded, whole):
            inputs = export.tensors(feed)
            torch.onnx.export(model, inputs, path, do_constant_folding=path is folded, **options)
        with self.assertRaisesRegex(AssertionError, "transposed copy of table"):
            self.train(folded, self.save_rows(feed, np.zeros(16, np.float32)), "sgd", 1)
        self.assertEqual(self.check_step(whole, model, feed), [])


class Optimizers(Case):
    def test_fed_the_same_gradients_each_matches(self):
        def sample(rng, batch):
            sizes = 10.0 ** rng.integers(-8, 1, 4).astype(np.float32)
            return {
                "ids": export.ids(rng, 40, batch),
                "for_rows": export.floats(rng, batch, 4) * sizes,
                "for_weight": export.floats(rng, batch, 4) * np.float32([1, 1e-3, 1e-7, 1e-9]),
            }

        torch.manual_seed(0)
        spec = export.Spec(Linear(), sample, ["score"], "legacy", 17)
        export.export(spec, path := self.new_path(".onnx"))
        feed = sample(np.random.default_rng(0), 50 * 16)
        rows = self.save_rows(feed, np.zeros(50 * 16, np.float32))
        for name in ("sgd", "adagrad", "adam"):
            model = copy.deepcopy(spec.model)
            optimizers = optimizers_for(model, name, 0.01)
            for begin in range(0, 50 * 16, 16):
                step(
                    optimizers,
                    model.logit(*export.tensors(rows_of(feed, begin, begin + 16))).mean(),
                )
            trained = weights_of(self.train(path, rows, name, 0.01, "--batch_size=16")[1])
            for key, wanted in parameters_of(model).items():
                self.assertGreater(np.abs(wanted - weights_of(path)[key]).max(), 5e-4)
                np.testing.assert_allclose(trained[key], wanted, rtol=0, atol=1e-5, err_msg=name)


class EndToEnd(Case):
    def test_the_loss_after_fifty_steps_matches_on_five_seeds(self):
        worst = 0
        for name in ("ncf", "dlrm", "dlrm_bags"):
            for seed in range(5):
                spec, rng = make_spec(name, seed), np.random.default_rng(seed)
                feed = spec.sample(rng, 50 * 256)
                labels = (rng.random(50 * 256) < 0.2).astype(np.float32)
                path, rows = self.save_shared(name, spec.model), self.save_rows(feed, labels)
                batches = [
                    (rows_of(feed, begin, begin + 256), labels[begin : begin + 256])
                    for begin in range(0, len(labels), 256)
                ]
                seen = self.save_rows(*batches[0])
                for optimizer, rate in (("sgd", 0.01), ("adam", 0.001), ("adagrad", 0.001)):
                    model = copy.deepcopy(spec.model)
                    optimizers = optimizers_for(model, optimizer, rate)
                    for batch in batches:
                        step(optimizers, loss_of(model, *batch))
                    wanted, untrained = (
                        loss_of(m, *batches[0]).item() for m in (model, spec.model)
                    )
                    printed = self.train(path, rows, optimizer, rate, f"--eval={seen}")[0]
                    error = abs(float(re.findall(r"log loss ([\d.]+)", printed)[-1]) / wanted - 1)
                    self.assertLess(error, 0.01, (name, seed, optimizer))
                    self.assertGreater(untrained / wanted, 1.01, (name, seed, optimizer))
                    worst = max(worst, error)
        print(f"The losses differ by at most {worst:.2%}")


class WideRanker(nn.Module):
    """The layers of ncf are too small to be given a low precision."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.users, self.items = export.table(611, 64, 0.05), export.table(9742, 64, 0.05)
        self.tower = nn.Sequential(export.mlp([192, 384, 256]), nn.Linear(256, 1))

    def forward(self, user, item):
        user, item = self.users(user), self.items(item)
        return torch.sigmoid(self.tower(torch.cat([user, item, user * item], dim=-1)).view(-1))


class MovieLens(Case):
    def split(self):
        """Each user's last four ratings are held out. Each pair comes with four unrated items."""
        folder = SHARED / "data/ml-latest-small"
        with (folder / "movies.csv").open(encoding="utf-8") as file:
            item_of = {movie["movieId"]: row for row, movie in enumerate(csv.DictReader(file))}
        with (folder / "ratings.csv").open() as file:
            ratings = sorted(
                (int(each["userId"]), int(each["timestamp"]), item_of[each["movieId"]])
                for each in csv.DictReader(file)
            )
        rng, parts = np.random.default_rng(0), ([], [])
        for user, own in groupby(ratings, key=lambda rating: rating[0]):
            rated = [item for _, _, item in own]
            unrated = np.setdiff1d(np.arange(len(item_of)), rated)
            for part, liked in zip(parts, (rated[:-4], rated[-4:]), strict=True):
                part += [(user, item, 1) for item in liked]
                part += [(user, item, 0) for item in rng.choice(unrated, 4 * len(liked))]
        return [np.array(part) for part in parts]

    def save_csv(self, rows):
        path = self.new_path(".csv")
        np.savetxt(path, rows, "%d", ",", header="user_id,item_id,label", comments="")
        return path

    def test_ncf_from_random_weights_comes_close_to_pytorch(self):
        (seen, held), model, epochs = self.split(), make_spec("ncf").model, 3
        held_csv, feed = self.save_csv(held), export.pair_feed(held)
        flags = [f"--epochs={epochs}", "--batch_size=2048", f"--eval={held_csv}"]
        start = self.save_shared("ncf", model)
        rows = self.save_csv(seen)
        printed, result = self.train(start, rows, "adam", 0.002, *flags, shuffle=True)

        optimizers = optimizers_for(model, "adam", 0.002)
        for _ in range(epochs):
            for picks in torch.randperm(len(seen)).split(2048):
                rows = seen[picks.numpy()]
                step(optimizers, loss_of(model, export.pair_feed(rows), np.float32(rows[:, 2])))
        wanted = auc(export.run_torch(model, feed)[0], held[:, 2])

        scores = onnxruntime.InferenceSession(str(result)).run(None, feed)[0]
        own = self.call(LARDER_RUN, result, f"--input={held_csv}", "--output=-").split()[1:]
        np.testing.assert_allclose(np.float32(own), scores, rtol=1e-4, atol=1e-5)
        reached = auc(scores, held[:, 2])
        print(f"AUC {reached:.4f}, and {wanted:.4f} with PyTorch")
        self.assertAlmostEqual(float(re.findall(r"AUC ([\d.]+)", printed)[-1]), reached, delta=1e-5)
        self.assertGreater(wanted, 0.8)
        self.assertAlmostEqual(reached, wanted, delta=0.01)

    def test_quantised_rows_and_layers_keep_the_auc(self):
        (seen, held), model = self.split(), WideRanker()
        optimizers = [torch.optim.Adam(model.parameters(), 0.002)]
        for _ in range(2):
            for picks in torch.randperm(len(seen)).split(2048):
                rows = seen[picks.numpy()]
                step(optimizers, loss_of(model, export.pair_feed(rows), np.float32(rows[:, 2])))
        names, path = ["user_id", "item_id"], self.new_path(".onnx")
        example = tuple(torch.tensor(held[:2, :2]).T)
        axes = {name: {0: "batch"} for name in names}
        torch.onnx.export(model, example, path, input_names=names, dynamic_axes=axes, dynamo=False)
        held_csv = self.save_csv(held)

        def auc_of(path, precision):
            # The simulated device has every precision, whatever the processor.
            flags = [f"--input={held_csv}", "--device=sim:0", f"--precision={precision}"]
            return auc(
                np.float32(self.call(LARDER_RUN, path, *flags, "--output=-").split()[1:]),
                held[:, 2],
            )

        exact = auc_of(path, "float32")
        print(f"AUC {exact:.5f} in float32")
        self.assertGreater(exact, 0.8)
        for rows, share in (("int8", 0.999), ("int4", 0.99)):
            small = self.new_path()
            self.call(LARDER_CTL, "quantize", path, f"--output={small}", f"--rows={rows}")
            for precision in ("float32", "bf16", "int8"):
                kept = auc_of(small / "model.onnx", precision) / exact
                print(f"{kept:.3%} with {rows} rows and {precision} layers")
                self.assertTrue(share <= kept != 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]], warnings="ignore")
