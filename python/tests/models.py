"""Small ONNX models for the tests, and the shared models with their cases."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

SHARED = Path(os.environ.get("LARDER_SHARED", "../shared"))
ROWS = np.random.default_rng(0).standard_normal((5000, 8), dtype=np.float32)
LOOKUP = """(int64[batch] ids) => (float[batch, 8] rows, float[batch] sums) {
    rows = Gather(table, ids)
    axes = Constant<value = int64[1] {1}>()
    sums = ReduceSum<keepdims = 0>(rows, axes)
}"""


def make_model(graph: str, **weights: Any) -> Any:
    """Returns a ModelProto for a graph in ONNX's text syntax, without the graph's name."""
    import onnx

    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> test {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def save(model: Any) -> Path:
    """Writes the model into a new folder, and returns its path."""
    path = Path(tempfile.mkdtemp()) / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def shared_cases(folder: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yields the inputs and the expected outputs of each of a shared model's cases."""
    for case in sorted(folder.glob("case_*")):
        yield _arrays_in(case / "inputs"), _arrays_in(case / "expected")


def columns_of(inputs: dict[str, Any]) -> dict[str, list[Any]]:
    """Returns a shared case's inputs as the columns of a table, with each bag as a list."""
    columns = {name: array.tolist() for name, array in inputs.items()}
    for name in inputs:
        if name.startswith("offsets_"):
            ids = name.replace("offsets_", "indices_")
            columns[ids] = [bag.tolist() for bag in np.split(inputs[ids], columns.pop(name)[1:])]
    return columns


def _arrays_in(folder: Path) -> dict[str, Any]:
    return {file.stem: np.load(file) for file in folder.glob("*.npy")}
