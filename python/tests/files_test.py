"""The binaries, on tables that pandas, pyarrow and Polars write and read."""

import datetime
import decimal
import json
import os
import subprocess
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from models import LOOKUP, ROWS, SHARED, make_model, save
from numpy.testing import assert_allclose, assert_array_equal

import larder

RUN, CTL, TRAIN = (os.path.abspath(sys.argv.pop(1)) for _ in range(3))
LOOKUP_PATH = save(make_model(LOOKUP, table=ROWS))
IDS = np.random.default_rng(0).integers(0, len(ROWS), 10_000)


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *words, refusal=None):
        result = subprocess.run(
            [*map(str, words)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            env={"XDG_CACHE_HOME": str(self.folder)},
        )
        self.assertEqual(result.returncode, 0 if refusal is None else 1, result.stderr)
        self.assertIn(refusal or "", result.stderr)
        return result


class Scoring(InFolder):
    def score(self, source, output, *flags):
        self.call(RUN, LOOKUP_PATH, f"--input={source}", f"--output={output}", *flags)
        return self.folder / output

    def test_reads_what_each_library_writes(self):
        table = pa.table({"other": [{"a": 1}] * len(IDS), "ids": IDS})
        coded = table.set_column(1, "ids", table["ids"].cast(pa.int16()).dictionary_encode())
        writers = [
            lambda path: pq.write_table(table, path, row_group_size=999, compression="zstd"),
            lambda path: pq.write_table(coded, path, data_page_version="2.0", compression="gzip"),
            lambda path: table.to_pandas().to_parquet(path),
            lambda path: pyarrow.feather.write_feather(coded, path, chunksize=3000),
            pl.from_arrow(table).write_parquet,
            pl.from_arrow(table).write_ipc,
            pl.from_arrow(table).write_ipc_stream,
            pl.from_arrow(table).write_ndjson,
        ]
        for number, write in enumerate(writers):
            with self.subTest(number):
                write(self.folder / f"in{number}")
                scores = pq.read_table(self.score(f"in{number}", "out.parquet"))
                assert_array_equal(scores["rows"].to_pylist(), ROWS[IDS])

    def test_keeps_types_and_writes_what_each_library_reads(self):
        kept = pa.table(
            {
                "small": pa.array([1, None], pa.uint8()),
                "price": pa.array([decimal.Decimal("1.50"), None]),
                "day": [datetime.date(2020, 1, 2), None],
                "when": pa.array([1, 2], pa.timestamp("us", "UTC")),
                "city": pa.array(["a", "=b"]).dictionary_encode(),
                "tags": [["x", None], []],
                "place": [{"x": 1.5, "y": True}, None],
            }
        )
        pq.write_table(kept.append_column("ids", pa.array([3, 4])), self.folder / "in.parquet")
        given = pq.read_table(self.folder / "in.parquet").drop_columns("ids")
        keep = "--keep=" + ",".join(kept.column_names)
        path = self.score("in.parquet", "out.parquet", keep, "--batch_size=1")
        self.assertEqual(pq.read_table(path).select(kept.column_names), given)
        assert_array_equal(pl.read_parquet(path)["rows"].to_numpy(), ROWS[3:5])
        for name, read in {"out.arrow": pl.read_ipc, "out.arrows": pl.read_ipc_stream}.items():
            frame = read(self.score("in.parquet", name, keep, "--batch_size=1"))
            self.assertEqual(frame.select(kept.column_names).to_dicts(), kept.to_pylist())

        first = json.loads(self.score("in.parquet", "out.jsonl", keep).read_text().split("\n")[0])
        self.assertEqual(
            [first[name] for name in kept.column_names],
            [1, "1.50", "2020-01-02", "1970-01-01 00:00:00.000001Z", "a", ["x", None]]
            + [{"x": 1.5, "y": True}],
        )
        text = pd.read_csv(self.score("in.parquet", "out.csv.gz", keep))
        self.assertEqual(text["city"].tolist(), ["a", "'=b"])
        self.assertEqual(text["tags"].tolist(), ['["x",null]', "[]"])

    def kept(self, *parts, output="out.parquet", refusal=None):
        """Keeps all the columns of these parts of a table, and returns the output's path."""
        for number, columns in enumerate(parts):
            part = pa.table(columns)
            part = part.append_column("ids", pa.array(np.zeros(len(part), np.int64)))
            pq.write_table(part, self.folder / f"part-{number}.parquet")
        flags = (f"--output={output}", "--keep=" + ",".join(parts[0]))
        self.call(RUN, LOOKUP_PATH, f"--input=part-[0-{number}].parquet", *flags, refusal=refusal)
        return self.folder / output

    def test_keeps_the_categories_of_many_parts(self):
        words = [f"word {i}" for i in range(600)]
        parts = [[], words[:100], words[100:200], words[200:], []]
        path = self.kept(*({"k": pd.Categorical(part)} for part in parts))
        self.assertEqual(pd.read_parquet(path)["k"].tolist(), words)
        self.assertEqual(pd.read_parquet(path)["k"].dtype, "category")

    def test_does_not_repeat_a_large_dictionary(self):
        words = [f"user {i}" for i in range(100_000)]
        path = self.kept({"k": pd.Categorical(words)})
        self.assertEqual(pq.read_table(path)["k"].to_pylist(), words)
        self.assertEqual(pq.ParquetFile(path).num_row_groups, 1)

    def test_reads_long_strings_that_repeat(self):
        path = self.kept({"k": pa.repeat("w" * 40_000, 9000)})
        self.assertEqual(pq.ParquetFile(path).metadata.num_rows, 9000)

    def test_refuses_a_row_that_expands_beyond_memory(self):
        words = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["w" * 500_000])
        table = pa.table({"ids": [1], "k": pa.ListArray.from_arrays([0, 1000], words)})
        # Without Arrow's own note of the schema, a reader spells the word out each time.
        pq.write_table(table, self.folder / "in", store_schema=False)
        flags = ("--input=in", "--output=-", "--keep=k")
        self.call(RUN, LOOKUP_PATH, *flags, refusal="needs more than the limit of 256 MiB")

    def test_keeps_the_unit_and_the_zone_of_timestamps(self):
        nanoseconds = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
        for other in (
            nanoseconds,
            nanoseconds.cast(pa.timestamp("ns", "Europe/Paris")),
            pa.array([datetime.datetime(9999, 12, 31)]),
            pa.array([{"until": datetime.datetime(9999, 12, 31)}]),
        ):
            columns = {"a": nanoseconds, "b": other}
            self.assertEqual(
                pq.read_table(self.kept(columns), columns=["a", "b"]), pa.table(columns)
            )

    def test_spells_a_uuid(self):
        value = uuid.UUID(int=0x0123456789ABCDEF << 60)
        path = self.kept({"k": pa.array([value.bytes], pa.uuid())}, output="out.csv")
        self.assertEqual(pd.read_csv(path)["k"].tolist(), [str(value)])

    def test_refuses_structs_whose_fields_differ_between_parts(self):
        parts = {"k": [{"lat": 1, "lon": 2}]}, {"k": [{"lon": 2, "lat": 1}]}
        self.kept(*parts, refusal="has another type than in earlier parts")

    def test_refuses_to_write_parquet_that_arrow_cannot_read(self):
        pairs = pa.array([[1, 2], None], pa.list_(pa.int64(), 2))
        pyarrow.feather.write_feather(pa.table({"k": pairs, "ids": [1, 2]}), self.folder / "in")
        flags = ("--input=in", "--output=out.parquet", "--keep=k")
        self.call(RUN, LOOKUP_PATH, *flags, refusal="nulls among lists of a fixed size")

    def test_a_file_cannot_pass_its_numbers_off_as_json(self):
        field = pa.field("ids", pa.int64(), metadata={"larder:json": ""})
        pq.write_table(pa.table([[3, 4]], pa.schema([field])), self.folder / "in")
        path = self.score("in", "out.parquet", "--keep=ids")
        self.assertEqual(pq.read_table(path)["ids"].to_pylist(), [3, 4])

    def test_the_decimal_mark_is_for_strings_in_json(self):
        model = save(make_model("(float[n] x) => (float[n] y) { y = Identity(x) }"))
        (self.folder / "in").write_text('{"x": 1.125}\n{"x": "1.125"}\n{"x": "1,5"}')
        result = self.call(RUN, model, "--input=in", "--output=-", "--decimal=,")
        self.assertEqual([*map(float, result.stdout.split()[1:])], [1.125, 1125, 1.5])

    def test_fills_an_empty_row_with_an_optional_input(self):
        graph = "(float[n] x, float[1] k) => (float[n] y) { y = Mul(x, k) }"
        model = save(make_model(graph, k=np.ones(1, np.float32)))
        (self.folder / "in").write_text("x,k\n1,2\n,\n3,2\n")
        result = self.call(RUN, model, "--input=in", "--output=-", "--fill=x=5,k=2")
        self.assertEqual([*map(float, result.stdout.split()[1:])], [2, 10, 6])

    def test_keeps_the_strings_and_categories_of_polars(self):
        words = ["a long enough string to lie apart", "b"]
        frame = pl.DataFrame({"ids": [1, 2], "text": words, "kind": words})
        frame.cast({"kind": pl.Categorical}).write_ipc(self.folder / "in.arrow")
        readers = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "csv": pl.read_csv}
        for ending, read in readers.items():
            scores = read(self.score("in.arrow", f"out.{ending}", "--keep=text,kind"))
            self.assertEqual(scores.select("text", "kind").rows(), [(w, w) for w in words])


