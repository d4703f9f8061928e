"""InferenceSession.predict on the tables of pandas, Polars and pyarrow."""

import datetime
import decimal
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import unittest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from models import LOOKUP, ROWS, SHARED, columns_of, make_model, save, shared_cases
from numpy.testing import assert_allclose, assert_array_equal

import larder

LOOKUP_PATH = save(make_model(LOOKUP, table=ROWS))
SESSION = larder.InferenceSession(LOOKUP_PATH, threads=1)
KINDS = (pa.table, pd.DataFrame, pl.DataFrame)


def session_of(graph, **weights):
    return larder.InferenceSession(save(make_model(graph, **weights)), threads=1)


def identity(tensor_type):
    return session_of(f"({tensor_type} x) => ({tensor_type} y) {{ y = Identity(x) }}")


def cells(table, name):
    column = table[name]
    values = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return [value.tolist() if isinstance(value, np.ndarray) else value for value in values]


def ids_reader(chunks):
    batches = (pa.record_batch({"ids": pa.array(ids, pa.int64())}) for ids in chunks)
    return pa.RecordBatchReader.from_batches(pa.schema({"ids": pa.int64()}), batches)


class OnlyStream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


class SharedModels(unittest.TestCase):
    def test_match_through_every_kind_of_table(self):
        paths = sorted(SHARED.glob("models/*/model.onnx"))
        self.assertEqual(len(paths), 8)
        for path in paths:
            session = larder.InferenceSession(path, threads=1)
            for inputs, expected in shared_cases(path.parent):
                for kind in KINDS:
                    with self.subTest(model=path.parent.name, kind=kind):
                        scores = session.predict(kind(columns_of(inputs)), batch_size=100)
                        for name, wanted in expected.items():
                            got = np.reshape(cells(scores, name), wanted.shape)
                            assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)

    def test_give_the_same_bits_for_any_chunks_and_cache(self):
        folder = SHARED / "models/dlrm_bags"
        *_, (inputs, _) = shared_cases(folder)
        table = pa.table(columns_of(inputs))
        whole = larder.InferenceSession(folder / "model.onnx", threads=1)
        cached = larder.InferenceSession(folder / "model.onnx", threads=1, device_cache="20%")
        scores = cached.predict(table.to_reader(max_chunksize=7), batch_size=32).read_all()
        self.assertEqual(scores, whole.predict(table, batch_size=32))


