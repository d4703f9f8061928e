"""Optimizers that step Larder's tables, with the formulas and defaults of torch.optim's.

`weight_decay` is an L2 penalty that reaches a row only in the steps in which it has a gradient.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor, nn

from larder._core import trainable
from larder.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from larder.torch._table import Table
from larder.torch._walk import named_tables
from larder.torch._workers import SharedChecks

# A module, several modules, or parameter groups whose "params" are modules.
Modules: TypeAlias = nn.Module | Iterable[nn.Module] | Iterable[dict[str, Any]]

# Options of torch.optim that would change the result. They are accepted only as zero or False.
_REFUSED = ("momentum", "dampening", "nesterov", "maximize", "differentiable")


@dataclasses.dataclass(eq=False)
class _Identity:
    """Tells a table which optimizer stepped it, without keeping that optimizer alive."""

    has_state: bool


class _TableOptimizer(torch.optim.Optimizer):
    """Its parameters are the tables' anchors. Its state lies with the rows, in the tables."""

    _kind: ClassVar[str]

    def __init__(self, params: Modules, defaults: dict[str, Any], **others: Any) -> None:
        _check_options(others)
        self._tables: dict[Tensor, Table] = {}
        self._stepped: set[Table] = set()
        self._identity = _Identity(has_state=self._kind != "sgd")
        given: list[Any] = [params] if isinstance(params, nn.Module) else list(params)
        are_groups = given and all(isinstance(each, dict) for each in given)
        super().__init__(given if are_groups else [{"params": given}], defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Adds the tables in `param_group["params"]`, which is a module or several modules."""
        tables = _tables_in(param_group["params"])
        _check_options({**self.defaults, **param_group})
        super().add_param_group({**param_group, "params": [table.anchor for table in tables]})
        for table in tables:
            self._tables[table.anchor] = table
            # This spares a table that is not yet in use from making room for the state later.
            if table.anchor.requires_grad and table.stats()["steps"] == 0:
                self._give_state(table, self.param_groups[-1], restart=False)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Steps each table that has a gradient. If a gradient is not finite, no table changes."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        steps = [
            (group, [self._tables[anchor] for anchor in group["params"] if anchor.grad is not None])
            for group in self.param_groups
        ]
        # The other ranks hear of an error in their step of the first sharded table.
        workers = (table._storage.workers for _, tables in steps for table in tables)
        with SharedChecks(next(filter(None, workers), None)):
            for group, tables in steps:
                _check_options(group)
                for table in tables:
                    self._check_can_step(table)
        for group, tables in steps:
            self._step(tables, group)
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Loads the settings, and goes on with the state that the tables have."""
        super().load_state_dict(state_dict)
        for table in self._tables.values():
            table._stepped_by = None

    def __getstate__(self) -> dict[str, Any]:
        own = {"_tables": self._tables, "_stepped": set(), "_identity": self._identity}
        return {**super().__getstate__(), **own}

    def _check_can_step(self, table: Table) -> None:
        if not math.isfinite(table._mirror.follow(table.anchor)):
            raise InvalidArgumentError(f"the gradient of {table} is not finite")
        if self._takes_over(table) and table in self._stepped:
            raise FailedPreconditionError(
                f"another optimizer has stepped {table} since this optimizer did, and a table "
                "keeps the state of only one"
            )

    def _takes_over(self, table: Table) -> bool:
        last = table._stepped_by
        is_other = isinstance(last, _Identity) and last is not self._identity
        return is_other and (self._identity.has_state or getattr(last, "has_state", False))

    def _give_state(self, table: Table, group: Mapping[str, Any], restart: bool) -> None:
        initial_value = group.get("initial_accumulator_value", 0)
        table._storage.tables.use_optimizer(table._index, self._kind, initial_value, restart)

    def _step(self, tables: list[Table], group: Mapping[str, Any]) -> None:
        indices: dict[trainable.Tables, list[int]] = {}
        for table in tables:
            indices.setdefault(table._storage.tables, []).append(table._index)
            if table._stepped_by is not self._identity:
                self._give_state(table, group, restart=self._takes_over(table))
                table._stepped_by = self._identity
                self._stepped.add(table)
        beta1, beta2 = group.get("betas", (0, 0))
        trainable.step(
            list(indices.items()),
            self._kind,
            float(group["lr"]),
            group.get("lr_decay", 0),
            group.get("eps", 0),
            (float(beta1), float(beta2)),
            group.get("weight_decay", 0),
        )
        for table in tables:
            table._mirror.is_applied = True
            table._uncopied.outdate()


class SGD(_TableOptimizer):
    """`torch.optim.SGD` without momentum, for every Larder table in a module."""

    _kind = "sgd"

    def __init__(
        self,
        params: Modules,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            {"lr": lr, "weight_decay": weight_decay},
            momentum=momentum,
            dampening=dampening,
            nesterov=nesterov,
            maximize=maximize,
        )


class Adagrad(_TableOptimizer):
    """`torch.optim.Adagrad`, for every Larder table in a module."""

    _kind = "adagrad"

    def __init__(
        self,
        params: Modules,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "eps": eps,
        }
        super().__init__(params, defaults, maximize=maximize)


class RowWiseAdagrad(Adagrad):
    """Adagrad with one number of state for each row, as FBGEMM and TorchRec define it.

    The state adds up the mean square of the row's gradient, where `Adagrad` adds up each square.
    """

    _kind = "rowwise_adagrad"

    def __init__(
        self,
        params: Modules,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-8,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr, lr_decay, weight_decay, initial_accumulator_value, eps, maximize=maximize
        )


class SparseAdam(_TableOptimizer):
    """`torch.optim.SparseAdam`, for every Larder table in a module."""

    _kind = "adam"

    def __init__(
        self,
        params: Modules,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
        *,
        weight_decay: float = 0,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults, maximize=maximize)


def dense_parameters(model: nn.Module) -> list[nn.Parameter]:
    """Returns the model's parameters without those of Larder's tables, for PyTorch's optimizers."""
    anchors = {table.anchor for table in named_tables(model).values()}
    return [parameter for parameter in model.parameters() if parameter not in anchors]


def _tables_in(modules: Any) -> list[Table]:
    tables: dict[Table, None] = {}
    for module in [modules] if isinstance(modules, nn.Module | Tensor) else modules:
        if not isinstance(module, nn.Module):
            raise TypeError(
                f"Larder's optimizers take modules, not a {type(module).__name__}: pass `model` "
                "in place of `model.parameters()`"
            )
        tables |= dict.fromkeys(named_tables(module).values())
    if not tables:
        raise InvalidArgumentError("the optimizer was given no Larder table")
    return list(tables)


def _check_options(options: Mapping[str, Any]) -> None:
    for name in _REFUSED:
        if options.get(name):
            raise UnimplementedError(f"Larder's optimizers do not support {name}")
    for name in ("lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps"):
        if not 0 <= options.get(name, 0) < math.inf:
            raise InvalidArgumentError(f"{name} must be finite and not negative: {options[name]}")
    if not all(0 <= beta < 1 for beta in options.get("betas", ())):
        raise InvalidArgumentError(f"betas must lie in [0, 1): {options['betas']}")
