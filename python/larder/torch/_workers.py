"""Connects sharded tables to the other ranks of a process group."""

import ctypes
import pickle
import weakref
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, TypeAlias, TypeVar

import torch
import torch.distributed as dist

from larder._core import trainable
from larder.errors import InvalidArgumentError
from larder.torch._transport import Transport

Group: TypeAlias = "dist.ProcessGroup | None"
_Result = TypeVar("_Result")

_OF_GROUP: "weakref.WeakKeyDictionary[Any, Workers]" = weakref.WeakKeyDictionary()


class Workers:
    """What all tables that are sharded over one process group share."""

    def __init__(self, group: dist.ProcessGroup) -> None:
        self.rank = group.rank()
        transport, this = Transport(group), weakref.ref(self)

        def all_to_all(*arguments: Any) -> None:
            try:
                transport(*arguments)
            except BaseException:
                # The collective may still be running. It needs the channel's buffers, and to
                # destroy its group would keep Python from exiting, so neither is ever freed.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(this()))
                raise

        # torch.compile would otherwise trace the function when a compiled model's lookup calls it.
        self.channel = trainable.Channel(
            self.rank, group.size(), torch.compiler.disable(all_to_all)
        )

    def on_rank_zero(
        self, tables: Sequence[trainable.Tables], function: Callable[[], _Result]
    ) -> _Result:
        """Runs `function` on rank 0, while the other ranks answer for `tables`."""
        if self.rank != 0:
            shared: _Result = pickle.loads(self.channel.follow(tables))
            return shared
        if self.channel.leads():
            return function()
        self.channel.lead()
        try:
            result = function()
            pickled = pickle.dumps(result)
        except BaseException as error:
            self.channel.abandon_lead(_describe(error))
            raise
        self.channel.end_lead(pickled)
        return result


def workers_of(group: Group) -> Workers | None:
    """Returns None if one process holds all rows. The first call for a group is collective."""
    if group is None:
        return None
    if not isinstance(group, dist.ProcessGroup):
        raise InvalidArgumentError(
            f"process_group must be a ProcessGroup that has this rank, not {group!r}"
        )
    if group.size() == 1:
        return None
    if group not in _OF_GROUP:
        _OF_GROUP[group] = Workers(group)
    return _OF_GROUP[group]


class SharedChecks:
    """Surrounds the checks before a collective call, so that their error fails it on all ranks."""

    def __init__(self, workers: Workers | None) -> None:
        self._workers = workers

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._workers is not None and isinstance(error, Exception):
            self._workers.channel.fail(_describe(error))


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
