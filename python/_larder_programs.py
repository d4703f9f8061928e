"""Starts the programs that the wheel puts on PATH.

Each program replaces the interpreter, so signals and the exit code need no forwarding. This module
lies outside the package because importing `larder` and NumPy would take longer than starting the
program does.
"""

import os
import sys


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "larder", "_bin", name)
    # The program inherits Python's ignoring of SIGPIPE and SIGXFSZ, and would ignore them anyway.
    os.execv(program, [name, *sys.argv[1:]])


def ctl() -> None:
    _become("larder-ctl")


def run() -> None:
    _become("larder-run")


def serve() -> None:
    _become("larder-serve")


def train() -> None:
    _become("larder-train")