class Criteo(InFolder):
    SAMPLE = SHARED.absolute() / "data/criteo/terabyte_1000.tsv"
    FLAGS = (
        "--columns=label,I1..I13,C1..C26",
        "--bind=dense=I1..I13,cat=C1..C26",
        "--fill=I1..I13=0,C1..C26=0",
        "--hex=C1..C26",
    )
    GRAPH = """(float[batch, 13] dense, int64[batch, 26] cat) => (float[batch, 1] score) {
        count = Constant<value = int64 {5000}>()
        ids = Mod(cat, count)
        rows = Gather(table, ids)
        flat = Flatten(rows)
        small = Tanh(dense)
        all = Concat<axis = 1>(flat, small)
        logit = MatMul(all, weights)
        score = Sigmoid(logit)
    }"""

    def setUp(self):
        super().setUp()
        weights = np.random.default_rng(1).standard_normal((221, 1), np.float32) / 10
        self.model = save(make_model(self.GRAPH, table=ROWS, weights=weights))
        names = ["label"] + [f"I{i}" for i in range(1, 14)] + [f"C{i}" for i in range(1, 27)]
        types = dict.fromkeys(names[14:], str)
        self.frame = pd.read_csv(self.SAMPLE, sep="\t", names=names, dtype=types)
        self.dense = self.frame[names[1:14]].fillna(0).to_numpy(np.float32)
        self.cat = self.frame[names[14:]].fillna("0").map(lambda cell: int(cell, 16)).to_numpy()
        features = np.hstack([ROWS[self.cat % 5000].reshape(1000, -1), np.tanh(self.dense)])
        self.expected = 1 / (1 + np.exp(-features @ weights))[:, 0]
        self.empty = {name: count for name, count in self.frame.isna().sum().items() if count}

    def test_is_scored_as_it_is(self):
        flags = ("--output=out.parquet", "--stats=stats.json", *self.FLAGS)
        self.call(RUN, self.model, f"--input={self.SAMPLE}", *flags)
        scores = pd.read_parquet(self.folder / "out.parquet")["score"]
        assert_allclose(scores, self.expected, rtol=1e-4, atol=1e-5)
        filled = json.loads((self.folder / "stats.json").read_text())["filled_cells"]
        self.assertEqual({name: int(count) for name, count in filled.items()}, self.empty)

    def test_is_scored_alike_as_a_frame(self):
        session = larder.InferenceSession(self.model)
        scores = session.predict(
            self.frame,
            bind="dense=I1..I13,cat=C1..C26",
            fill={"I1..I13": 0, "C1..C26": 0},
            hex="C1..C26",
        )
        assert_allclose(scores["score"], self.expected, rtol=1e-4, atol=1e-5)
        self.assertEqual(session.filled_cells(), self.empty)

    def test_trains_as_its_arrays_and_its_parts_do(self):
        arrays, parts = self.folder / "arrays", self.folder / "parts"
        arrays.mkdir()
        parts.mkdir()
        for name, array in {"dense": self.dense, "cat": self.cat}.items():
            np.save(arrays / name, array)
        np.save(arrays / "label", self.frame["label"].to_numpy())
        for part in range(11):
            self.frame[part * 91 :][:91].to_parquet(parts / f"part-{part}.parquet")
        sources = [(self.SAMPLE, self.FLAGS), (arrays, ()), (parts, self.FLAGS[1:])]
        results = []
        for number, (source, flags) in enumerate(sources):
            flags = (f"--input={source}", f"--output=run{number}", "--label=label", *flags)
            self.call(TRAIN, self.model, "--epochs=2", *flags)
            session = larder.InferenceSession(self.folder / f"run{number}/model.onnx")
            results.append(session.run(None, {"dense": self.dense, "cat": self.cat})[0])
        assert_array_equal(results[0], results[1])
        assert_array_equal(results[0], results[2])
        self.assertLess(results[0].mean(), self.expected.mean())


