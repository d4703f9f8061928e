"""Sessions among Python's threads, signals and forks, and at the interpreter's exit."""

import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from models import LOOKUP, ROWS, make_model, save
from numpy.testing import assert_array_equal

import larder

LOOKUP_PATH = save(make_model(LOOKUP, table=ROWS))
# It does much work for each row, in little memory.
LAYERS = "\n".join(f"m{i} = MatMul(t{i}, w)\nt{i + 1} = Tanh(m{i})" for i in range(200))
SLOW_PATH = save(
    make_model(
        f"""(int64[batch] ids) => (float[batch, 1] y) {{
            rows = Gather(table, ids)
            t0 = MatMul(rows, widen)
            {LAYERS}
            y = ReduceMax(t200, axes)
        }}""",
        table=ROWS,
        widen=np.ones((8, 256), np.float32),
        w=np.eye(256, dtype=np.float32),
        axes=np.array([1]),
    )
)
# This would take longer than the test is given. The ids vary, since equal rows are scored once.
ENDLESS = {"ids": np.arange(10_000_000) % len(ROWS)}


def in_a_child(work):
    """Returns the exception that `work` raises in a forked child, or "ok"."""
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            work()
            os.write(writer, b"ok")
        except Exception as error:
            os.write(writer, repr(error).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as file:
        return file.read()


def wait_until_running(session):
    while session.tables()[0].lookups == 0:
        time.sleep(0.001)


class Process(unittest.TestCase):
    def test_threads_share_a_session(self):
        session = larder.InferenceSession(LOOKUP_PATH, device_cache="10%")
        batches = np.random.default_rng(1).integers(0, len(ROWS), (200, 300))
        with ThreadPoolExecutor(4) as pool:
            rows = list(pool.map(lambda ids: session.run(["rows"], {"ids": ids})[0], batches))
        assert_array_equal(rows, ROWS[batches])

    def test_arrays_are_not_copied_or_kept(self):
        session = larder.InferenceSession(LOOKUP_PATH)
        ids = np.zeros(1 << 20, np.int64)
        references = sys.getrefcount(ids)
        tracemalloc.start()  # It sees NumPy's allocations, and not Larder's.
        session.run(None, {"ids": ids})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self.assertLess(peak, ids.nbytes / 10)
        self.assertEqual(sys.getrefcount(ids), references)

    def test_another_thread_runs_meanwhile_and_can_terminate_a_run(self):
        session = larder.InferenceSession(SLOW_PATH)
        options = larder.RunOptions()
        with ThreadPoolExecutor() as pool:
            run = pool.submit(session.run, None, ENDLESS, options)
            wait_until_running(session)
            options.terminate = True
            with self.assertRaisesRegex(larder.Error, "stopped"):
                run.result()

    def test_ctrl_c_interrupts_a_run_and_leaves_the_session_usable(self):
        session = larder.InferenceSession(SLOW_PATH)

        def interrupt():
            wait_until_running(session)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            session.run(None, ENDLESS)
        self.assertEqual(session.run(None, {"ids": [1, 2]})[0].shape, (2, 1))

    def test_a_forked_child_makes_its_own_session_and_can_drop_its_parents(self):
        sessions = [larder.InferenceSession(LOOKUP_PATH, threads=2, device_cache="10%")]
        feed = {"ids": np.arange(5000)}
        sessions[0].run(None, feed)
        self.assertIn("before the process was forked", in_a_child(lambda: sessions[0].tables()))

        def start_afresh():
            sessions.clear()
            own = larder.InferenceSession(LOOKUP_PATH, threads=2, device_cache="10%")
            assert_array_equal(own.run(["rows"], feed)[0], ROWS)

        self.assertEqual(in_a_child(start_afresh), "ok")
        assert_array_equal(sessions[0].run(["rows"], feed)[0], ROWS)

    def test_a_child_forked_during_a_run_is_refused(self):
        session = larder.InferenceSession(SLOW_PATH)
        options = larder.RunOptions()
        with ThreadPoolExecutor() as pool:
            pool.submit(session.run, None, ENDLESS, options)
            wait_until_running(session)
            outcome = in_a_child(lambda: larder.InferenceSession(LOOKUP_PATH))
            options.terminate = True
        self.assertIn("'spawn'", outcome)

    def test_the_interpreter_exits_while_daemon_threads_are_scoring(self):
        script = f"""if True:
            import sys, threading, time, larder
            session = larder.InferenceSession({str(SLOW_PATH)!r})
            def score(rows):
                while True:
                    session.run(None, {{"ids": [row % 100 for row in range(rows)]}})
            for rows in (1, 100_000):
                threading.Thread(target=score, args=[rows], daemon=True).start()
            while session.tables()[0].lookups < 100_010:
                time.sleep(0.001)
            assert not {{"torch", "pyarrow", "pandas", "pyspark"}} & set(sys.modules)
        """
        result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