class Results(unittest.TestCase):
    def test_are_the_callers_kind_of_table(self):
        for kind in (*KINDS, pa.record_batch):
            for ids in ([3, 1, 4999], []):
                with self.subTest(kind=kind, ids=ids):
                    data = kind({"ids": ids})
                    scores = SESSION.predict(data, keep="ids", batch_size=2)
                    self.assertIs(type(scores), type(data))
                    self.assertEqual(scores.shape, (len(ids), 3))
                    self.assertEqual(cells(scores, "ids"), ids)
                    self.assertEqual(cells(scores, "rows"), ROWS[ids].tolist())

    def test_have_the_outputs_types(self):
        for ids in ([1], []):
            self.assertEqual(
                SESSION.predict(pa.table({"ids": ids})).schema,
                pa.schema({"rows": pa.list_(pa.float32(), 8), "sums": pa.float32()}),
            )
            self.assertEqual(
                SESSION.predict(pl.DataFrame({"ids": ids})).dtypes,
                [pl.Array(pl.Float32, 8), pl.Float32],
            )
            dtypes = SESSION.predict(pd.DataFrame({"ids": ids})).dtypes
            self.assertEqual(list(dtypes), [object, np.float32])

    def test_keep_the_index_of_pandas_whose_levels_are_columns_too(self):
        index = pd.MultiIndex.from_tuples([(7, "a"), (7, "a"), (2, "b")], names=["ids", None])
        frame = pd.DataFrame({0: pd.Categorical(["x", None, "y"])}, index)
        scores = SESSION.predict(frame, keep=0)
        pd.testing.assert_frame_equal(scores[[0]], frame, check_column_type=False)
        self.assertEqual(cells(scores, "rows"), ROWS[[7, 7, 2]].tolist())

    def test_keep_columns_of_any_type(self):
        columns = {
            "ids": [0, 1, 2, 3, 4],
            "when": [None, *(datetime.date(2020, 1, day) for day in range(1, 5))],
            "price": [decimal.Decimal(n) / 4 for n in range(5)],
            "tags": [[{"a": str(n)}] * n for n in range(5)],
            "nothing": [None] * 5,
            "kind": pa.array(list("abcab")).dictionary_encode(),
            "uuid": pa.array([bytes([n] * 16) for n in range(5)], pa.uuid()),
        }
        table = pa.Table.from_batches(pa.table(columns).slice(1).to_batches(max_chunksize=3))
        scores = SESSION.predict(table, keep=table.column_names, batch_size=2)
        scores.validate(full=True)
        self.assertEqual(scores.select(table.column_names), table)
        frame = pl.DataFrame(table.drop_columns("uuid"))
        self.assertTrue(SESSION.predict(frame, keep=frame.columns)[frame.columns].equals(frame))

    def test_do_not_change_with_the_data_afterwards(self):
        values = np.array([1.0, 2.0], np.float32)
        scores = identity("float[n]").predict(pa.table({"x": values}))
        values[:] = 0
        self.assertEqual(cells(scores, "y"), [1, 2])