class Stores(InFolder):
    def store(self, *words, refusal=None, name="s"):
        return self.call(CTL, "store", *words, f"--store=rocksdb:{name}", refusal=refusal)

    def exported(self, folder, name="s"):
        self.store("export", folder, "--output_format=parquet", name=name)
        return pl.read_parquet(self.folder / folder / "a%2Fb.parquet")

    def test_import_update_and_export_keys_and_vectors(self):
        frame = pl.DataFrame({"item_id": np.arange(5000) * 7, "count": 1, "e": ROWS.tolist()})
        (self.folder / "parts").mkdir()
        (self.folder / "parts/_SUCCESS").touch()
        for number, part in enumerate([frame[:0], frame[:3000], frame[3000:]]):
            part.write_parquet(self.folder / f"parts/{number}.parquet", row_group_size=700)
        self.store("import", "--table=a/b", "--rows=parts")
        pl.DataFrame({"k": [7], "vector": [[0.5] * 8]}).write_parquet(self.folder / "new.parquet")
        pl.DataFrame({"k": [0]}).write_parquet(self.folder / "old.parquet")
        changes = ("update", "--table=a/b", "--rows=new.parquet", "--delete=old.parquet")
        self.store(*changes, refusal="--key_column")
        self.store(*changes, "--key_column=k")
        rows = self.exported("out").sort("key")
        assert_array_equal(rows["key"], frame["item_id"][1:])
        assert_array_equal(rows["vector"].to_numpy(), np.vstack([[[0.5] * 8], ROWS[2:]]))

        larder.Store(f"rocksdb:{self.folder}/t").import_folder(self.folder / "out")
        self.assertTrue(self.exported("again", name="t").sort("key").equals(rows))

    def test_a_dense_table_keeps_its_order(self):
        pl.DataFrame({"vector": ROWS}).write_parquet(self.folder / "rows.parquet")
        self.store("import", "--table=a/b", "--rows=rows.parquet")
        rows = self.exported("out")
        assert_array_equal(rows["vector"].to_numpy(), ROWS)
        self.store("import", "out", name="t")
        self.assertTrue(self.exported("again", name="t").equals(rows))
        rows.reverse().write_parquet(self.folder / "rows.parquet")
        self.store("import", "--table=a/b", "--rows=rows.parquet", refusal="sort the rows")

    def test_refuses_ids_that_it_would_miss(self):
        frame = pd.DataFrame({"v": [[0.5], [1.5]]}, index=pd.RangeIndex(1, 3, name="item_id"))
        frame.to_parquet(self.folder / "rows.parquet")
        self.store("import", "--table=t", "--rows=rows.parquet", refusal="reset_index()")
        frame.assign(sku_id=["a", "b"], shop_id=[7, 8]).to_parquet(self.folder / "x", index=False)
        self.store("import", "--table=t", "--rows=x", refusal="--key_column names the keys")

    def test_refuses_rows_that_are_missing_or_ragged(self):
        for vectors, refusal in [
            ([[1.0, 2.0], None], "row 1 has a null"),
            ([[1.0, 2.0], [3.0, None]], "row 1 has a null"),
            ([[1.0, 2.0], [3.0]], "row 1 has 1 values"),
        ]:
            pq.write_table(pa.table({"key": [1, 2], "v": vectors}), self.folder / "rows.parquet")
            self.store("import", "--table=t", "--rows=rows.parquet", refusal=refusal)


class Loading(InFolder):
    def test_arrow_is_loaded_only_for_a_file(self):
        script = """if True:
            import sys, larder
            is_loaded = lambda: "libarrow" in open("/proc/self/maps").read()
            larder.InferenceSession(sys.argv[1]).run(None, {"ids": [1]})
            print(is_loaded())
            larder.quantize(sys.argv[1], sys.argv[2] + "/small", rows="int8", sample=sys.argv[3])
            print(is_loaded())"""
        pq.write_table(pa.table({"ids": IDS}), self.folder / "in.parquet")
        words = [sys.executable, "-c", script, LOOKUP_PATH, self.folder, self.folder / "in.parquet"]
        self.assertEqual(subprocess.check_output(words, text=True).split(), ["False", "True"])


if __name__ == "__main__":
    unittest.main()
