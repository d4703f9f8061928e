"""ONNX Runtime's session options, run options and providers, and the settings that they stand for.

ONNX Runtime's own option objects are accepted too, since only their attributes are read.
"""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from larder import _core
from larder.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError

Provider = str | tuple[str, Mapping[str, Any]]

CPU_PROVIDER = "CPUExecutionProvider"
_KINDS_OF_DEVICE = {
    "CUDAExecutionProvider": "cuda",
    "CANNExecutionProvider": "ascend",
    CPU_PROVIDER: "cpu",
}
# These only tune ONNX Runtime's thread pools.
_HINTS = ("session.intra_op.allow_spinning", "session.inter_op.allow_spinning")


class GraphOptimizationLevel(enum.IntEnum):
    """`ORT_DISABLE_ALL` skips the compiler passes that only add speed. The others run them all."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Larder decides for itself what runs in parallel, so both modes are the same."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """The options of ONNX Runtime's `SessionOptions`. Setting any other attribute is an error."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "larder_profile_"
    optimized_model_filepath: str = ""
    """Refused unless it is empty."""

    # The rest tune or log parts of ONNX Runtime that Larder does not have, and change no result.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Accepts the entries on spinning threads, and refuses all others."""
        if key not in _HINTS:
            raise UnimplementedError(f"Larder does not have the session config entry {key!r}")


class RunOptions:
    """The options of one or more calls of `InferenceSession.run`."""

    __slots__ = ("_stop", "log_severity_level", "log_verbosity_level", "logid")

    def __init__(self) -> None:
        self._stop = _core.scoring.StopFlag()
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""

    @property
    def terminate(self) -> bool:
        """Set it, from any thread, to make the runs that were given these options fail soon."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)


def get_available_providers() -> list[str]:
    """Returns the providers whose devices this machine has, with the CPU's last."""
    return [provider for provider in _KINDS_OF_DEVICE if _is_available(provider)]


def get_device() -> str:
    """Returns "GPU" if Larder can use an NVIDIA GPU here, and otherwise "CPU"."""
    return "GPU" if _is_available("CUDAExecutionProvider") else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Does nothing, since Larder keeps no log. It reports through exceptions and `warnings`."""


def settings_of(options: SessionOptions) -> dict[str, Any]:
    """Returns the settings for which the options differ from their defaults."""
    if options.optimized_model_filepath:
        raise UnimplementedError(
            "Larder does not have optimized_model_filepath; it keeps compiled models in cache_dir"
        )
    settings: dict[str, Any] = {}
    if options.intra_op_num_threads != 0:
        settings["threads"] = options.intra_op_num_threads
    if int(options.graph_optimization_level) == GraphOptimizationLevel.ORT_DISABLE_ALL:
        settings["optimize"] = False
    return settings


def device_of(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]] | None
) -> str:
    """Returns the device of the first provider that is available, and warns of those before it."""
    if isinstance(providers, str):
        raise InvalidArgumentError(f"providers must be a list, as in [{providers!r}]")
    if provider_options and len(provider_options) != len(providers):
        raise InvalidArgumentError("provider_options must have an entry for each provider")
    skipped: list[str] = []
    for position, provider in enumerate(providers):
        name, options = (provider, {}) if isinstance(provider, str) else provider
        if not _is_available(name):
            skipped.append(name)
            continue
        if skipped:
            warnings.warn(f"{_unavailable(skipped)}; using {name}", RuntimeWarning, stacklevel=3)
        more = provider_options[position] if provider_options else {}
        return _device_with(name, {**options, **more})
    raise FailedPreconditionError(_unavailable(skipped))


def providers_of(device: str) -> list[str]:
    """The inverse of `device_of`. The CPU runs whatever another device cannot."""
    kind = device.partition(":")[0]
    return [name for name, each in _KINDS_OF_DEVICE.items() if each in (kind, "cpu")]


def _is_available(provider: str) -> bool:
    kind = _KINDS_OF_DEVICE.get(provider)
    return kind == "cpu" or (kind is not None and _core.scoring.has_device(kind))


def _unavailable(providers: list[str]) -> str:
    return f"Larder cannot use {' or '.join(providers)} on this machine"


def _device_with(provider: str, options: dict[str, Any]) -> str:
    kind = _KINDS_OF_DEVICE[provider]
    device = kind if kind == "cpu" else f"{kind}:{options.pop('device_id', 0)}"
    if options:
        raise UnimplementedError(f"Larder does not have {provider}'s {', '.join(options)}")
    return device
