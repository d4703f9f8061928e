#!/usr/bin/env bash
# What runs before a page's commands.
set -eEo pipefail

block=setup
server=
trap 'echo "$block: failed: $BASH_COMMAND" >&2' ERR

stop_server() {
  if [[ -n $server ]]; then kill "$server" && wait "$server"; fi
  server=
}

# Runs a server that a reader would leave running in a terminal, until the next or the page's end.
serve() {
  stop_server
  : >server.log
  # The signal that stops it must reach the binary itself.
  if [[ $1 == tools/bazel ]]; then set -- bazel-bin/tools/larder-serve "${@:5}"; fi
  "$@" >server.log 2>&1 &
  server=$!
  until grep -q 'listening on' server.log; do
    kill -0 "$server" || { cat server.log && return 1; }
    sleep 0.05
  done
}

# The test's own dependencies are already built, and CI runs every test.
.ci/run() { :; }
tools/bazel() {
  if [[ $1 != run ]]; then return; fi
  local label=${2#//}
  [[ $label == *:* ]] || label+=:${label##*/}
  shift 2
  if [[ $1 == -- ]]; then shift; fi
  "bazel-bin/${label/://}" "$@"
}
