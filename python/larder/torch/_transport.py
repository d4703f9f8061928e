"""Runs the collectives of sharded tables, on a gloo group of their own.

With their own group, the tables' collectives can never be paired with those of
`DistributedDataParallel`, and the user's group may have any backend.

A rank that makes a call alone would wait for as long as the others wait for it, typically in a
`barrier` on the user's group. So a rank that has been in one of PyTorch's collectives for some
seconds says in the group's store how many it has begun since the tables' last one. A waiting rank
that has begun fewer then knows that neither can go on.
"""

import atexit
import contextlib
import datetime
import sys
import threading
import weakref
from typing import Any

import torch
import torch.distributed as dist

from larder.errors import FailedPreconditionError, UnavailableError

# How often a wait looks for Ctrl-C and for stuck ranks.
_POLL = datetime.timedelta(seconds=1)
_POLLS_UNTIL_STUCK = 4


class Transport:
    """The function that a `trainable.Channel` calls. All ranks of `group` must make one."""

    def __init__(self, group: dist.ProcessGroup) -> None:
        self._users_group = weakref.ref(group)
        self._rank = group.rank()
        self._store = dist.PrefixStore("larder", group.get_group_store())
        self._group: Any = dist.ProcessGroupGloo(
            self._store, group.rank(), group.size(), _timeout_of(group)
        )
        # The last collective. Were gloo's thread the last to hold it, that thread would need the
        # GIL to free the tensors, which it cannot get while Python exits.
        self._work: Any = None
        # How many collectives have begun, and how many the user's group had begun by then.
        self._begun = (0, self._count_users_collectives())
        self._caller = threading.get_ident()
        _start_watching(self)

    def __call__(
        self,
        call: str,
        send: memoryview,
        send_sizes: list[int],
        receive: memoryview,
        receive_sizes: list[int],
    ) -> None:
        number, before = self._begun
        now = self._count_users_collectives()
        self._caller = threading.get_ident()
        self._begun = (number + 1, now)
        try:
            self._work = dist.all_to_all_single(
                torch.frombuffer(receive, dtype=torch.uint8),
                torch.frombuffer(send, dtype=torch.uint8),
                receive_sizes,
                send_sizes,
                group=self._group,
                async_op=True,
            )
            while not self._wait():
                self._check_none_is_stuck(call, number, now - before)
        except FailedPreconditionError:
            raise
        except RuntimeError as error:
            raise UnavailableError(
                f"rank {self._rank} lost another worker during {call}. That worker has ended, or "
                f"did not make this call, as all ranks must: {error}"
            ) from error

    def position(self) -> tuple[int, int]:
        """Returns the next collective's number, and the user's collectives since the last one."""
        number, before = self._begun
        return number, self._count_users_collectives() - before

    def is_in_users_collective(self) -> bool:
        """PyTorch also counts sends and receives, so a rank that is merely slow may count more."""
        frame = sys._current_frames().get(self._caller)
        if frame is None or frame.f_code.co_name in ("send", "recv"):
            return False
        module: str = frame.f_globals.get("__name__", "")
        return module.startswith(("torch.distributed.", "torch.nn.parallel."))

    def report_stuck(self, number: int, users_collectives: int) -> None:
        # Without the store, a stuck rank is still found when the group's timeout has passed.
        with contextlib.suppress(RuntimeError):
            self._store.set(f"stuck/{number}", f"{self._rank} {users_collectives}")

    def _count_users_collectives(self) -> int:
        group: Any = self._users_group()
        try:
            return 0 if group is None else int(group._get_sequence_number_for_group())
        except RuntimeError:  # Not every backend counts.
            return 0

    def _wait(self) -> bool:
        try:
            self._work.wait(_POLL)
        except RuntimeError:
            if not self._work.is_completed():
                return False
            self._work.wait()
        return True

    def _check_none_is_stuck(self, call: str, number: int, users_collectives: int) -> None:
        try:
            if not self._store.check([f"stuck/{number}"]):
                return
            rank, theirs = map(int, self._store.get(f"stuck/{number}").split())
        except RuntimeError:
            return
        if theirs > users_collectives:
            raise FailedPreconditionError(
                f"all ranks must make the same calls on sharded tables, but rank {self._rank} is "
                f"in {call}, while rank {rank} waits in another collective, such as a barrier. "
                "Make the call on every rank, or use larder.torch.on_rank_zero"
            )


def _timeout_of(group: Any) -> datetime.timedelta:
    try:
        timeout: datetime.timedelta = group._get_backend(group._device_types[0]).options._timeout
    except (AttributeError, RuntimeError):
        return dist.constants.default_pg_timeout
    return timeout


def _start_watching(transport: Transport) -> None:
    ends = threading.Event()
    thread = threading.Thread(
        target=_watch, args=(weakref.ref(transport), ends), name="larder-watcher", daemon=True
    )
    thread.start()

    # A daemon thread that is inside PyTorch when Python exits aborts the process.
    def stop() -> None:
        ends.set()
        thread.join(_POLL.total_seconds())

    atexit.register(stop)


def _watch(reference: "weakref.ref[Transport]", ends: threading.Event) -> None:
    last, polls = (0, 0), 0
    while not ends.wait(_POLL.total_seconds()) and (transport := reference()) is not None:
        position = transport.position()
        polls = polls + 1 if position == last and transport.is_in_users_collective() else 0
        last = position
        if polls == _POLLS_UNTIL_STUCK and position[1] > 0:
            transport.report_stuck(*position)
        del transport
