"""Compares larder-train's tasks, losses and update rules with PyTorch's.

objectives_test.py LARDER_TRAIN LARDER_RUN LARDER_CTL [UNITTEST_ARGUMENT...]
"""

import csv
import logging
import re
import sys
import unittest
import warnings

import numpy as np
import onnxruntime
import torch
from pytorch_test import LARDER_TRAIN, SHARED, Case, auc, optimizers_for, step, weights_of
from torch import nn
from torch.nn import functional

STEPS, ROWS = 50, 16


class ObjectiveCase(Case):
    usual_flags = (f"--batch_size={ROWS}", "--shuffle=false")

    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.rng = np.random.default_rng(0)

    def ids(self, count, *shape):
        return torch.from_numpy(self.rng.integers(0, count, (STEPS * ROWS, *shape)))

    def export(self, model, feed, outputs, dynamo=False, lengths=(), **options):
        axes = {name: {0: "batch"} | ({1: "length"} if name in lengths else {}) for name in feed}
        if dynamo:
            options |= {"dynamic_shapes": tuple(axes.values()), "verbose": False}
        else:
            mode = (
                torch.onnx.TrainingMode.TRAINING if model.training else torch.onnx.TrainingMode.EVAL
            )
            options = {"dynamic_axes": axes, "training": mode, "opset_version": 17} | options
        example, path = tuple(each[:5] for each in feed.values()), self.new_path(".onnx")
        names = {"input_names": list(feed), "output_names": outputs}
        torch.onnx.export(model, example, path, dynamo=dynamo, **names, **options)
        return path

    def save(self, columns):
        (folder := self.new_path()).mkdir()
        for name, values in columns.items():
            np.save(folder / f"{name}.npy", np.asarray(values))
        return folder

    def fit(self, path, rows, *flags):
        output = self.new_path()
        files = [path, f"--input={rows}", f"--output={output}"]
        printed = self.call(LARDER_TRAIN, *files, *self.usual_flags, *flags)
        return printed, output / "model.onnx"

    def batches(self, columns):
        for begin in range(0, STEPS * ROWS, ROWS):
            yield {name: values[begin : begin + ROWS] for name, values in columns.items()}

    def assert_scores_match(self, path, model, feed, tolerance=1e-5):
        given = {name: values.numpy() for name, values in feed.items()}
        scores = onnxruntime.InferenceSession(str(path)).run(None, given)
        with torch.no_grad():
            wanted = model.eval()(*feed.values())
        for ours, theirs in zip(
            scores, wanted if isinstance(wanted, tuple) else [wanted], strict=True
        ):
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)

    def assert_weights_match(self, start, path, model):
        before, after = weights_of(start), weights_of(path)
        for name, wanted in model.named_parameters():
            # The exporter stores only one of several parameters that are zero.
            self.assertGreater(np.abs(before.get(name, 0) - after[name]).max(), 1e-3, name)
            np.testing.assert_allclose(after[name], wanted.detach(), 0, 1e-5, err_msg=name)


class Heads(nn.Module):
    def __init__(self, users=30, items=40, width=6):
        super().__init__()
        self.users, self.items = nn.Embedding(users, width), nn.Embedding(items, width)
        self.shared, self.heads = nn.Linear(3 * width, 2 * width), nn.Linear(2 * width, 3)

    def logits(self, user, item):
        user, item = self.users(user), self.items(item)
        return self.heads(torch.tanh(self.shared(torch.cat([user, item, user * item], dim=1))))

    def forward(self, user, item):
        click, buy, stars = self.logits(user, item).unbind(dim=1)
        return torch.stack([torch.sigmoid(click), torch.sigmoid(buy)], dim=1), stars


class Candidates(nn.Module):
    def __init__(self, last=nn.Identity):
        super().__init__()
        self.items, self.layer, self.last = nn.Embedding(40, 6), nn.Linear(6, 6), last()

    def forward(self, history, candidates):
        taste = self.layer(self.items(history).mean(dim=1))
        return self.last((self.items(candidates) * taste.unsqueeze(1)).sum(dim=2))


