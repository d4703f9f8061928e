"""Saving, loading and copying models that have larder.torch's tables."""

import copy
import io
import itertools
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch
from torch import nn
from torch.testing import assert_close

import larder
import larder.torch as lt

PROBE = torch.arange(500).view(-1, 2)


class Model(nn.Module):
    def __init__(self, folder=None, together=False, seed=0, cache="8KiB"):
        super().__init__()
        torch.manual_seed(seed)
        options = {"folder": folder, "cache": cache}
        own = {} if together else options
        tables = {"a": lt.EmbeddingBag(500, 8, **own), "b": lt.EmbeddingBag(None, 8, **own)}
        self.tables = (
            lt.EmbeddingCollection(tables, **options) if together else nn.ModuleDict(tables)
        )
        self.head = nn.Linear(8, 1)

    def forward(self, ids):
        return self.head(self.tables["a"](ids) * self.tables["b"](-ids))


def optimizers_of(model):
    return [torch.optim.SGD(lt.dense_parameters(model), 0.1), lt.SparseAdam(model, 0.1)]


def train(model, optimizers, steps):
    for step in steps:
        ids = torch.randint(400, (64, 3), generator=torch.Generator().manual_seed(step))
        model.zero_grad()
        (model(ids) - 1).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
    return model


def trained(steps, *arguments):
    model = Model(*arguments)
    return train(model, optimizers_of(model), range(steps))


