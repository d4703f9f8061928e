#!/usr/bin/env bash
# exports_test.sh PYTHON SCRIPT ARGUMENT...
set -euo pipefail
# PyTorch keeps caches in both.
export HOME=$TEST_TMPDIR TMPDIR=$TEST_TMPDIR
exec "$(realpath "$1")" -B "${@:2}"