class Towers(nn.Module):
    def __init__(self, users=30, items=40, width=6):
        super().__init__()
        self.users, self.items = nn.Embedding(users, width), nn.Embedding(items, width)
        self.layer, self.norm = nn.Linear(width, width, bias=False), nn.LayerNorm(width)

    def forward(self, user, item):
        return self.norm(self.layer(self.users(user))), self.items(item)


class InBatchNegatives(nn.Module):
    def __init__(self, towers):
        super().__init__()
        self.towers = towers

    def forward(self, user, item):
        users, items = self.towers(user, item)
        return functional.cross_entropy(users @ items.T, torch.arange(users.shape[0]))


class NextItems(nn.Module):
    """Its loss has weights of classes, a target that is ignored, and an axis of positions."""

    def __init__(self, reduction):
        super().__init__()
        self.items, self.layer, self.reduction = nn.Embedding(40, 6), nn.Linear(6, 5), reduction

    def forward(self, history, target):
        logits, weights = self.layer(self.items(history)).transpose(1, 2), torch.arange(1.0, 6)
        loss = functional.cross_entropy(
            logits, target, weights, ignore_index=2, reduction=self.reduction
        )
        return loss.sum(dim=1) if self.reduction == "none" else loss


class Objectives(ObjectiveCase):
    def test_each_form_of_an_exported_cross_entropy(self):
        feed = {"history": self.ids(40, 3), "target": self.ids(5, 3)}
        for reduction in ("mean", "sum", "none"):
            model = NextItems(reduction)
            start = self.export(model, feed, ["loss"], do_constant_folding=False)
            flags = ["--loss=model", "--optimizer=sgd", "--learning_rate=0.01"]
            _, result = self.fit(start, self.save(feed), *flags)
            optimizers = optimizers_for(model, "sgd", 0.01)
            for batch in self.batches(feed):
                step(optimizers, model(*batch.values()).mean())
            self.assert_weights_match(start, result, model)
        with self.assertRaisesRegex(AssertionError, "CrossEntropyLoss"):
            self.fit(start, self.save(feed | {"target": feed["target"] - 1}), *flags)

    def test_each_task_has_its_loss_and_its_weights(self):
        model, feed = Heads(), {"user": self.ids(30), "item": self.ids(40)}
        labels = {"click": self.ids(2), "buy": self.ids(2), "rating": self.ids(5)}
        columns = feed | labels | {"trust": self.ids(4) / 2}
        start, rows = self.export(model, feed, ["events", "stars"]), self.save(columns)
        flags = ["--label=click,buy,rating", "--loss=bce,bce,mse", "--task_weights=1,2,0.25"]
        flags += ["--sample_weight=,click,trust", "--optimizer=sgd", "--learning_rate=0.1"]
        printed, result = self.fit(start, rows, *flags, f"--eval={rows}")

        def losses_of(batch):
            events, stars = model(batch["user"], batch["item"])
            wanted = torch.stack([batch["click"], batch["buy"]], dim=1).float()
            click, buy = functional.binary_cross_entropy(events, wanted, reduction="none").T
            return click, buy * batch["click"], (stars - batch["rating"]) ** 2 * batch["trust"]

        optimizers = optimizers_for(model, "sgd", 0.1)
        for batch in self.batches(columns):
            click, buy, rating = losses_of(batch)
            step(optimizers, (click + 2 * buy + 0.25 * rating).mean())
        self.assert_weights_match(start, result, model)

        clicked = columns["click"].numpy() == 1
        scores = model(*feed.values())[0].detach().numpy()[clicked, 1]
        loss, area = re.search(r"epoch 1: buy: log loss (\S+), AUC (\S+),", printed).groups()
        self.assertAlmostEqual(
            float(loss), losses_of(columns)[1][clicked].mean().item(), delta=1e-5
        )
        self.assertAlmostEqual(float(area), auc(scores, labels["buy"].numpy()[clicked]), delta=1e-4)

    def test_softmax_over_candidates(self):
        feed = {"history": self.ids(40, 3), "candidates": self.ids(40, 12)}
        columns = feed | {"right": self.ids(12)}
        for last in (nn.Identity, lambda: nn.Softmax(dim=1), lambda: nn.LogSoftmax(dim=1)):
            model, rows = Candidates(last), self.save(columns)
            start = self.export(model, feed, ["logits"])
            flags = ["--label=right", "--loss=softmax", "--optimizer=sgd", "--learning_rate=0.1"]
            printed, result = self.fit(start, rows, *flags, f"--eval={rows}")
            model.last, optimizers = nn.Identity(), optimizers_for(model, "sgd", 0.1)
            for batch in self.batches(columns):
                logits = model(batch["history"], batch["candidates"])
                step(optimizers, functional.cross_entropy(logits, batch["right"]))
            self.assert_weights_match(start, result, model)
            logits = model(*feed.values())
            ranks = (logits >= logits.gather(1, columns["right"][:, None])).sum(dim=1).float()
            figures = re.search(r"epoch 1: .*@1 (\S+), .*@10 (\S+), MRR (\S+),", printed).groups()
            wanted = [(ranks <= 1).float().mean(), (ranks <= 10).float().mean(), (1 / ranks).mean()]
            np.testing.assert_allclose(np.float32(figures), wanted, atol=2e-3)

    def test_a_models_own_loss_trains_its_scoring_export(self):
        feed = {"user": self.ids(30), "item": self.ids(40)}
        for dynamo in (False, True):
            with self.subTest(dynamo=dynamo):
                model = InBatchNegatives(Towers()).eval()
                start = self.export(model, feed, ["loss"], dynamo, optimize=False)
                scoring = self.export(model.towers, feed, ["users", "items"], dynamo)
                flags = ["--loss=model", "--optimizer=sgd", "--learning_rate=0.05"]
                _, result = self.fit(start, self.save(feed), *flags, f"--scoring_model={scoring}")
                optimizers = optimizers_for(model, "sgd", 0.05)
                for batch in self.batches(feed):
                    step(optimizers, model(*batch.values()))
                self.assert_scores_match(result, model.towers, feed)

                other = self.export(Towers().eval(), feed, ["users", "items"], dynamo)
                with self.assertRaisesRegex(AssertionError, "from the same weights"):
                    self.fit(start, self.save(feed), *flags, f"--scoring_model={other}")

    def test_decay_clipping_and_row_wise_adagrad(self):
        model, feed = Heads(), {"user": self.ids(30), "item": self.ids(40)}
        columns = feed | {"rating": self.ids(5)}
        start = self.export(model, feed, ["events", "stars"])
        flags = ["--label=rating", "--task_outputs=stars", "--loss=mse", "--clip_norm=4"]
        flags += ["--table_optimizer=rowwise_adagrad", "--table_learning_rate=0.05"]
        _, result = self.fit(start, self.save(columns), *flags, "--weight_decay=0.01")

        dense = [*model.shared.parameters(), *model.heads.parameters()]
        adam, norms = torch.optim.Adam(dense, 0.001, weight_decay=0.01), []
        sums = {"user": torch.zeros(30, 1), "item": torch.zeros(40, 1)}
        for batch in self.batches(columns):
            model.zero_grad()
            stars = model(batch["user"], batch["item"])[1]
            functional.mse_loss(stars, batch["rating"].float()).backward()
            norms.append(nn.utils.clip_grad_norm_(model.parameters(), 4))
            adam.step()
            for name, table in (("user", model.users.weight), ("item", model.items.weight)):
                ids = batch[name].unique()
                gradient = table.grad[ids] + 0.01 * table.data[ids]
                sums[name][ids] += gradient.square().mean(dim=1, keepdim=True)
                table.data[ids] -= 0.05 * gradient / (sums[name][ids].sqrt() + 1e-8)
        self.assertTrue(min(norms) < 4 < max(norms), norms)
        self.assert_weights_match(start, result, model)

    def test_a_step_has_its_rows_whatever_their_lengths(self):
        model, candidates = Candidates(), self.ids(40, 4)
        histories = [row[: self.rng.integers(1, 9)] for row in self.ids(40, 8)]
        feed = {"history": self.ids(40, 8), "candidates": candidates}
        start = self.export(model, feed, ["logits"], lengths=["history"])
        with (rows := self.new_path(".csv")).open("w") as file:
            cells = (
                [str(each.tolist()) for each in row]
                for row in zip(histories, candidates, strict=True)
            )
            csv.writer(file).writerows([feed, *cells])
        flags = ["--loss=softmax", "--optimizer=sgd", "--learning_rate=0.1"]
        _, result = self.fit(start, rows, *flags)
        optimizers = optimizers_for(model, "sgd", 0.1)
        for batch in self.batches({"history": histories, "candidates": candidates}):
            pairs = zip(*batch.values(), strict=True)
            logits = torch.cat([model(history[None], each[None]) for history, each in pairs])
            step(optimizers, -logits.log_softmax(dim=1)[:, 0].mean())
        self.assert_weights_match(start, result, model)

    def test_the_shared_cases_train(self):
        for case, labels in (("train_two_tasks", "label,second"), ("train_ort_optimized", "label")):
            folder = SHARED / "cases" / case
            flags = [f"--label={labels}", "--loss=mse", "--epochs=20", "--learning_rate=0.01"]
            printed, _ = self.fit(folder / "model.onnx", folder / "input.csv", *flags)
            losses = [float(loss) for loss in re.findall(r"^Epoch \d+: loss (\S+),", printed, re.M)]
            self.assertLess(losses[-1], losses[0] / 2, case)


