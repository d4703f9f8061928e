"""larder.spark on a local Spark, with two Python workers at a time."""

import datetime
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pyarrow as pa
from models import LOOKUP, ROWS, SHARED, columns_of, make_model, save, shared_cases
from numpy.testing import assert_allclose
from pyspark.sql import SparkSession

import larder

RUN = sys.argv.pop(1)
LOOKUP_PATH = save(make_model(LOOKUP, table=ROWS))


def setUpModule():
    global spark
    os.environ.update(
        JAVA_HOME=f"{sys.prefix}/lib/jvm",
        PYSPARK_PYTHON=sys.executable,
        PYTHONPATH=str(Path(larder.__file__).absolute().parent.parent),
        PYTHONDONTWRITEBYTECODE="1",
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
    )
    folder = tempfile.mkdtemp()
    java_options = f"-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.io.tmpdir={folder}"
    settings = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": java_options,
        "spark.local.dir": folder,
        "spark.log.level": "OFF",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 50,
        "spark.sql.warehouse.dir": folder,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    unittest.addModuleCleanup(spark.stop)


class Files(unittest.TestCase):
    def test_larder_run_reads_and_writes_sparks_tables(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        late = datetime.datetime(9999, 12, 31)
        rows = [(i, late, [i, i + 1], f"u{i}") for i in range(300)]
        data = spark.createDataFrame(
            rows, "ids int, until timestamp, seen array<long>, user string"
        )
        data.repartition(12).write.parquet(f"{folder}/parquet")
        data.select("ids", "user").write.csv(f"{folder}/csv", header=True, compression="gzip")
        for source, kept in {"parquet": data.columns, "csv": ["user"]}.items():
            flags = [f"--input={folder}/{source}", f"--output={folder}/{source}.parquet"]
            flags += ["--keep=" + ",".join(kept), "--cache_dir=off"]
            subprocess.run([RUN, LOOKUP_PATH, *flags], check=True)
            scores = spark.read.parquet(f"{folder}/{source}.parquet")
            self.assertEqual(scores.select(kept).dtypes, data.select(kept).dtypes)
            self.assertCountEqual(scores.select(kept).collect(), data.select(kept).collect())
            for row in scores.collect():
                assert_allclose(row.rows, ROWS[int(row.user[1:])])


class Predict(unittest.TestCase):
    def test_gives_the_shared_models_scores(self):
        paths = sorted(SHARED.glob("models/*/model.onnx"))
        self.assertEqual(len(paths), 8)
        for path in paths:
            *_, (inputs, expected) = shared_cases(path.parent)
            table = pa.table(columns_of(inputs) | {"row": range(256)})
            data = spark.createDataFrame(table).repartition(4)
            scores = larder.spark.predict(path, data, keep="row")
            scores = scores.toArrow().sort_by("row").to_pydict()
            for output, wanted in expected.items():
                got = np.reshape(scores[output], wanted.shape)
                assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=path.parent.name)

    def test_finds_a_folder_that_spark_has_shipped_with_its_external_data(self):
        copy = Path(tempfile.mkdtemp()) / "shipped"
        copy.mkdir()
        for file in (SHARED / "models/deepfm").glob("model.onnx*"):
            shutil.copyfile(file, copy / file.name)
        spark.sparkContext.addFile(str(copy), recursive=True)
        _, (inputs, expected), _ = shared_cases(SHARED / "models/deepfm")
        data = spark.createDataFrame(pa.table(columns_of(inputs)))
        scores = larder.spark.predict("shipped/model.onnx", data, device_cache="10%").collect()
        assert_allclose(np.ravel(scores), expected["click_probability"], rtol=1e-4, atol=1e-5)

    def test_loads_one_session_in_each_of_two_workers(self):
        log = Path(tempfile.mkdtemp()) / "log"

        class LoggedPath:
            """A worker turns this into text whenever it makes a session."""

            def __fspath__(self):
                with open(log, "a") as file:
                    print(os.getpid(), file=file)
                return tempfile.mkdtemp()

        data = spark.range(5000, numPartitions=12).toDF("ids")
        scores = larder.spark.predict(LOOKUP_PATH, data, cache_dir=LoggedPath()).toArrow()
        self.assertEqual(scores["rows"].to_pylist(), ROWS.tolist())
        workers = log.read_text().split()
        self.assertGreaterEqual(len(workers), 2)
        self.assertEqual(len(workers), len(set(workers)))

    def test_lets_spark_stop_reading_early(self):
        scores = larder.spark.predict(LOOKUP_PATH, spark.range(5000).toDF("ids"), batch_size=10)
        for _ in range(2):
            self.assertEqual([row.rows for row in scores.take(2)], ROWS[:2].tolist())

    def test_keeps_columns_and_converts_types_that_spark_lacks(self):
        graph = """(int64[n, 2] x) => (uint8[n, 2] small, uint64[n, 2] large, float16[n, 2] half) {
            small = Cast<to = 2>(x)
            large = Cast<to = 13>(x)
            half = Cast<to = 10>(x)
        }"""
        when = datetime.datetime(2020, 1, 2, 3)
        data = spark.createDataFrame(
            [(200, 1, when, {"a": 1}, None, None)],
            "a int, b long, `seen.at` timestamp, tags map<string, int>, other void, other string",
        )
        scores = larder.spark.predict(
            save(make_model(graph)), data, bind={"x": ["a", "b"]}, keep=["tags", "seen.at"]
        )
        self.assertEqual(
            scores.schema.simpleString(),
            "struct<tags:map<string,int>,seen.at:timestamp,"
            "small:array<smallint>,large:array<decimal(20,0)>,half:array<float>>",
        )
        self.assertEqual(scores.collect(), [({"a": 1}, when, [200, 1], [200, 1], [200, 1])])

    def test_raises_what_the_model_and_the_columns_show_at_once(self):
        data = spark.range(3)
        with self.assertRaisesRegex(larder.NotFoundError, "no column 'ids' among 'id'"):
            larder.spark.predict(LOOKUP_PATH, data)
        with self.assertRaisesRegex(FileNotFoundError, "absent.onnx"):
            larder.spark.predict("absent.onnx", data)
        softmax = save(make_model("(float[n] id) => (float[n] y) { y = Softmax(id) }"))
        with self.assertRaisesRegex(larder.FailedPreconditionError, "in parts.*give batch_size"):
            larder.spark.predict(softmax, data)

    def test_names_the_partition_and_row_of_a_bad_id(self):
        data = spark.range(4997, 5001, numPartitions=2)
        scores = larder.spark.predict(LOOKUP_PATH, data, bind="ids=id")
        with self.assertRaisesRegex(Exception, "partition 1: .*5000.* row 1"):
            scores.collect()


if __name__ == "__main__":
    unittest.main()
