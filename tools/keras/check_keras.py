"""Converts three Keras recommenders with tf2onnx, and compares larder-run with ONNX Runtime.

Usage: check_keras.py LARDER_RUN [FOLDER]. The models stay in FOLDER, if one is given.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx

ROWS = 1000
WIDTH = 16
BATCH = 37


@dataclass
class Example:
    """A model with one batch of inputs, and how many tables Larder must find in it."""

    model: Any
    inputs: dict[str, Any]
    tables: int


def score(features: list[Any]) -> Any:
    """Returns a small network's score of the features."""
    hidden = keras.layers.Dense(32, activation="relu")(keras.layers.Concatenate()(features))
    return keras.layers.Dense(1, activation="sigmoid")(keras.layers.BatchNormalization()(hidden))


def embedding(random: np.random.Generator) -> Example:
    """A user's row, and the mean of a history that is padded with zeros."""
    user = keras.Input((1,), dtype="int32", name="user")
    history = keras.Input((None,), dtype="int64", name="history")
    user_row = keras.layers.Flatten()(keras.layers.Embedding(ROWS, WIDTH)(user))
    items = keras.layers.Embedding(ROWS, WIDTH, mask_zero=True)(history)
    taste = keras.layers.GlobalAveragePooling1D()(items)
    affinity = keras.layers.Dot(axes=1)([user_row, taste])
    ids = random.integers(1, ROWS, (BATCH, 6))
    ids[::2, 3:] = 0
    inputs = {"user": random.integers(0, ROWS, (BATCH, 1), dtype=np.int32), "history": ids}
    return Example(keras.Model([user, history], score([user_row, taste, affinity])), inputs, 2)


def sparse_pooling(random: np.random.Generator) -> Example:
    """Bags of different lengths, as sparse tensors, pooled by sum and by mean."""

    def pooled(ids: Any, combiner: str) -> Any:
        table = tf.Variable(random.normal(size=(ROWS, WIDTH)).astype(np.float32))

        def look_up(padded: Any) -> Any:
            bags = tf.sparse.from_dense(padded)
            return tf.nn.embedding_lookup_sparse(table, bags, None, combiner=combiner)

        return keras.layers.Lambda(look_up, output_shape=(WIDTH,))(ids)

    tags = keras.Input((5,), dtype="int64", name="tags")
    ids = random.integers(1, ROWS, (BATCH, 5))
    ids[::3, 2:] = 0
    model = keras.Model([tags], score([pooled(tags, "sum"), pooled(tags, "mean")]))
    return Example(model, {"tags": ids}, 2)


def string_lookup(random: np.random.Generator) -> Example:
    """Names, some outside the vocabulary, that choose rows."""
    vocabulary = [f"café {number}" for number in range(ROWS - 1)]
    shop = keras.Input((1,), dtype="string", name="shop")
    price = keras.Input((3,), name="price")
    ids = keras.layers.StringLookup(vocabulary=vocabulary)(shop)
    row = keras.layers.Flatten()(keras.layers.Embedding(ROWS, WIDTH)(ids))
    inputs = {
        "shop": np.array([[f"café {number}"] for number in random.integers(0, 2 * ROWS, BATCH)]),
        "price": random.normal(size=(BATCH, 3)).astype(np.float32),
    }
    return Example(keras.Model([shop, price], score([row, price])), inputs, 1)


def convert(example: Example, path: Path) -> None:
    """Writes the model as ONNX."""
    specs = [tf.TensorSpec(port.shape, port.dtype, port.name) for port in example.model.inputs]
    tf2onnx.convert.from_keras(example.model, specs, opset=17, output_path=str(path))


def check(make: Callable[[np.random.Generator], Example], larder_run: str, folder: Path) -> None:
    """Raises unless Larder gives ONNX Runtime's answers with every table cached."""
    keras.utils.set_random_seed(1)
    example = make(np.random.default_rng(1))
    (folder / "in").mkdir(parents=True, exist_ok=True)
    model, output, report = folder / "model.onnx", folder / "out.npy", folder / "stats.json"
    convert(example, model)
    for name, values in example.inputs.items():
        np.save(folder / "in" / f"{name}.npy", values)
    (expected,) = onnxruntime.InferenceSession(model).run(None, example.inputs)

    flags = [f"--input={folder / 'in'}", f"--output={output}", f"--stats={report}"]
    subprocess.run([larder_run, model, *flags, "--device_cache=5%", "--cache_dir=off"], check=True)
    np.testing.assert_allclose(np.load(output), expected, rtol=1e-4, atol=1e-5, strict=True)
    stats = json.loads(report.read_text())
    placements = [table["placement"] for table in stats["tables"]]
    np.testing.assert_equal(placements, ["cached"] * example.tables)
    print(f"{make.__name__}: matches; fell back: {', '.join(stats['fallback_ops']) or 'nothing'}")


def main() -> None:
    """Checks every example."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        for make in (embedding, sparse_pooling, string_lookup):
            check(make, sys.argv[1], folder / make.__name__)


if __name__ == "__main__":
    main()
