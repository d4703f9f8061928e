"""Larder scores and trains recommendation models whose embedding tables exceed memory.

`InferenceSession` scores an ONNX model, with ONNX Runtime's interface, `Trainer` trains one, and
`Store` manages the rows that models read. `quantize` shrinks a model's tables. `larder.torch` has
embedding modules for PyTorch, and `larder.spark` scores Spark's data frames.
"""

import importlib
from types import ModuleType

from larder import _core
from larder.descriptions import GenerationInUse, ModelMetadata, NodeArg, TableStats
from larder.errors import (
    DataLossError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnavailableError,
    UnimplementedError,
)
from larder.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from larder.quantization import OutputDrift, QuantizedModel, QuantizedTable, quantize
from larder.session import InferenceSession
from larder.store import Generation, Store, StoredTable
from larder.trainer import Trainer

__version__ = _core.version

__all__ = [
    "DataLossError",
    "Error",
    "ExecutionMode",
    "FailedPreconditionError",
    "Generation",
    "GenerationInUse",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "ModelMetadata",
    "NodeArg",
    "NotFoundError",
    "OutOfRangeError",
    "OutputDrift",
    "PermissionDeniedError",
    "QuantizedModel",
    "QuantizedTable",
    "ResourceExhaustedError",
    "RunOptions",
    "SessionOptions",
    "Store",
    "StoredTable",
    "TableStats",
    "Trainer",
    "UnavailableError",
    "UnimplementedError",
    "get_available_providers",
    "get_device",
    "quantize",
    "set_default_logger_severity",
]


def __getattr__(name: str) -> ModuleType:
    # These import large packages that most programs do not need.
    if name in ("spark", "torch"):
        return importlib.import_module(f"larder.{name}")
    raise AttributeError(f"module 'larder' has no attribute {name!r}")
