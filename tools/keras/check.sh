#!/usr/bin/env bash
# check.sh REQUIREMENTS SCRIPT LARDER_RUN: installs TensorFlow from PyPI, once, and runs the script.
set -euo pipefail

environment=${XDG_CACHE_HOME:-$HOME/.cache}/larder-build/envs/keras-$(sha256sum <"$1" | cut -c1-12)
if [[ ! -e $environment/.installed ]]; then
  python3 -m venv --clear "$environment"
  "$environment/bin/pip" install --quiet --no-compile --requirement "$1"
  touch "$environment/.installed"
fi
TF_CPP_MIN_LOG_LEVEL=3 exec "$environment/bin/python" "${@:2}"
