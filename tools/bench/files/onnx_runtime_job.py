"""Scores arrays with ONNX Runtime as a plain script would, for larder-bench.

python onnx_runtime_job.py MODEL.onnx INPUT_FOLDER OUTPUT.npy BATCH_SIZE THREADS
"""

import sys

import numpy as np
import onnxruntime


def main() -> None:
    model, folder, output, batch_size, threads = sys.argv[1:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    arrays = {each.name: np.load(f"{folder}/{each.name}.npy") for each in session.get_inputs()}
    rows, step = len(next(iter(arrays.values()))), int(batch_size)
    scores = [
        session.run(None, {name: array[at : at + step] for name, array in arrays.items()})[0]
        for at in range(0, rows, step)
    ]
    np.save(output, np.concatenate(scores))


if __name__ == "__main__":
    main()
