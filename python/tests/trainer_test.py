"""larder.Trainer on the tables of pandas, Polars and pyarrow, beside larder-train."""

import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from models import make_model, save
from numpy.testing import assert_array_equal

import larder

LARDER_TRAIN = sys.argv[1]
RNG = np.random.default_rng(0)
MODEL = save(
    make_model(
        """(int64[batch] user, int64[batch, length] history) => (float[batch, 2] scores) {
            who = Gather(users, user)
            rows = Gather(items, history)
            axes = Constant<value = int64[1] {1}>()
            taste = ReduceMean<keepdims = 0>(rows, axes)
            both = Add(who, taste)
            logits = MatMul(both, heads)
            scores = Sigmoid(logits)
        }""",
        users=RNG.standard_normal((20, 4), np.float32),
        items=RNG.standard_normal((50, 4), np.float32),
        heads=RNG.standard_normal((4, 2), np.float32),
    )
)
USERS = RNG.integers(0, 20, 200)
COLUMNS = {
    "user": USERS,
    "history": [RNG.integers(0, 50, RNG.integers(1, 6)).tolist() for _ in USERS],
    "click": USERS % 2 == 0,
    "buy": (USERS < 5).astype(int),
}
SETTINGS = {"label": ["click", "buy"], "learning_rate": 0.1, "batch_size": 32, "threads": 1}


def scores_of(path):
    return np.stack(larder.InferenceSession(path).predict(pd.DataFrame(COLUMNS))["scores"])


def reader_of(columns):
    return pa.table(columns).to_reader(max_chunksize=50)


class Training(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def trainer(self, name="out", **changes):
        return self.enterContext(larder.Trainer(MODEL, self.folder / name, **SETTINGS | changes))

    def test_every_kind_of_table_gives_the_weights_of_the_command(self):
        pl.DataFrame(COLUMNS).write_parquet(rows := self.folder / "rows.parquet")
        flags = ["--label=click,buy", "--learning_rate=0.1", "--batch_size=32", "--threads=1"]
        flags += [f"--input={rows}", f"--output={self.folder}/command", "--epochs=2"]
        subprocess.run([LARDER_TRAIN, MODEL, *flags], check=True, stdout=subprocess.DEVNULL)
        wanted = scores_of(self.folder / "command/model.onnx")
        for number, kind in enumerate((pd.DataFrame, pl.DataFrame, pa.table, reader_of)):
            trainer = self.trainer(str(number))
            losses = trainer.fit(kind(COLUMNS)) + trainer.fit(kind(COLUMNS))
            self.assertLess(losses[1], losses[0])
            self.assertEqual(trainer.steps, 2 * 7)
            assert_array_equal(scores_of(trainer.export()), wanted)

    def test_evaluates_each_task(self):
        trainer, frame = self.trainer(), pd.DataFrame(COLUMNS).rename(columns={"user": "who"})
        self.assertEqual(trainer.trained_weights(), ["heads", "items", "users"])
        trainer.fit(frame, epochs=10, bind={"user": "who"})
        figures = trainer.evaluate(frame, bind={"user": "who"})
        scores = scores_of(trainer.export())
        for task, own in zip(("click", "buy"), scores.T, strict=True):
            loss = -np.log(np.where(COLUMNS[task], own, 1 - own)).mean()
            self.assertAlmostEqual(figures[task]["loss"], loss, delta=1e-5)
            self.assertEqual((figures[task]["rows"], figures[task]["auc"]), (200, 1))

    def test_lists_are_in_the_order_of_the_tasks(self):
        trainer = self.trainer(sample_weight=[None, "click"], task_weights=np.array([1, 0.5]))
        self.assertEqual(list(trainer.evaluate(pd.DataFrame(COLUMNS))), ["click", "buy"])
        twice = self.trainer("twice", label=["buy", "buy"])
        self.assertEqual(list(twice.evaluate(pd.DataFrame(COLUMNS))), ["buy", "buy#2"])
        self.assertRaises(TypeError, self.trainer, "set", label={"click", "buy"})
        self.assertRaisesRegex(larder.Error, "no weight to", self.trainer, "none", trainable=[])

    def test_a_new_trainer_resumes(self):
        frame, unbroken, first = pd.DataFrame(COLUMNS), self.trainer("unbroken"), self.trainer()
        unbroken.fit(frame, epochs=2)
        first.fit(frame)
        self.assertRaisesRegex(larder.Error, "in use|another", self.trainer)
        first.close()
        self.assertRaisesRegex(larder.FailedPreconditionError, "closed", first.fit, frame)
        self.assertRaisesRegex(larder.Error, "with clip_norm=", self.trainer, clip_norm=1)
        (second := self.trainer()).fit(frame)
        assert_array_equal(scores_of(second.export()), scores_of(unbroken.export()))

    def test_a_bad_frame_changes_nothing(self):
        trainer, frame = self.trainer(), pd.DataFrame(COLUMNS)
        for bad, message in (
            (frame.assign(buy=[0] * 199 + [2]), "row 199: task 'buy': the label 2"),
            (frame.drop(columns="buy"), "label: no column 'buy'"),
            (frame[:0], "has no rows"),
        ):
            self.assertRaisesRegex(larder.Error, message, trainer.fit, bad)
        self.assertRaisesRegex(larder.Error, "only once", trainer.fit, reader_of(COLUMNS), epochs=2)
        self.assertRaises(TypeError, trainer.fit, COLUMNS)
        self.assertEqual(trainer.steps, 0)

    def test_ctrl_c_keeps_the_steps_so_far(self):
        batch = pa.record_batch(COLUMNS)

        def endless():
            yield from [batch] * 20
            signal.raise_signal(signal.SIGINT)
            while True:
                yield batch

        trainer = self.trainer(shuffle=False)
        rows = pa.RecordBatchReader.from_batches(batch.schema, endless())
        self.assertRaises(KeyboardInterrupt, trainer.fit, rows)
        steps = trainer.steps
        trainer.close()
        self.assertTrue(self.trainer(shuffle=False).steps == steps > 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