class Uncertain(nn.Module):
    """Its logits are far from zero, and its two losses have learned weights that start equal."""

    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(40, 2)
        self.first, self.second = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, item, label):
        pairwise, pointwise = (60 * self.items(item)).unbind(dim=1)
        ranking = -functional.logsigmoid(pairwise).mean()
        clicks = functional.binary_cross_entropy_with_logits(pointwise, label)
        weighted = torch.exp(-self.first) * ranking + torch.exp(-self.second) * clicks
        return weighted + self.first + self.second


class InBatchLogits(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(40, 6)
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, history, item):
        return self.items(history).mean(dim=1) @ self.items(item).T * self.log_scale.exp()


class OneOfTwo(nn.Module):
    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        self.items, self.name = nn.Embedding(40, 6), name
        self.add_module(name, nn.LayerNorm(6))

    def forward(self, item):
        return self.get_submodule(self.name)(self.items(item))[:, 0]


class Exporters(ObjectiveCase):
    UNFOLDED = ((False, {"do_constant_folding": False}), (True, {"optimize": False}))

    def check(self, model, feed, loss, loss_of):
        flags = [f"--loss={loss}", "--optimizer=sgd", "--learning_rate=0.001"]
        starts = [self.export(model, feed, ["y"], dynamo, **how) for dynamo, how in self.UNFOLDED]
        optimizers = optimizers_for(model, "sgd", 0.001)
        for batch in self.batches(feed):
            step(optimizers, loss_of(model(*batch.values())))
        for start in starts:
            self.assert_weights_match(start, self.fit(start, self.save(feed), *flags)[1], model)

    def test_logistic_losses_stay_finite_and_shared_scalars_stay_one(self):
        model, feed = Uncertain(), {"item": self.ids(40), "label": self.ids(2).float()}
        folded = self.export(model.eval(), feed, ["loss"])
        with self.assertRaisesRegex(AssertionError, "would train apart"):
            self.fit(folded, self.save(feed), "--loss=model")
        self.check(model, feed, "model", lambda loss: loss)

    def test_in_batch_logits_have_their_labels_on_the_diagonal_and_need_equal_lengths(self):
        model, feed = InBatchLogits(), {"history": self.ids(40, 3), "item": self.ids(40)}
        ragged = self.export(model, feed, ["logits"], lengths=["history"])
        (rows := self.new_path(".csv")).write_text("history,item\n1 2,3\n4,5\n")
        with self.assertRaisesRegex(AssertionError, "line 3: a sequence changes"):
            self.fit(ragged, rows, "--loss=softmax")
        self.check(
            model, feed, "softmax", lambda y: functional.cross_entropy(y, torch.arange(ROWS))
        )

    def test_a_fresh_layer_does_not_take_the_weights_of_another(self):
        feed = {"item": self.ids(40)}
        start, scoring = (self.export(OneOfTwo(name), feed, ["y"]) for name in "ab")
        with self.assertRaisesRegex(AssertionError, "may or may not"):
            self.fit(start, self.save(feed), "--loss=model", f"--scoring_model={scoring}")


