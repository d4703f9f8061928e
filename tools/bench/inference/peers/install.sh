#!/usr/bin/env bash
# Makes a Python environment for larder-bench's --python, and prints the interpreter's path.
#
#   install.sh FOLDER
#
# The environment has the runtimes of requirements.txt from PyPI, over PyTorch, ONNX and NumPy from
# third_party/environments/peers.txt.
set -euo pipefail

folder=$(realpath -m "${1:?usage: install.sh FOLDER}")
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
third_party=$here/../../../../third_party

base=$("$third_party/conda/install.sh" "$third_party/environments/peers.txt")
"$base/bin/python" -m venv --system-site-packages "$folder"
"$folder/bin/pip" install --quiet --disable-pip-version-check --no-deps --ignore-installed \
  --requirement "$here/requirements.txt" >&2
echo "$folder/bin/python"
