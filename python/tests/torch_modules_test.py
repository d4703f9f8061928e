"""larder.torch's modules and optimizers against torch.nn and torch.optim."""

import itertools
import unittest
import warnings

import torch
from torch import nn
from torch.testing import assert_close

import larder
import larder.torch as lt

ROWS, WIDTH = 40, 11
# Larder's optimizer, PyTorch's, and their options.
OPTIMIZERS = [
    (lt.SGD, torch.optim.SGD, {"lr": 0.1}),
    (lt.Adagrad, torch.optim.Adagrad, {"lr": 0.1}),
    (
        lt.Adagrad,
        torch.optim.Adagrad,
        {"lr": 0.1, "lr_decay": 0.3, "initial_accumulator_value": 0.5, "eps": 1e-3},
    ),
    (lt.SparseAdam, torch.optim.SparseAdam, {"lr": 0.1, "betas": (0.8, 0.9)}),
]


def close(ours, theirs):
    assert_close(ours, theirs, atol=1e-5, rtol=0)


def same(first, second):
    assert_close(first, second, atol=0, rtol=0)


def pair(kind="Embedding", sparse=True, **options):
    """Returns Larder's module and PyTorch's, with equal rows."""
    rows = torch.randn(ROWS, WIDTH)
    return [
        getattr(package, kind).from_pretrained(rows, freeze=False, sparse=sparse, **options)
        for package in (lt, nn)
    ]


def random_bags(include_last_offset=False, dtype=torch.int64):
    """Has empty bags, also at both ends, repeated ids, and a bag of only the id 3."""
    lengths = torch.tensor([0, 1, *torch.randint(6, (8,)).tolist(), 0])
    offsets = torch.cat([torch.zeros(1, dtype=torch.int64), lengths.cumsum(0)])
    ids = torch.randint(ROWS, (int(offsets[-1]),))
    ids[::4] = 3
    return ids.to(dtype), (offsets if include_last_offset else offsets[:-1]).to(dtype)


def loss_of(result):
    return (result * torch.linspace(0.5, 2, result.numel()).view(result.shape)).sum() / 10


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def check_steps(self, modules, optimizers, make_inputs, steps=4):
        for _ in range(steps):
            inputs = make_inputs()
            outcomes = []
            for module, optimizer in zip(modules, optimizers, strict=True):
                own = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
                result = module(*own)
                optimizer.zero_grad()
                loss_of(result).backward()
                optimizer.step()
                outcomes.append([result, *(x.grad for x in own if x.requires_grad)])
            close(*outcomes)
            close(modules[0].read_rows(), modules[1].weight.detach())


