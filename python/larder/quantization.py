"""`quantize`, which does from Python what `larder-ctl quantize` does.

The manual's page is docs/reference/quantization.md.
"""

import os
from dataclasses import dataclass
from typing import Literal

from larder import _core
from larder.store import Path


@dataclass(frozen=True)
class QuantizedTable:
    """One table of a quantised model."""

    name: str
    dtype: str
    """The format that its rows have now."""
    size_before: int
    size: int
    left_because: str
    """Why the table was left as it was, or an empty string."""


@dataclass(frozen=True)
class OutputDrift:
    """How far the values of one output moved on the sample."""

    name: str
    values: int
    changed: int
    mean_difference: float
    largest_difference: float


@dataclass(frozen=True)
class QuantizedModel:
    """What `quantize` wrote."""

    path: str
    tables: dict[str, QuantizedTable]
    drift: dict[str, OutputDrift]
    """Empty without a sample."""


def quantize(
    model: Path,
    output: Path,
    *,
    rows: Literal["float16", "int8", "int4"],
    sample: Path | None = None,
) -> QuantizedModel:
    """Writes a copy of an ONNX file with smaller tables, which ONNX Runtime also opens.

    Args:
        model: The ONNX file, of any size.
        output: A new or empty folder. It appears whole or not at all, also after Ctrl-C.
        rows: The format of the tables' rows.
        sample: A file or folder of inputs, as `larder-run` reads them, to score with both models.
    """
    path, tables, drifts = _core.quantize.run(
        os.fsencode(model), os.fsencode(output), rows, os.fsencode(sample or "")
    )
    return QuantizedModel(
        os.fsdecode(path),
        {fields[0]: QuantizedTable(*fields) for fields in tables},
        {fields[0]: OutputDrift(*fields) for fields in drifts},
    )