class Columns(unittest.TestCase):
    def test_are_bound_as_by_larder_run(self):
        session = identity("float[n, 3]")
        columns = {"I1": [1, 2], "I2": [0.5, 1.5], "Is=New": [True, False]}
        for kind in KINDS:
            for bind in ({"x": ["is=new", "I1..I2"]}, "x=Is=New,I1..I2"):
                scores = session.predict(kind(columns), bind=bind)
                self.assertEqual(cells(scores, "y"), [[1, 1, 0.5], [0, 2, 1.5]])
            numbered = kind({"x_2": [3], "x_0": [1], "X 1": [2]})
            self.assertEqual(cells(session.predict(numbered), "y"), [[1, 2, 3]])
            with self.assertRaisesRegex(LookupError, "no column 'x' among 'I1', .*; bind chooses"):
                session.predict(kind(columns))
            with self.assertRaisesRegex(LookupError, "keep: no column 'z'"):
                session.predict(numbered, keep="z")
            with self.assertRaisesRegex(ValueError, "batch_size must be at least 1"):
                session.predict(numbered, batch_size=0)

    def test_do_not_matter_if_unused(self):
        odd = [object(), {1}]
        for data in (
            pd.DataFrame([[1, odd[0], 1j], [2, odd[1], None]], columns=["ids", "a", "a"]),
            pl.DataFrame({"ids": [1, 2], "^a.*$": pl.Series(odd, dtype=pl.Object)}),
        ):
            self.assertEqual(cells(SESSION.predict(data), "rows"), ROWS[[1, 2]].tolist())

    def test_may_have_each_librarys_types(self):
        for data in (
            pd.DataFrame({"ids": pd.array([2, 1], "Int16")}),
            pd.DataFrame({"ids": pd.array([2, 1], "int64[pyarrow]")}),
            pd.DataFrame({"ids": pd.Categorical([2, 1])}),
            pd.DataFrame({"ids": pd.Series([2, 1], dtype=object)}),
            pd.DataFrame(np.array([[1, 0], [7, 0], [2, 0]], float), columns=["ids", "b"])[::-2],
            pl.DataFrame({"ids": [[0], [2], [1]]}, {"ids": pl.Array(pl.UInt8, 1)})[1:],
            pl.concat([pl.DataFrame({"ids": [[0], [2]]})[1:], pl.DataFrame({"ids": [[1]]})]),
            pa.table({"ids": np.array([2, 1], np.float16)}),
            pa.table({"ids": pa.array([9, 2, 1]).dictionary_encode()}).slice(1),
        ):
            with self.subTest(data=data):
                self.assertEqual(cells(SESSION.predict(data), "rows"), ROWS[[2, 1]].tolist())

    def test_may_hold_strings(self):
        words = ["", "né", "longer than twelve bytes"]
        session = identity("string[n]")
        for data in (
            *(kind({"x": words}) for kind in KINDS),
            pd.DataFrame({"x": pd.Categorical(words)}),
            pl.DataFrame({"x": words}, {"x": pl.Categorical}),
            pa.table({"x": pa.array(["skipped", *words], pa.string_view())}).slice(1),
        ):
            self.assertEqual(cells(session.predict(data), "y"), words)

    def test_may_hold_sequences_of_any_length(self):
        session = identity("int64[n, steps, 2]")
        rows = [[[1, 2], [3, 2**62 + 1]], [], [[5, 6]]]
        arrays = [np.array(row, np.int64).reshape(-1, 2) for row in rows]
        for data in (*(kind({"x": rows}) for kind in KINDS), pd.DataFrame({"x": arrays})):
            self.assertEqual(cells(session.predict(data), "y"), rows)

    def test_may_feed_optional_inputs_and_inputs_of_any_rank(self):
        graph = "(float[n] x, float[n] bias) => (float[n] y) { y = Add(x, bias) }"
        optional = session_of(graph, bias=np.ones(1, np.float32))
        any_rank = session_of("(float[] x) => (float[] y) { y = Neg(x) }")
        for kind in KINDS:
            self.assertEqual(cells(optional.predict(kind({"x": [1, 2]})), "y"), [2, 3])
            both = kind({"x": [1, 2], "bias": [10, 20]})
            self.assertEqual(cells(optional.predict(both), "y"), [11, 22])
            self.assertEqual(cells(any_rank.predict(kind({"x": [1]})), "y"), [-1])
            for data in (kind({"x": [[1, 2]]}), kind({"x_0": [1], "x_1": [2]})):
                self.assertEqual(cells(any_rank.predict(data), "y"), [[-1, -2]])

    def test_skip_the_missing_ids_of_a_bag(self):
        folder = SHARED / "models/dlrm_bags"
        session = larder.InferenceSession(folder / "model.onnx", threads=1)
        _, (inputs, _), _ = shared_cases(folder)
        lists = pd.DataFrame(columns_of(inputs))
        spread = pd.DataFrame(list(lists["indices_0"])).add_prefix("id")
        self.assertTrue(spread.isna().any(axis=None))
        data = lists.drop(columns="indices_0").join(spread)
        scores = session.predict(data, bind={"indices_0": spread.columns})
        pd.testing.assert_frame_equal(scores, session.predict(lists))

    def test_are_refused_with_their_name_and_row(self):
        for ids, error, message in (
            ([1, 2, None], ValueError, "data: column 'ids': row 2: the value is null"),
            ([[1], [None]], ValueError, "column 'ids': row 1: the list holds a null"),
            ([1.0, 2.5], ValueError, "column 'ids': row 1: the float64 value 2.5"),
            ([[1], [1, 2]], ValueError, "column 'ids': row 1: 2 values where input 'ids' takes 1"),
            (["1"], ValueError, "column 'ids': holds strings"),
            ([datetime.datetime(2020, 1, 1)], ValueError, "column 'ids'"),
            ([1, 2, 5000], IndexError, "5000.* row 2"),
        ):
            for kind in KINDS:
                with self.subTest(ids=ids, kind=kind), self.assertRaisesRegex(error, message):
                    SESSION.predict(kind({"ids": ids}), batch_size=2)
        for ids in ([[1], 2], [1, [2]], [1, "2"], ["1", 2], [2**70], [decimal.Decimal(1)]):
            with self.assertRaisesRegex(larder.InvalidArgumentError, "column 'ids'"):
                SESSION.predict(pd.DataFrame({"ids": ids}))
        with self.assertRaisesRegex(TypeError, "not dict"):
            SESSION.predict({"ids": [1]})

    def test_need_no_pyarrow_in_pandas_and_polars(self):
        script = f"""if True:
            import sys
            sys.modules["pyarrow"] = None
            import larder, pandas, polars
            session = larder.InferenceSession({str(LOOKUP_PATH)!r})
            for kind in (pandas.DataFrame, polars.DataFrame):
                print(session.predict(kind({{"ids": [[3]], "a": ["b"]}}), keep="a")["sums"][0])
        """
        printed = subprocess.check_output([sys.executable, "-c", script], text=True)
        assert_allclose(np.array(printed.split(), float), [ROWS[3].sum()] * 2, rtol=1e-5)


