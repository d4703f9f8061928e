#!/usr/bin/env bash
# Unpacks the release archive and uses it with an empty environment, away from the build's.
#
#   dist_test.sh ARCHIVE MODEL VERSION_HEADER COMPILER
set -euo pipefail

fail() {
  cat out error
  echo "${FUNCNAME[*]:1}: $*" >&2
  exit 1
}

expect() {
  for text in "$@"; do grep -qE -e "$text" out || fail "nothing matches $text"; done
}

# Replaces this shell with a binary, and has the loader log what it loads.
become() { exec env -i LD_DEBUG=libs "LD_DEBUG_OUTPUT=$PWD/loader" "$top/bin/$1" "${@:2}"; }
run() { (become "$@") >out 2>error || fail "$*"; }

check_help() {
  for name in larder-{bench,ctl,run,serve,train}; do
    run "$name" --version
    [[ $(<out) == "$name $version" ]] || fail "$name has another version"
    run "$name" --help
    grep -A3 '^Example' out | grep -q "^ *$name " || fail "$name shows no example"
    if grep -E '^  --(flagfile|helpfull|minloglevel|grpc_verbosity)' out; then fail "a library's flag"; fi
    # Each of these belongs to one binary.
    for pair in serve:http_port train:learning_rate bench:batch_sizes; do
      [[ $name == "larder-${pair%:*}" ]] && expected=1 || expected=0
      [[ $(grep -c "^  --${pair#*:}\b" out) == "$expected" ]] || fail "$name and --${pair#*:}"
    done
  done
}

check_scoring() {
  printf '%s\n' a,b,ids 1,2,2 3,4,0 >rows.csv
  run larder-ctl store import model.onnx --store=rocksdb:rows
  run larder-run model.onnx --store=rocksdb:rows --input=rows.csv --bind=features=a,b --output=- \
    --stats=stats.json
  [[ $(xargs <out) =~ ^score\ 7(\.0)?\ 15(\.0)?$ ]] || fail "wrong scores"
  grep -q '"Det"' stats.json || fail "nothing fell back to ONNX Runtime"
}

check_serving() {
  local server port body='{"inputs": [
    {"name": "features", "datatype": "FP32", "shape": [1, 2], "data": [3, 4]},
    {"name": "ids", "datatype": "INT64", "shape": [1], "data": [1]}]}'
  : >error
  become larder-serve model.onnx --model_name=area --http_port=0 --grpc_port=0 >error 2>&1 &
  server=$!
  until port=$(grep -oP 'listening on http://[^:]*:\K[0-9]+' error); do
    kill -0 "$server" || fail "the server ended"
    sleep 0.05
  done
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf '%s\r\n' 'POST /v2/models/area/infer HTTP/1.1' 'Host: localhost' 'Connection: close' \
    'Content-Type: application/json' "Content-Length: $((${#body} + 2))" '' "$body" >&3
  cat <&3 >out
  kill "$server"
  wait "$server" || fail "the server did not stop cleanly"
  expect '"data": ?\[18(\.0)?\]'
}

check_binaries() {
  check_help
  check_scoring
  check_serving
  run larder-bench function_cache --seconds=0.01
  expect '\|'

  sed -n 's/.*calling init: //p' loader.* | sort -u >out
  expect "^$top/bin/../lib/lib"{'stdc\+\+',onnxruntime,grpc,rocksdb}
  if grep -vE "^($top/|(/usr)?/lib(64)?/([a-z0-9_-]+/)?(ld-|lib(c|m|dl|rt|pthread|resolv|nss_[a-z]+)\.so))" out >error; then
    fail "libraries came from neither the archive nor the host's C library"
  fi
}

compiler=$4
# Bazel's own folders, this test's among them, lie beside the compiler's.
environments=${compiler%/*/bin/*}
work=$(mktemp -d /tmp/dist_test.XXXXXX)
trap 'rm -rf "$work"' EXIT
export top="$work/some place/larder" version
version=$(grep -oE '[0-9]+\.[0-9]+\.[0-9]+' "$3")
mkdir "$work/some place" "$work/elsewhere"
tar -xzf "$1" -C "$work/some place"
cp "$2" "$work/elsewhere/model.onnx"
cd "$work/elsewhere"
touch error

echo '#include "larder/loader_api.h"' |
  "$compiler" -xc -std=c11 -Wall -Werror -fsyntax-only -I "$top/include" - >out || fail "the plug-in header"
for page in README.md CHANGELOG.md docs/guides/score.md docs/reference/serving.md docs/cache_size.svg; do
  [[ -s $top/$page ]] || fail "the manual lacks $page"
done
cp "$top/THIRD_PARTY_NOTICES.txt" out
expect '^======== '{libabseil,onnxruntime,openssl,rocksdb,libstdcxx,libnghttp2} 'GCC RUNTIME LIBRARY EXCEPTION' \
  'GNU GENERAL PUBLIC LICENSE' 'Copyright \(c\) Microsoft Corporation'

if unshare --map-root-user --mount mount -t tmpfs none "$environments"; then
  unshare --map-root-user --mount bash -euo pipefail -c \
    "$(declare -f); mount -t tmpfs none \"\$1\"; [[ ! -e \$2 ]]; check_binaries" - "$environments" "$compiler"
else
  echo "This system cannot hide a folder. The loader's log alone shows that the build's went unused."
  check_binaries
fi
