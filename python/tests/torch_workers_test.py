"""Tables that are sharded over real processes, which talk through gloo on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
import uuid
from pathlib import Path

import torch
import torch_worker_jobs as jobs
from torch.testing import assert_close

import larder
import larder.torch as lt

SECONDS_UNTIL_HUNG = 120
ENVIRONMENT = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def close(found, wanted):
    assert_close(found, wanted, atol=1e-5, rtol=0)


def same(found, wanted):
    assert_close(found, wanted, atol=0, rtol=0)


def start(stack, arguments, **environment):
    process = subprocess.Popen(
        [sys.executable, "-B", *map(str, arguments)],
        env={**ENVIRONMENT, **environment},
        stderr=subprocess.PIPE,
        text=True,
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process


def outcome_of(process):
    errors = process.communicate(timeout=SECONDS_UNTIL_HUNG)[1]
    return process.returncode, errors


def run(job, folder, size):
    """Returns each worker's exit status and error output. No launcher ends a worker that hangs."""
    shared = {"WORLD_SIZE": str(size), "STORE_FILE": str(folder / f"store-{uuid.uuid4()}")}
    with contextlib.ExitStack() as stack:
        command = [jobs.__file__, job, folder]
        workers = [start(stack, command, RANK=str(rank), **shared) for rank in range(size)]
        return [outcome_of(each) for each in workers]


def torchrun(job, folder, size):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={size}"]
    address = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    with contextlib.ExitStack() as stack:
        return [outcome_of(start(stack, [*launcher, *address, jobs.__file__, job, folder]))]


def results_of(job, folder, size, launch=run):
    outcomes = launch(job, folder, size)
    if any(status != 0 for status, _ in outcomes):
        raise AssertionError("\n".join(f"status {status}: {text}" for status, text in outcomes))
    return [torch.load(folder / f"{job}-{size}-{rank}.pt") for rank in range(size)]


def trained_alone(optimizer, steps, folder=None):
    model = jobs.Model(folder=folder)
    jobs.train(model, optimizer, range(steps))
    return model


class TrainingTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.results = {size: results_of("checks", cls.folder, size) for size in (2, 3)}

    def each_rank(self, job):
        return [
            (size, rank, result[job])
            for size, results in self.results.items()
            for rank, result in enumerate(results)
        ]

    def test_workers_match_one_process_on_the_joined_batch(self):
        wanted = jobs.parity(self.folder, None)
        self.assertTrue(all(max(each[0]) > 0.5 for each in wanted.values()), "nothing is clipped")
        for size, rank, found in self.each_rank("parity"):
            with self.subTest(size=size, rank=rank):
                close(found, wanted)

    def test_runs_repeat_bit_for_bit_at_any_cache_size_and_on_every_rank(self):
        for size, _, found in self.each_rank("parity"):
            same(found["adam", 0], found["adam", None])
            same(found, self.results[size][0]["parity"])

    def test_a_worker_holds_only_its_share(self):
        memory, disk = jobs.shares(self.folder, None)
        self.assertGreaterEqual(min(memory, *disk), 60_000 * 64 * 4)
        for size, _, (own_memory, runs) in self.each_rank("shares"):
            self.assertLess(own_memory, 1.05 * memory / size)
            self.assertEqual(len(runs), 2 * size)
            self.assertLess(max(runs), 1.05 * max(disk) / size)

    def test_a_mistake_on_one_rank_fails_the_call_on_all_and_changes_nothing(self):
        wanted = jobs.contents(trained_alone("sgd", 2))
        causes = {
            "id": "OutOfRangeError: .*'user': id 102 at position 0",
            "type": "int64",
            "name": "nobody",
            "infinite": "InvalidArgumentError: .*not finite",
            "rate": "rank 0 is in a step.*rate 1,.*rank 1 is in a step.*rate 2,",
            "cleared": "clear and scale its gradient alike",
            "accumulated": "clear and scale its gradient alike",
            "matrix": "rank 0 is in loading.*rank 1 is in loading",
            "joined": "rank 0 is in loading.*rank 1 is in loading",
            "save": "rank 0 is in a lookup.*rank 1 is in saving",
            "write": "need rows of shape",
            "shape": "5 x 2.*6 x 2",
            "pickle": "state_dict",
            "raise": "id 102",
            "train": "works alone",
        }
        for size, rank, (errors, contents) in self.each_rank("mistakes"):
            for name, cause in causes.items():
                with self.subTest(size=size, rank=rank, mistake=name):
                    self.assertRegex(errors.get(name, ""), cause)
            close(contents, wanted)


class FailureTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_job_goes_from_one_process_to_three_and_after_a_kill_to_two_and_is_served(self):
        rows, last = self.folder / "rows", self.folder / "last.pt"
        torch.save((2, trained_alone("row_wise", 2, rows).state_dict()), last)
        first, second, third = run("killed", self.folder, 3)
        self.assertEqual(second[0], -signal.SIGKILL, second[1])
        for status, errors in (first, third):
            self.assertEqual(status, 1, errors)
            self.assertIn("lost another worker", errors)

        results = results_of("finish", self.folder, 2, torchrun)
        same(*results)
        wanted = jobs.contents(trained_alone("row_wise", 6))
        close(results[0][0], wanted[0])
        model = jobs.Model(folder=rows)
        model.load_state_dict(torch.load(last)[1])
        close(jobs.contents(model), wanted)

        store = larder.Store(f"rocksdb:{self.folder}/served/rows")
        self.assertEqual([each.number for each in store.generations()], [results[0][1]])
        feed = dict(zip(["user", "items", "keys"], jobs.batch(999), strict=False))
        session = larder.InferenceSession(self.folder / "served" / "model.onnx")
        served = session.run(None, {name: each.numpy() for name, each in feed.items()})
        close(torch.from_numpy(served[0]), wanted[0])

        del model
        lt.remove_checkpoints(rows, keep=[])
        self.assertEqual(list(rows.glob("*/checkpoint-*")), [])

    def test_saving_on_rank_zero_while_the_others_wait_in_a_barrier_is_an_error(self):
        first, second = run("save_alone", self.folder, 2)
        self.assertEqual((first[0], second[0]), (1, 1), first[1] + second[1])
        self.assertRegex(first[1], "rank 0 is in saving.*rank 1 waits in another collective")


if __name__ == "__main__":
    unittest.main()