class ParityTest(Case):
    def test_embedding(self):
        shapes = itertools.cycle([(7,), (3, 5), (1,), (0,), (2, 3, 4)])
        for (ours, theirs, options), padding in itertools.product(OPTIMIZERS, [None, 3, -1]):
            with self.subTest(optimizer=ours, padding=padding):
                a, b = pair(padding_idx=padding)
                optimizers = ours(a, **options), theirs(b.parameters(), **options)
                self.check_steps((a, b), optimizers, lambda: [torch.randint(ROWS, next(shapes))], 5)

    def test_bags(self):
        for (ours, theirs, options), mode, padding, form in itertools.product(
            OPTIMIZERS,
            ["sum", "weighted", "mean", "max"],
            [None, 3],
            ["1-D", "last", "2-D", "int32"],
        ):
            if mode == "max" and ours is lt.SparseAdam:
                continue  # PyTorch has no sparse gradient for a maximum.

            def make_inputs(form=form, mode=mode):
                ids, offsets = random_bags(
                    form == "last", torch.int32 if form == "int32" else torch.int64
                )
                if form == "2-D":
                    ids = torch.randint(ROWS, (5, 6)).t()
                inputs = [ids] if form == "2-D" else [ids, offsets]
                return [*inputs, torch.randn(ids.shape)] if mode == "weighted" else inputs

            with self.subTest(optimizer=ours, mode=mode, padding=padding, form=form):
                a, b = pair(
                    "EmbeddingBag",
                    sparse=mode != "max",
                    mode="sum" if mode == "weighted" else mode,
                    padding_idx=padding,
                    include_last_offset=form == "last",
                )
                optimizers = ours(a, **options), theirs(b.parameters(), **options)
                if form == "2-D" and mode == "weighted":
                    for module in (a, b):
                        module.register_forward_pre_hook(lambda _, x: (x[0], None, x[1]))
                self.check_steps((a, b), optimizers, make_inputs)

    def test_weight_decay_reaches_the_rows_that_have_a_gradient(self):
        for ours, theirs, options in OPTIMIZERS:
            a, b = pair()
            optimizers = ours(a, weight_decay=0.3, **options), theirs(b.parameters(), **options)

            def add_penalty(*_, weight=b.weight):
                weight.grad = weight.grad.coalesce()
                weight.grad.values().add_(weight.detach()[weight.grad.indices()[0]], alpha=0.3)

            optimizers[1].register_step_pre_hook(add_penalty)
            self.check_steps((a, b), optimizers, lambda: [torch.randint(ROWS, (9,))], steps=50)

    def test_row_wise_adagrad_follows_its_formula_across_a_checkpoint(self):
        for decay, initial, cache in [(0, 0, None), (0.3, 0.5, 0)]:
            rows, sums = torch.randn(ROWS, WIDTH), torch.full((ROWS, 1), float(initial))
            table = lt.Embedding.from_pretrained(rows, freeze=False, cache=cache)
            options = {"lr": 0.1, "weight_decay": decay, "initial_accumulator_value": initial}
            optimizer = lt.RowWiseAdagrad(table, **options)
            for step in range(50):
                if step == 25:
                    state, table = table.state_dict(), lt.Embedding(ROWS, WIDTH)
                    table.load_state_dict(state)
                    optimizer = lt.RowWiseAdagrad(table, **options)
                ids, given = torch.randint(ROWS, (9,)), torch.randn(9, WIDTH)
                optimizer.zero_grad()
                table(ids).backward(given)
                optimizer.step()
                used = ids.unique()
                gradient = torch.zeros_like(rows).index_add(0, ids, given).add(decay * rows)[used]
                sums[used] += gradient.square().mean(1, keepdim=True)
                rows[used] -= 0.1 * gradient / (sums[used].sqrt() + 1e-8)
                close(table.read_rows(), rows)

    def test_nested_bags(self):
        ids, offsets = random_bags(include_last_offset=True)
        nested = torch.nested.nested_tensor_from_jagged(ids, offsets)
        close(*(module(nested) for module in pair("EmbeddingBag")))

    def test_a_frozen_table_still_gives_weights_their_gradient(self):
        rows, (ids, offsets) = torch.randn(ROWS, WIDTH), random_bags()
        gradients = []
        for package in (lt, nn):
            table = package.EmbeddingBag.from_pretrained(rows, mode="sum")
            self.assertFalse(table(ids, offsets).requires_grad)
            weights = torch.ones(len(ids), requires_grad=True)
            loss_of(table(ids, offsets, weights)).backward()
            gradients.append(weights.grad)
            self.assertTrue(all(each.grad is None for each in table.parameters()))
        close(*gradients)

    def test_training_loops(self):
        """Runs random programs of what loops do, with a table that is used twice."""
        for ours, theirs, options in OPTIMIZERS:
            a, b = pair()
            optimizers = ours(a, **options), theirs(b.parameters(), **options)
            schedulers = [torch.optim.lr_scheduler.ExponentialLR(o, 0.95) for o in optimizers]
            for action in [0, 2, *torch.randint(8, (60,)).tolist()]:
                ids = torch.randint(ROWS, (2, 6))
                for module, optimizer, scheduler in zip(
                    (a, b), optimizers, schedulers, strict=True
                ):
                    if action <= 1:
                        module.train(action == 0)
                        loss_of(torch.cat([module(ids[0]).mul_(2), module(ids[1])], 1)).backward()
                    elif action <= 3:
                        optimizer.step()
                        scheduler.step()
                    elif action <= 6:
                        (module if action == 4 else optimizer).zero_grad(set_to_none=action != 6)
                    else:
                        with torch.inference_mode():
                            self.assertFalse(module(ids).requires_grad)
                close(a.read_rows(), b.weight.detach())

    def test_clipping_by_norm_counts_and_scales_the_tables(self):
        ids, outcomes = torch.randint(ROWS, (30,)), []
        for table in pair(sparse=False):
            torch.manual_seed(2)
            model = nn.Sequential(table, nn.Linear(WIDTH, 2))
            is_ours = isinstance(table, lt.Table)
            optimizer = lt.SGD(model, 1) if is_ours else torch.optim.SGD(table.parameters(), 1)
            scaler = torch.amp.GradScaler("cpu")
            scaler.scale(loss_of(model(ids))).backward()
            scaler.unscale_(optimizer)
            norm = nn.utils.clip_grad_norm_(table.parameters(), 0.1)
            scaler.step(optimizer)
            outcomes.append([norm, table.read_rows() if is_ours else table.weight.detach()])
        close(*outcomes)

    def test_asking_for_another_gradient_leaves_the_table_alone(self):
        table, (ids, offsets) = lt.EmbeddingBag(ROWS, WIDTH, mode="sum"), random_bags()
        weights = torch.ones(len(ids), requires_grad=True)
        loss = loss_of(table(ids, offsets, weights))
        torch.autograd.grad(loss, weights, retain_graph=True)
        self.assertEqual(len(table.gradient()[0]), 0)
        loss.backward()
        self.assertCountEqual(table.gradient()[0].tolist(), ids.unique().tolist())

    def test_a_new_optimizer_starts_afresh(self):
        a, b = pair()
        used = []
        for ours, theirs, options in [*OPTIMIZERS, *reversed(OPTIMIZERS)]:
            used.append(ours(a, **options))
            optimizers = used[-1], theirs(b.parameters(), **options)
            self.check_steps((a, b), optimizers, lambda: [torch.randint(ROWS, (9,))], steps=2)
        with self.assertRaisesRegex(larder.FailedPreconditionError, "another optimizer"):
            used[1].step()

    def test_compiled_models(self):
        a, b = pair()
        compiled = torch.compile(nn.Sequential(a, nn.Tanh()), backend="eager")
        ids = torch.randint(ROWS, (9,))
        compiled(ids).sum().backward()
        b(ids).tanh().sum().backward()
        found, rows = a.gradient()
        close(rows, b.weight.grad.to_dense()[found])


