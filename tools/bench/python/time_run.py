"""Prints the median seconds of `InferenceSession.run` in a package, for larder-bench.

python time_run.py PACKAGE MODEL.onnx INPUT_FOLDER BATCH_SIZE BATCHES THREADS
"""

import importlib
import statistics
import sys
import time

import numpy as np


def main() -> None:
    package, model, folder = sys.argv[1:4]
    rows, batches, threads = map(int, sys.argv[4:])
    runtime = importlib.import_module(package)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    if package == "larder":
        session.wait_until_warm()
    arrays = {each.name: np.load(f"{folder}/{each.name}.npy") for each in session.get_inputs()}
    seconds = []
    for first in range(0, batches * rows, rows):
        feed = {name: array[first : first + rows] for name, array in arrays.items()}
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds))


if __name__ == "__main__":
    main()