def through_a_file(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


def train_until_killed(folder):
    model = Model(f"{folder}/rows", together=True)
    optimizers = optimizers_of(model)
    for step in itertools.count():
        train(model, optimizers, [step])
        if step % 3 == 2:
            torch.save((step + 1, model.state_dict()), f"{folder}/next.pt")
            os.replace(f"{folder}/next.pt", f"{folder}/last.pt")
            print(step, flush=True)


class CheckpointTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_has_taken(self, model, steps):
        assert_close(model(PROBE), trained(steps)(PROBE), atol=0, rtol=0)

    def test_training_resumes_exactly_wherever_the_state_goes(self):
        places = [
            (None, False),
            (self.folder, False),
            (self.folder, True),
            (self.folder / "b", True),
        ]
        for source, target, loads_first in itertools.product(places[:3], places, [False, True]):
            with self.subTest(source=source, target=target, loads_first=loads_first):
                state = through_a_file(trained(3, *source).state_dict())
                model = Model(*target, seed=9, cache=None)
                if loads_first:
                    model.load_state_dict(state)
                optimizers = optimizers_of(model)
                if not loads_first:
                    train(model, optimizers, [7]).load_state_dict(state)
                self.assert_has_taken(train(model, optimizers, range(3, 5)), 5)

    def test_every_epochs_state_stays_loadable(self):
        for folder in (None, self.folder):
            model = Model(folder)
            optimizers = optimizers_of(model)
            states = [copy.deepcopy(train(model, optimizers, [i]).state_dict()) for i in range(5)]
            for epoch in (1, 4, 0):
                model.load_state_dict(states[epoch])
                self.assert_has_taken(train(model, optimizers, [epoch + 1]), epoch + 2)

    def test_a_state_whose_weights_went_on_training_is_refused(self):
        model = Model(self.folder)
        optimizers = optimizers_of(model)
        shared, only_tables = train(model, optimizers, [0]).state_dict(), model.tables.state_dict()
        for _ in range(2):
            model.load_state_dict(shared)
        rows = model.tables["a"].read_rows()
        train(model, optimizers, [1])
        for state in (shared, through_a_file(shared)):
            with self.assertRaisesRegex(larder.FailedPreconditionError, "deepcopy"):
                model.load_state_dict(state)
        self.assert_has_taken(model, 2)
        model.tables.load_state_dict(only_tables)
        assert_close(model.tables["a"].read_rows(), rows, atol=0, rtol=0)

    def test_a_model_loads_the_state_of_one_that_goes_on_training(self):
        first, second = Model(self.folder), Model(self.folder, seed=9)
        optimizers = optimizers_of(first), optimizers_of(second)
        second.load_state_dict(train(first, optimizers[0], range(2)).state_dict())
        for step in (2, 3):
            train(first, optimizers[0], [step])
            train(second, optimizers[1], [step])
        self.assert_has_taken(first, 4)
        self.assert_has_taken(second, 4)

    def test_a_new_model_does_not_see_old_rows(self):
        trained(2, self.folder).state_dict()
        self.assert_has_taken(Model(self.folder), 0)

    def test_copies_are_independent(self):
        copiers = [
            copy.deepcopy,
            lambda value: pickle.loads(pickle.dumps(value)),
            lambda value: through_a_file(value, weights_only=False),
        ]
        for copier, folder, together in itertools.product(copiers, [None, self.folder], [0, 1]):
            model = Model(folder, together)
            optimizers = optimizers_of(model)
            twin, its_optimizers = copier((train(model, optimizers, range(2)), optimizers))
            self.assert_has_taken(train(model, optimizers, [2]), 3)
            del model, optimizers
            self.assert_has_taken(train(twin, its_optimizers, range(2, 4)), 4)

    def test_a_subclass_keeps_its_own_weights_and_its_own_forward(self):
        class Scaled(larder.torch.Embedding):
            def __init__(self):
                super().__init__(5, 2)
                self.scale = torch.nn.Parameter(torch.rand(1))
                self.layer = torch.nn.Linear(2, 2)

            def forward(self, ids):
                return self.layer(super().forward(ids)) * self.scale

        first, second = (larder.torch.EmbeddingCollection({"a": Scaled()}) for _ in range(2))
        second.load_state_dict(first.state_dict())
        ids = torch.tensor([1, 4])
        self.assertTrue(torch.equal(second({"a": ids})["a"], first["a"](ids)))

    def test_a_new_optimizer_starts_afresh_on_a_copy(self):
        def step(table):
            before = table.read_rows()
            optimizer = larder.torch.Adagrad(table, lr=1)
            table.zero_grad()
            table(torch.tensor([0])).sum().backward()
            optimizer.step()
            return (before - table.read_rows()).item()

        table = larder.torch.Embedding(1, 1)
        self.assertAlmostEqual(step(table), step(copy.deepcopy(table)), places=5)

    def test_autograd_grad_adds_to_no_gradient(self):
        table = larder.torch.Embedding(1, 1)
        loss = table(torch.tensor([0])).sum()
        with self.assertRaisesRegex(NotImplementedError, "autograd.grad"):
            torch.autograd.grad(loss, [*table.parameters()], retain_graph=True, allow_unused=True)
        loss.backward()
        self.assertEqual(table.gradient()[1].item(), 1)

    def test_an_averaged_copy_is_refused_until_it_is_loaded(self):
        table, ids = larder.torch.Embedding(5, 2), torch.tensor([1])
        averaged = torch.optim.swa_utils.AveragedModel(table)
        table.write_rows(ids, [[3.0, 4.0]])
        averaged.update_parameters(table)
        with self.assertRaisesRegex(NotImplementedError, "AveragedModel"):
            averaged(ids)
        averaged.module.load_state_dict(table.state_dict())
        self.assertEqual(averaged(ids).tolist(), [[3, 4]])

    def test_an_optimizers_state_dict_continues_its_state(self):
        model = Model()
        old, new = optimizers_of(model), lt.SparseAdam(model, lr=7)
        train(model, old, range(2))
        new.load_state_dict(through_a_file(old[1].state_dict()))
        self.assert_has_taken(train(model, [old[0], new], [2]), 3)

    def test_loads_the_weights_of_torchs_modules(self):
        theirs = nn.ModuleDict({"a": nn.Embedding(9, 3), "b": nn.Embedding(4, 2)})
        ours = lt.EmbeddingCollection({"a": lt.Embedding(9, 3), "b": lt.Embedding(4, 2)})
        ours.load_state_dict(theirs.state_dict())
        for name in ours:
            assert_close(ours[name].read_rows(), theirs[name].weight.detach(), atol=0, rtol=0)

    def test_refuses_rows_that_it_cannot_restore(self):
        model = Model(self.folder / "old")
        optimizers = optimizers_of(model)
        first, second = (copy.deepcopy(train(model, optimizers, [i]).state_dict()) for i in (0, 1))
        with self.assertRaises(larder.NotFoundError):
            lt.remove_checkpoints(self.folder / "old", keep=[{"model": second}])
        self.assertEqual(lt.remove_checkpoints(self.folder / "old", keep=[second]), 2)
        for cause, state in [
            ("is gone", first),
            ("Missing key.*tables.a.rows", {k: v for k, v in second.items() if ".a." not in k}),
            ("averaged", {key: value.float() for key, value in second.items()}),
            ("damaged", {**second, "tables.a.rows": second["tables.a.rows"][1:]}),
            ("shape", {**second, "tables.a.rows": second["tables.b.rows"]}),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(RuntimeError, cause):
                Model(self.folder / "old").load_state_dict(state)
        del model, optimizers
        shutil.move(self.folder / "old", self.folder / "new")
        moved = Model(self.folder / "new", seed=9)
        moved.load_state_dict(second)
        self.assert_has_taken(moved, 2)

    def test_resumes_after_a_kill(self):
        command = [sys.executable, "-B", __file__, "train_until_killed", self.folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            for _ in range(4):
                child.stdout.readline()
            child.kill()
        self.assertEqual(child.returncode, -signal.SIGKILL)
        steps, state = torch.load(self.folder / "last.pt")
        model = Model(self.folder / "rows", together=True, seed=9)
        model.load_state_dict(state)
        self.assert_has_taken(train(model, optimizers_of(model), [steps]), steps + 1)
        lt.remove_checkpoints(self.folder / "rows", keep=[])
        del model
        self.assertEqual(list((self.folder / "rows").iterdir()), [])

    def test_a_forked_child_is_refused_and_harms_nothing(self):
        model = trained(2, self.folder)
        if (child := os.fork()) == 0:
            try:
                model.tables["a"].read_rows([1])
            except larder.FailedPreconditionError:
                del model
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        model.load_state_dict(model.state_dict())
        self.assert_has_taken(model, 2)


if __name__ == "__main__":
    if sys.argv[1:2] == ["train_until_killed"]:
        train_until_killed(sys.argv[2])
    unittest.main()