class StorageTest(Case):
    def train(self, cache, together):
        """Returns all outputs and rows of a run with three tables."""
        torch.manual_seed(3)
        own = {} if together else {"cache": cache}
        tables = {
            "users": lt.Embedding(3000, WIDTH, **own),
            "movies": lt.EmbeddingBag(None, WIDTH, mode="max", padding_idx=-7, **own),
            "frozen": lt.EmbeddingBag(50, 4, **own).requires_grad_(False),
        }
        model = lt.EmbeddingCollection(tables, cache=cache) if together else nn.ModuleDict(tables)
        optimizers = [lt.SparseAdam(model["users"], 0.1), lt.Adagrad(model["movies"], 0.1)]
        seen = []
        for _ in range(30):
            ids = (torch.rand(200) ** 3 * 3000).long()
            inputs = {
                "users": (ids,),
                "movies": (ids * 2**50 - 7, torch.arange(0, 200, 5)),
                "frozen": (ids.view(-1, 2) % 50,),
            }
            found = model(inputs) if together else {k: model[k](*v) for k, v in inputs.items()}
            self.assertFalse(found["frozen"].requires_grad)
            model.zero_grad()
            sum(loss_of(each.tanh()) for each in found.values()).backward()
            for optimizer in optimizers:
                optimizer.step()
            seen.append(found)
        self.assertEqual(model["users"].stats()["resident"], cache is None)
        items = model["movies"]
        return seen, model["users"].read_rows(), items.read_rows(items.written_ids())

    def test_every_cache_size_gives_the_same_bits(self):
        expected = self.train(None, together=False)
        for cache, together in itertools.product([None, 0, "20KiB", 200_000], [False, True]):
            with self.subTest(cache=cache, together=together):
                same(self.train(cache, together), expected)

    def test_new_rows_depend_on_seed_and_id(self):
        ids = torch.tensor([0, -1, 2**63 - 1, -(2**63), *range(1, 1000)])
        rows = lt.Embedding(None, 70, seed=5)(ids)
        same(lt.Embedding(None, 70, seed=5)(ids.flip(0)), rows.flip(0))
        same(lt.Embedding(None, 70, seed=5)(ids.view(torch.uint64)), rows)
        self.assertEqual(len(rows.unique(dim=0)), len(ids))
        assert_close(
            torch.std_mean(rows), (torch.tensor(1.0), torch.tensor(0.0)), atol=0.02, rtol=0
        )
        self.assertFalse(torch.equal(*(lt.Embedding(None, 70)(ids) for _ in range(2))))
        self.assertFalse(lt.Embedding(9, 4, padding_idx=-2).read_rows([7]).any())

    def test_a_huge_table_costs_only_what_is_trained(self):
        table = lt.Embedding(2**40, 64, cache="1MiB", init_scale=0)
        table(torch.tensor([2**40 - 1])).sum().backward()
        lt.SGD(table, lr=2).step()
        same(table.read_rows([5, 2**40 - 1]), torch.tensor([[0.0] * 64, [-2.0] * 64]))
        self.assertLess(len(table.state_dict()["rows"]), 1000)