class Regularised(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.items = nn.Embedding(40, 6)
        self.layers = nn.Sequential(
            *(nn.Linear(6, 8, bias=False), layer(), nn.Tanh()),
            *(nn.Linear(8, 8, bias=False), layer(), nn.Tanh()),
            nn.Linear(8, 1),
        )

    def forward(self, item):
        return torch.sigmoid(self.layers(self.items(item))).squeeze(1)

    def loss(self, item):
        return functional.binary_cross_entropy(self(item), item % 2 * 1.0)


class TrainingMode(ObjectiveCase):
    def setUp(self):
        super().setUp()
        self.feed = {"item": self.ids(40)}
        self.rows = self.save(self.feed | {"label": self.feed["item"] % 2})
        self.flags = ["--label=label", f"--eval={self.rows}", "--optimizer=sgd"]

    def assert_evaluates_as(self, model, printed, when):
        loss = float(re.search(rf"{when}: log loss (\S+),", printed)[1])
        self.assertAlmostEqual(loss, model.eval().loss(self.feed["item"]).item(), delta=1e-5)

    def test_batch_statistics_train_and_reach_the_scoring_export(self):
        """The dynamo exporter fails on running statistics in training mode."""
        model = Regularised(lambda: nn.BatchNorm1d(8))
        scoring = self.export(model.eval(), self.feed, ["score"], do_constant_folding=False)
        start = self.export(model.train(), self.feed, ["score"], do_constant_folding=False)
        # Tracing moves the statistics, so the reference takes those that the file has.
        for name, value in model.named_buffers():
            value.copy_(torch.tensor(weights_of(start).get(name, 0)))
        flags = [*self.flags, "--learning_rate=0.1", f"--scoring_model={scoring}"]
        printed, result = self.fit(start, self.rows, *flags)
        self.assert_evaluates_as(model, printed, "before training")
        optimizers = optimizers_for(model.train(), "sgd", 0.1)
        for batch in self.batches(self.feed):
            step(optimizers, model.loss(batch["item"]))
        self.assert_scores_match(result, model, self.feed)
        self.assert_evaluates_as(model, printed, "epoch 1")

    def test_dropout_follows_the_seed_and_is_off_in_evaluation(self):
        for dynamo in (False, True):
            model = Regularised(lambda: nn.Dropout(0.5))
            start = self.export(model, self.feed, ["score"], dynamo)
            runs = [self.fit(start, self.rows, *self.flags, f"--seed={seed}") for seed in (1, 1, 2)]
            first, again, other = (weights_of(run[1])["items.weight"].tobytes() for run in runs)
            self.assertTrue(first == again != other, dynamo)
            self.assert_evaluates_as(model, runs[0][0], "before training")


class MovieLens(ObjectiveCase):
    """A tenth of the ratings are held out. Each side shuffles the others in its own way."""

    usual_flags = ("--epochs=3", "--batch_size=512", "--learning_rate=0.005")

    def setUp(self):
        super().setUp()
        ratings = np.loadtxt(SHARED / "data/ml-latest-small/ratings.csv", delimiter=",", skiprows=1)
        ratings = self.rng.permutation(ratings)
        columns = {
            "user": torch.from_numpy(ratings[:, 0]).long(),
            "item": torch.from_numpy(np.unique(ratings[:, 1], return_inverse=True)[1]),
            "liked": torch.from_numpy(ratings[:, 2] >= 4).float(),
            "loved": torch.from_numpy(ratings[:, 2] == 5).float(),
            "rating": torch.from_numpy(ratings[:, 2]).float(),
        }
        self.held = {name: values[:10000] for name, values in columns.items()}
        self.seen = {name: values[10000:] for name, values in columns.items()}
        self.feed = {name: self.held[name] for name in ("user", "item")}

    def fresh(self, kind):
        model = kind(611, 9724, 32).eval()
        for table in (model.users, model.items):
            nn.init.normal_(table.weight, std=0.05)
        return model

    def train_in_pytorch(self, model, loss_of):
        optimizers = optimizers_for(model, "adam", 0.005)
        for _ in range(3):
            for picks in torch.randperm(len(self.seen["user"])).split(512):
                step(optimizers, loss_of({name: each[picks] for name, each in self.seen.items()}))

    def test_a_multi_task_model_reaches_pytorchs_auc(self):
        model = self.fresh(Heads)
        start = self.export(model, self.feed, ["events", "stars"])
        flags = ["--label=liked,loved,rating", "--loss=bce,bce,mse", "--task_weights=1,1,0.1"]
        flags += [f"--eval={self.save(self.held)}"]
        printed, _ = self.fit(start, self.save(self.seen), *flags)

        def loss_of(batch):
            events, stars = model(batch["user"], batch["item"])
            wanted = torch.stack([batch["liked"], batch["loved"]], dim=1)
            error = functional.mse_loss(stars, batch["rating"])
            return 2 * functional.binary_cross_entropy(events, wanted) + 0.1 * error

        self.train_in_pytorch(model, loss_of)
        events = model(*self.feed.values())[0].detach().numpy()
        for task, scores in zip(("liked", "loved"), events.T, strict=True):
            reached = float(re.search(rf"epoch 3: {task}: .* AUC (\S+),", printed)[1])
            wanted = auc(scores, self.held[task].numpy())
            print(f"{task}: AUC {reached:.4f}, and {wanted:.4f} with PyTorch")
            self.assertGreater(wanted, 0.75)
            self.assertAlmostEqual(reached, wanted, delta=0.01)

    def test_two_towers_with_in_batch_negatives_reach_pytorchs_recall(self):
        model = InBatchNegatives(self.fresh(Towers)).eval()
        start = self.export(model, self.feed, ["loss"])
        scoring = self.export(model.towers, self.feed, ["users", "items"])
        flags = ["--loss=model", f"--scoring_model={scoring}"]
        _, result = self.fit(start, self.save(self.seen), *flags)
        self.train_in_pytorch(model, lambda batch: model(batch["user"], batch["item"]))

        def recall_of(users, items):
            """Of the held-out items among each user's best 500, out of all 9,724."""
            best = torch.as_tensor(users @ items.T).topk(500).indices
            return (best[self.held["user"]] == self.held["item"][:, None]).sum().item() / 10000

        every = {"user": np.arange(611), "item": np.arange(9724)}
        reached = recall_of(*onnxruntime.InferenceSession(str(result)).run(None, every))
        wanted = recall_of(*model.towers(*map(torch.from_numpy, every.values())))
        print(f"Recall@500 {reached:.4f}, and {wanted:.4f} with PyTorch")
        self.assertGreater(wanted, 0.2)
        self.assertAlmostEqual(reached, wanted, delta=0.01)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]], warnings="ignore")
