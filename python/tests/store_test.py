"""`Store`, on the embedded store and on a real Valkey server, and sessions that read from it.

store_test.py VALKEY_SERVER LARDER_CTL
"""

import filecmp
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
import tracemalloc
import unittest
import uuid
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from models import LOOKUP, ROWS, make_model, save
from numpy.testing import assert_array_equal

import larder

VALKEY, CTL = (os.path.abspath(path) for path in sys.argv[1:3])
HASHES = np.uint64(2**64 - 1) - np.arange(100, dtype=np.uint64) * np.uint64(2**57)
ITEMS = {"keys": HASHES, "rows": ROWS[:100]}


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def by_key(table):
    return dict(zip(table["keys"].view(np.uint64).tolist(), table["rows"].tolist(), strict=True))


def rows_of(session, ids):
    return session.run(["rows"], {"ids": ids})[0]


class EachStore:
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.store = larder.Store(self.new_uri(), uuid.uuid4().hex)

    def ctl(self, *arguments):
        place = [f"--store={self.store.uri}", f"--store_namespace={self.store.store_namespace}"]
        return subprocess.check_output([CTL, "store", *place, *arguments], text=True)

    def session(self, path, **settings):
        return larder.InferenceSession(
            path, store=self.store.uri, store_namespace=self.store.store_namespace, **settings
        )

    def test_quantises_rows_as_they_come(self):
        path, ids = save(make_model(LOOKUP, table=ROWS)), np.arange(len(ROWS))
        bounds = {"float16": 3e-3, "bfloat16": 2e-2, "int8": 2e-2, "int4": 0.3}
        for name, bound in bounds.items():
            imported = self.store.import_model(path, quantize=name)
            self.assertRegex(imported.tables["table"].dtype, f"^{name}")
            self.store.update({"table": {"keys": [7], "rows": -ROWS[7:8]}}, quantize=name)
            stored = self.store.export_arrays()["table"]["rows"].astype(np.float32)
            wanted = np.where(ids[:, None] == 7, -ROWS, ROWS)
            self.assertTrue(0 < np.abs(stored - wanted).max() < bound, name)
            for size in ("auto", "5%", 0):
                assert_array_equal(rows_of(self.session(path, device_cache=size), ids), stored)
        with self.assertRaisesRegex(larder.InvalidArgumentError, "cannot be rounded to int8"):
            self.store.update({"table": {"keys": [7], "rows": ROWS[:1]}}, quantize="int8")
        with self.assertRaisesRegex(larder.InvalidArgumentError, "the row with the id 0"):
            bad = {"t": np.full((1, 8), np.nan, np.float32)}
            self.store.import_arrays(bad, quantize="int8", allow_non_finite=True)

    def test_keeps_fbgemms_fused_rows_exactly(self):
        import torch

        ops = torch.ops.quantized
        for bits, kind, width in ((8, "byte", 8), (8, "byte", 6), (4, "4bit", 8), (4, "4bit", 6)):
            fused = getattr(ops, f"embedding_bag_{kind}_prepack")(torch.tensor(ROWS[:50, :width]))
            np.save(file := self.folder / "fused.npy", fused.numpy())
            self.ctl("import", "--table=t", f"--rows={file}", f"--fused={bits}")
            self.store.update({"t": {"keys": [3], "rows": fused[:1], "fused": bits}})
            wanted = getattr(ops, f"embedding_bag_{kind}_unpack")(fused).numpy()
            wanted[3] = wanted[0]
            np.testing.assert_allclose(self.store.export_arrays()["t"]["rows"], wanted, atol=3e-7)
        with self.assertRaisesRegex(larder.InvalidArgumentError, "for FBGEMM's rows, see --fused"):
            self.store.import_arrays({"t": fused})

    def test_updates_and_restores_a_map_of_ids(self):
        graph = "(int64[batch] ids) => (int64[batch] rows) { rows = Gather(map, ids) }"
        path = save(make_model(graph, map=np.arange(300) + 2**60))
        self.store.import_model(path)
        self.store.update({"map": {"keys": [1], "rows": np.array([[2**61 + 1]])}})
        self.store.export(self.folder / "backup")
        self.store.import_folder(self.folder / "backup", model=path)
        assert_array_equal(rows_of(self.session(path), [0, 1]), [2**60, 2**61 + 1])

    def test_returns_the_arrays_that_it_imported(self):
        tables = {
            "a/b": ITEMS,
            "half": ROWS[:7].astype(np.float16),
            "none": {"keys": [], "rows": ROWS[:0]},
            "trained": {"rows": ROWS[:3], "state": ROWS[3:6, :2]},
        }
        first = self.store.import_arrays(tables)
        self.assertEqual((first.number, first.state, first.kind), (1, "published", "import"))
        self.assertEqual((first.parent, first.fingerprint, first.model), (None, None, None))
        self.assertLess(abs((datetime.now(UTC) - first.begun).total_seconds()), 600)
        self.assertEqual(
            first.tables["a/b"], larder.StoredTable("a/b", 100, 8, "float32", True, 3200, 0, 0)
        )
        self.assertEqual(self.store.generations(), [first])
        self.assertIn(first, self.store.generations(all_namespaces=True))

        self.store.import_arrays(self.store.export_arrays())
        found = self.store.export_arrays(generation=2)
        self.assertEqual(list(found), list(tables))
        self.assertEqual(by_key(found["a/b"]), by_key(ITEMS))
        assert_array_equal(found["half"]["rows"], tables["half"], strict=True)
        self.assertEqual(found["none"]["rows"].shape, (0, 8))
        assert_array_equal(found["trained"]["rows"], ROWS[:3])
        assert_array_equal(found["trained"]["state"], ROWS[3:6, :2])
        self.assertEqual(list(self.store.export_arrays(["half"])), ["half"])
        with self.assertRaisesRegex(larder.NotFoundError, "has no table 'halve'"):
            self.store.export_arrays(["halve"])

    def test_takes_every_form_of_array(self):
        np.save(self.folder / "rows.npy", ROWS[:100])
        np.save(self.folder / "keys.npy", HASHES)
        ROWS[:100].tofile(self.folder / "rows.bin")
        forms = {
            "mapped": {name: np.load(self.folder / f"{name}.npy", mmap_mode="r") for name in ITEMS},
            "dlpack": {name: OnlyDlpack(array) for name, array in ITEMS.items()},
            "files": {"keys": self.folder / "keys.npy", "rows": str(self.folder / "rows.npy")},
            "raw": {"keys": HASHES, "rows": self.folder / "rows.bin", "width": 8},
            "lists": {name: array.tolist() for name, array in ITEMS.items()},
            "shards": {name: np.array_split(array, 3) for name, array in ITEMS.items()},
            "strided": {"keys": HASHES.view(np.int64)[::-1], "rows": ROWS[99::-1].astype(">f8")},
        }
        self.store.import_arrays(forms)
        for name, table in self.store.export_arrays().items():
            self.assertEqual(by_key(table), by_key(ITEMS), name)

    def test_shares_its_folders_and_generations_with_the_command(self):
        self.store.import_arrays({"items": ITEMS, "hours": ROWS[:24]})
        self.assertEqual(self.store.export(self.folder / "ours").number, 1)
        self.ctl("export", self.folder / "theirs")
        for name in ("items.npy", "keys/items.npy", "hours.npy"):
            self.assertTrue(filecmp.cmp(self.folder / "ours" / name, self.folder / "theirs" / name))
        with self.assertRaisesRegex(larder.FailedPreconditionError, "a new or an empty folder"):
            self.store.export(self.folder / "ours")
        self.store.import_folder(self.folder / "theirs")
        self.assertEqual(by_key(self.store.export_arrays()["items"]), by_key(ITEMS))
        self.ctl("pin", "--generation=1")
        self.assertEqual([each.state for each in self.store.generations()], ["pinned", "published"])

    def test_a_session_follows_updates_and_rollbacks_of_a_placeholder(self):
        model = save(make_model(LOOKUP, table=ROWS[:2]))
        config = self.folder / "config.txtpb"
        config.write_text('table { name: "table" alias: "items" ids: KEYED unknown_ids: ZEROS }')
        first = self.store.import_arrays({"items": ITEMS})
        session = self.session(model, config=config, follow_updates=True)
        ids = np.array([HASHES[0], HASHES[1], 7], np.uint64)
        before = np.stack([ROWS[0], ROWS[1], np.zeros(8)])
        after = np.stack([ROWS[200], np.zeros(8), ROWS[201]])

        changes = {"keys": [-1, 7], "rows": ROWS[200:202], "delete": {int(HASHES[1])}}
        second = self.store.update({"items": changes})
        self.assertEqual((second.kind, second.parent, second.layers), ("update", 1, 1))
        self.assertEqual((second.tables["items"].upserts, second.tables["items"].deletes), (2, 1))
        assert_array_equal(rows_of(session, ids), before)
        self.assertTrue(session.refresh())
        assert_array_equal(rows_of(session, ids), after)
        assert_array_equal(rows_of(self.session(model, config=config, generation=1), ids), before)

        self.store.pin(first)
        self.assertEqual(self.store.generation().number, 1)
        self.assertTrue(session.refresh())
        assert_array_equal(rows_of(session, ids), before)
        with self.assertRaisesRegex(larder.FailedPreconditionError, "pinned"):
            self.store.update({"items": changes})
        with self.assertWarnsRegex(RuntimeWarning, f"{first} is pinned") as caught:
            self.store.update({"items": {"delete": HASHES[:1]}}, generation=first)
        self.assertEqual(caught.filename, __file__)
        self.store.unpin()
        self.assertTrue(session.refresh())
        assert_array_equal(rows_of(session, ids), before * [[0], [1], [1]])

    def test_a_model_reads_only_the_rows_that_belong_to_it(self):
        model, other = (save(make_model(LOOKUP, table=rows)) for rows in (ROWS, -ROWS))
        own = self.store.import_model(model)
        self.assertEqual((own.model, own.tables["table"].rows), (str(model), len(ROWS)))
        self.store.update({"table": {"keys": [3], "rows": [[1] * 8]}})
        assert_array_equal(rows_of(self.session(model), [2, 3]), [ROWS[2], [1] * 8])
        with self.assertRaisesRegex(larder.NotFoundError, "belongs to other weights"):
            self.session(other)
        with self.assertWarnsRegex(RuntimeWarning, "belongs to no weights"):
            self.store.import_arrays({"table": ROWS * 2})
        self.store.import_arrays({"table": ROWS * 4}, model=other)
        assert_array_equal(rows_of(self.session(other), [2]), ROWS[2:3] * 4)
        with self.assertWarnsRegex(RuntimeWarning, "is passed over"):
            assert_array_equal(rows_of(self.session(model), [2]), ROWS[2:3])

    def test_compacts_and_drops(self):
        self.store.import_arrays({"items": ITEMS})
        for key in HASHES[:2]:
            self.store.update({"items": {"delete": [key]}})
        with self.assertWarnsRegex(RuntimeWarning, "still carried by .*/3"):
            self.assertEqual(self.store.drop(2), [2])
        compact = self.store.compact()
        self.assertEqual((compact.number, compact.kind, compact.layers), (4, "compaction", 0))
        self.assertEqual(self.store.compact(), compact)
        with self.assertRaisesRegex(larder.InvalidArgumentError, "either"):
            self.store.drop()
        self.assertEqual(self.store.drop(keep_newest=1), [1, 3])
        self.assertEqual(self.store.generations(), [compact])
        self.assertEqual(len(self.store.export_arrays()["items"]["keys"]), 98)

    def test_what_is_refused_leaves_no_generation(self):
        first = self.store.import_arrays({"items": ITEMS, "hours": ROWS[:24].astype(np.float16)})
        two, spoiled = ROWS[:2], np.array([[1, np.nan]])
        imports = [
            ({}, "needs a table"),
            ({"t": {"keys": [1]}}, "needs --rows"),
            ({"t": {"row": two}}, "'row' is not one of"),
            ({"t": {"rows": two, "delete": [1]}}, "'delete' is not one of"),
            ({"t": ROWS[0]}, r"table 't': rows: holds float32\[8\], but rows are a matrix"),
            ({"t": np.ones((2, 2), int)}, "matrix of floats"),
            ({"t": [two, spoiled]}, r"rows\[1\]: has rows of width 2"),
            ({"t": spoiled}, "row 0: column 1 is nan"),
            ({"t": {"keys": [1], "rows": two}}, "the lengths disagree"),
            ({"t": {"keys": HASHES[[0, 0]], "rows": two}}, f"row 1: duplicate key {HASHES[0]}"),
            ({"t": {"keys": np.array([1, 2.0**60]), "rows": two}}, "may have been rounded"),
            ({"t": {"keys": [1, 2**64], "rows": two}}, "does not fit in 64 bits"),
            ({"t": {"keys": [1, 1.5], "rows": two}}, "table 't': keys: "),
            ({"t": {"keys": np.array(["a", "b"]), "rows": two}}, "a vector of integers"),
            ({"items": ITEMS}, "lacks 'hours'"),
        ]
        updates = [
            ({"items": two}, "needs --keys"),
            ({"other": {"delete": [1]}}, "other"),
            ({"items": {"keys": [1, 2], "rows": two, "delete": [2]}}, "duplicate key 2"),
            ({"items": {"keys": [1, 2], "rows": two[:, :3]}}, "width 3"),
            ({"hours": {"keys": [24], "rows": np.ones((1, 8))}}, "outside the dense table"),
            ({"hours": {"keys": [1, 2], "rows": two}}, "cannot be read as float16"),
            ({"hours": {"delete": [1]}}, "dense"),
        ]
        for call, cases in ((self.store.import_arrays, imports), (self.store.update, updates)):
            for tables, cause in cases:
                with self.subTest(cause), self.assertRaisesRegex(larder.Error, cause):
                    call(tables)
        self.assertEqual(self.store.generations(), [first])
        self.store.import_arrays(
            {"items": spoiled}, allow_non_finite=True, allow_missing_tables=True
        )

    def test_ctrl_c_ends_an_import_and_publishes_nothing(self):
        first = self.store.import_arrays({"items": ITEMS})
        # 8 GB of rows, which take no memory.
        endless = [np.zeros((1 << 18, 8), np.float32)] * 1000

        def interrupt(*_):
            if len(self.store.generations()) > 1:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, interrupt))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        with self.assertRaises(KeyboardInterrupt):
            self.store.import_arrays({"items": endless})
        self.assertEqual(self.store.generations(), [first])
        self.assertEqual(self.store.update({"items": {"delete": [1]}}).parent, 1)


