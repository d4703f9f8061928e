"""Times `InferenceSession.predict` against `run` on a DLRM, for larder-bench.

python time_predict.py MODEL.onnx INPUT_FOLDER BATCH_SIZE THREADS SECONDS

Each line of the output has a kind of table, and the rows a second of `run` and of `predict`.
"""

import importlib
import importlib.util
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import larder


def tables_of(arrays: dict[str, Any]) -> Iterator[tuple[str, Any, dict[str, str]]]:
    """Yields the requests as several kinds of table, each with its name and its `bind`."""
    ids = {name: array for name, array in arrays.items() if name != "dense"}
    dense = arrays["dense"]
    lists = pa.FixedSizeListArray.from_arrays(dense.ravel(), dense.shape[1])
    yield "Arrow, a list column", pa.table({**ids, "dense": lists}), {}
    columns = {**ids, **{f"I{i + 1}": values.copy() for i, values in enumerate(dense.T)}}
    bind = {"dense": f"I1..I{dense.shape[1]}"}
    yield "Arrow, a column for each feature", pa.table(columns), bind
    for package in ("pandas", "polars"):
        if importlib.util.find_spec(package):
            yield f"{package}, the same", importlib.import_module(package).DataFrame(columns), bind


def main() -> None:
    model, folder = sys.argv[1:3]
    step, threads = map(int, sys.argv[3:5])
    session = larder.InferenceSession(model, threads=threads)
    session.wait_until_warm()
    arrays = {each.name: np.load(f"{folder}/{each.name}.npy") for each in session.get_inputs()}
    rows = len(arrays["dense"])
    feeds = [
        {name: array[first : first + step] for name, array in arrays.items()}
        for first in range(0, rows, step)
    ]
    for name, table, bind in tables_of(arrays):
        of_run: list[float] = []
        of_predict: list[float] = []
        while not of_run or sum(of_run + of_predict) < float(sys.argv[5]):
            start = time.perf_counter()
            expected = [session.run(None, feed)[0] for feed in feeds]
            middle = time.perf_counter()
            scores = session.predict(table, bind=bind, batch_size=step)
            of_predict.append(time.perf_counter() - middle)
            of_run.append(middle - start)
        actual = pa.table(scores).column(0).to_pylist()
        np.testing.assert_array_equal(np.ravel(actual), np.concatenate(expected).ravel())
        rates = (round(rows / statistics.median(seconds)) for seconds in (of_run, of_predict))
        print(name, *rates, sep="\t")


if __name__ == "__main__":
    main()