class Streams(unittest.TestCase):
    def test_are_read_as_the_scores_are_and_hold_little(self):
        def endless():
            while True:
                yield range(2048)

        before = pa.total_allocated_bytes()
        scores = SESSION.predict(ids_reader(endless()), keep="ids")
        self.assertIsInstance(scores, pa.RecordBatchReader)
        for _ in range(100):
            self.assertEqual(scores.read_next_batch().num_rows, 2048)
            self.assertLess(pa.total_allocated_bytes() - before, 8 * 2048 * 8)
        del scores
        self.assertEqual(pa.total_allocated_bytes(), before)

    def test_are_read_on_the_callers_thread(self):
        database = sqlite3.connect(":memory:")
        self.addCleanup(database.close)
        scores = SESSION.predict(ids_reader(database.execute("VALUES (5), (6)"))).read_all()
        self.assertEqual(cells(scores, "rows"), ROWS[5:7].tolist())

    def test_keep_raising_the_producers_exception_or_larders(self):
        def failing():
            yield [1]
            raise ZeroDivisionError("upstream")

        for chunks, error in ((failing(), ZeroDivisionError), ([[5000]], larder.OutOfRangeError)):
            scores = SESSION.predict(ids_reader(chunks))
            for _ in range(2):
                self.assertRaises(error, scores.read_all)

    def test_of_other_producers_give_a_stream_that_is_read_once(self):
        scores = SESSION.predict(OnlyStream(pa.table({"ids": [1, 2, 3]})), batch_size=2)
        self.assertEqual(pa.schema(scores).names, ["rows", "sums"])
        scores.__arrow_c_stream__()
        assert_array_equal(pl.DataFrame(scores)["rows"].to_numpy(), ROWS[1:4])
        with self.assertRaisesRegex(Exception, "have been read already"):
            pa.table(scores)
        with self.assertRaisesRegex(Exception, "OutOfRangeError: .*5000"):
            pa.table(SESSION.predict(OnlyStream(pa.table({"ids": [5000]}))))

    def test_may_be_scored_by_a_second_model(self):
        first = SESSION.predict(OnlyStream(pa.table({"ids": [1, 2]})))
        second = identity("float[n, 8]").predict(first, bind={"x": "rows"})
        self.assertEqual(cells(pa.table(second), "y"), ROWS[1:3].tolist())

    def test_end_at_ctrl_c(self):
        session = larder.InferenceSession(LOOKUP_PATH, threads=1)
        rows = 10**6
        table = pa.table({"ids": np.zeros(rows, np.int64)})

        def interrupt():
            while session.tables()[0].lookups == 0:
                pass
            os.kill(os.getpid(), signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        thread = threading.Thread(target=interrupt)
        with self.assertRaises(KeyboardInterrupt):
            thread.start()
            session.predict(table, batch_size=1)
        thread.join()
        self.assertLess(session.tables()[0].lookups, rows)


if __name__ == "__main__":
    unittest.main()