class EmbeddedStoreTest(EachStore, unittest.TestCase):
    def new_uri(self):
        return f"rocksdb:{self.folder}/store"

    def test_only_an_accepted_import_or_create_makes_the_store(self):
        with self.assertRaisesRegex(larder.NotFoundError, "there is no store"):
            self.store.generations()
        with self.assertRaises(larder.InvalidArgumentError):
            self.store.import_arrays({"t": {"keys": [1, 1], "rows": ROWS[:2]}})
        self.assertEqual(list(self.folder.iterdir()), [])
        larder.Store(self.store.uri, create=True)
        self.assertEqual(self.store.generations(), [])
        with self.assertRaisesRegex(larder.InvalidArgumentError, "is no store; the kinds are"):
            larder.Store("rows")
        with self.assertRaisesRegex(larder.InvalidArgumentError, "is no namespace"):
            larder.Store(self.store.uri, "a/b")

    def test_keeps_its_place_through_chdir_and_pickling(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        store = larder.Store("rocksdb:here", "prod")
        os.chdir(tempfile.mkdtemp())
        first = store.import_arrays({"items": ITEMS})
        self.assertTrue((self.folder / "here/prod/1").is_dir())
        self.assertEqual(pickle.loads(pickle.dumps(store)).generations(), [first])

    def test_refuses_a_generation_of_another_namespace(self):
        rows = {"items": np.ones((2, 2), np.float32)}
        own = self.store.import_arrays(rows)
        other = larder.Store(self.store.uri, "other").import_arrays(rows)
        with self.assertRaisesRegex(ValueError, "other/1 is not in"):
            self.session("model.onnx", generation=other)
        self.assertEqual(other.number, own.number)
        for method in (self.store.drop, self.store.pin, self.store.compact, self.store.generation):
            with self.assertRaisesRegex(ValueError, "other/1 is not in"):
                method(other)
        self.assertEqual(self.store.generations(), [own])

    def test_copies_no_array(self):
        rows, keys = np.ones((200_000, 8), np.float32), np.arange(200_000, dtype=np.uint64)
        tracemalloc.start()
        self.store.import_arrays({"a": {"keys": keys, "rows": rows}, "b": OnlyDlpack(rows)})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.assertLess(peak, keys.nbytes / 2)

    def test_lists_a_damaged_generation(self):
        first = self.store.import_arrays({"items": ITEMS})
        (self.folder / "store" / str(first) / "manifest").write_text("x")
        (found,) = larder.Store(self.store.uri, first.store_namespace).generations()
        self.assertEqual((found.number, found.state, found.kind), (1, "damaged", None))

    def test_ctrl_c_ends_an_export_and_leaves_no_folder(self):
        # Each table's file is synced, so the export outlasts many checks for signals.
        self.store.import_arrays({f"t{i}": ROWS for i in range(1000)})

        def interrupt(*_):
            if len(list(self.folder.iterdir())) > 1:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, interrupt))
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        with self.assertRaises(KeyboardInterrupt):
            self.store.export(self.folder / "out")
        self.assertEqual([each.name for each in self.folder.iterdir()], ["store"])


def start_valkey():
    """Returns a server on loopback, and its URI."""
    for _ in range(10):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        log = Path(tempfile.mkdtemp()) / "log"
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
        server = subprocess.Popen([VALKEY, *options], cwd=log.parent)
        while server.poll() is None:
            if log.exists() and "Ready to accept" in log.read_text():
                return server, f"valkey://127.0.0.1:{port}"
            time.sleep(0.01)
    raise RuntimeError(log.read_text())


class ValkeyStoreTest(EachStore, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        server, cls.uri = start_valkey()
        cls.addClassCleanup(server.wait)
        cls.addClassCleanup(server.kill)

    def new_uri(self):
        return self.uri

    def test_a_server_that_has_gone_is_unavailable(self):
        server, uri = start_valkey()
        store = larder.Store(uri, store_timeout_ms=200)
        server.kill()
        server.wait()
        with self.assertRaises(larder.UnavailableError):
            store.import_arrays({"items": ITEMS})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