class RefusalTest(Case):
    def test_names_the_cause(self):
        table, bag = lt.Embedding(5, 2), lt.EmbeddingBag(5, 2, include_last_offset=True)
        ids = torch.tensor([1, 2])
        for cause, error, call in [
            ("max_norm", NotImplementedError, lambda: lt.Embedding(5, 2, max_norm=1)),
            (
                "scale_grad",
                NotImplementedError,
                lambda: lt.Embedding(5, 2, scale_grad_by_freq=True),
            ),
            ("dtype", NotImplementedError, lambda: lt.Embedding(5, 2, dtype=torch.half)),
            ("float64", NotImplementedError, lambda: lt.Embedding(5, 2).double()(ids)),
            ("momentum", NotImplementedError, lambda: lt.SGD(table, momentum=0.9)),
            ("weight_decay", ValueError, lambda: lt.SGD([{"params": table, "weight_decay": -1}])),
            ("ProcessGroup", ValueError, lambda: lt.Embedding(5, 2, process_group="gloo")),
            ("modules", TypeError, lambda: lt.SGD(table.parameters())),
            ("no Larder table", ValueError, lambda: lt.SGD(nn.Linear(1, 1))),
            ("percentage", ValueError, lambda: lt.Embedding(None, 2, cache="10%")),
            ("cache", ValueError, lambda: lt.Embedding(5, 2, cache="much")),
            (
                "already has",
                ValueError,
                lambda: lt.EmbeddingCollection([lt.Embedding(5, 2, cache=9)]),
            ),
            ("not a folder", ValueError, lambda: lt.Embedding(5, 2, folder=__file__)),
            ("id 5 at position 1", IndexError, lambda: table(torch.tensor([1, 5]))),
            ("id -1", IndexError, lambda: table(torch.tensor([-1]))),
            ("int64", ValueError, lambda: table(ids.float())),
            ("must end", ValueError, lambda: bag(ids, torch.tensor([0, 1]))),
            ("starts", ValueError, lambda: bag(ids, torch.tensor([0, 7, 2]))),
            ("mode='sum'", NotImplementedError, lambda: bag(ids[None], None, torch.ones(1, 2))),
            ("write_rows", AttributeError, lambda: nn.init.zeros_(table.weight)),
            ("larder.torch.export", RuntimeError, lambda: torch.jit.trace(table, ids)),
            ("larder.torch.export", RuntimeError, lambda: torch.export.export(table, (ids,))),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                call()

    def test_a_bad_gradient_changes_no_table(self):
        model = nn.ModuleList([lt.Embedding(5, 2), lt.Embedding(5, 2)])
        optimizer, before = lt.SGD(model, lr=1), model[0].read_rows()
        ids = torch.tensor([1])
        (model[0](ids) + model[1](ids) * torch.inf).sum().backward()
        with self.assertRaisesRegex(ValueError, "not finite"):
            optimizer.step()
        model[1].zero_grad()
        nn.utils.clip_grad_value_(model.parameters(), 0.5)
        with self.assertRaisesRegex(NotImplementedError, "clip_grad_value_"):
            optimizer.step()
        same(model[0].read_rows(), before)

    def test_warns_if_only_a_dense_optimizer_steps(self):
        model = nn.Sequential(lt.Embedding(5, 2), nn.Linear(2, 1))

        def train(*optimizers):
            for _ in range(2):
                model(torch.tensor([1])).sum().backward()
                for optimizer in optimizers:
                    optimizer.step()
                model.zero_grad()

        with warnings.catch_warnings(action="error"):
            train(torch.optim.AdamW(model.parameters()), lt.SGD(model))
        with self.assertWarnsRegex(RuntimeWarning, "not being trained"):
            train(torch.optim.AdamW(model.parameters()))


if __name__ == "__main__":
    unittest.main()
