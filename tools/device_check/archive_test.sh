#!/usr/bin/env bash
# Unpacks the archive, which is the argument, and uses it with an empty environment.
set -euo pipefail

archive=$(realpath "$1")
cuda=$PWD/device/cuda/testing/lib
ascend=$PWD/device/ascend/testing

fail() {
  cat out error
  echo "line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

mkdir -p "$TEST_TMPDIR/some place" "$TEST_TMPDIR/elsewhere"
tar -xzf "$archive" -C "$TEST_TMPDIR/some place"
top="$TEST_TMPDIR/some place/larder-device-check"
cd "$TEST_TMPDIR/elsewhere"
touch out error

(($(stat -c %s "$archive") < 60000000)) || fail "the archive is 60 MB or more"
[[ -z $(find "$top" -name 'libcu*' -o -name 'libnv*' -o -name '*acl*' -o -name '*.onnx') ]] ||
  fail "the archive holds a vendor's library, a double or a model"
[[ -z $(find "$top" -name 'libarrow*') ]] || fail "the archive holds Arrow"

# Runs a binary with the folder $1 for the vendor's libraries, and has the loader log what it loads.
run() {
  env -i "LD_LIBRARY_PATH=$1" LD_DEBUG=libs "LD_DEBUG_OUTPUT=$PWD/loader" "TMPDIR=$PWD" \
    "$top/bin/$2" "${@:3}" >out 2>error
}

expect() {
  for text in "$@"; do grep -qE "$text" out error || fail "nothing matches $text"; done
}

check() { run "$1" larder-device-check --rows=4000 --seconds=0 "${@:2}"; }

parts=(contract models tables bench)

everything=('PASSED.* [1-9][0-9]* tests' 'generated dlrm +\| passed 3' 'dlrm_bags +\| passed 3'
  'dense, resident +\| passed 6' 'on the host +\| passed 6'
  'Swap in from host +\| +[0-9]' '10% cache .*Copy within device.*% +\| +[1-9][0-9.]*% +\|')

# The whole compute suite runs in each backend's own test.
some='--tests=*Context*:*RowKernels*:*Normalizes*'
check "$cuda" --device=cuda:1 "${parts[@]}" "$some" || fail cuda
expect "${everything[@]}" 'OK.*Normalizes' 'cuda:1 \(Test double 90'
check "$ascend" --device=ascend:0 "${parts[@]}" || fail ascend
expect "${everything[@]}"
for device in sim:0 cpu; do
  check "" --device=$device "${parts[@]}" "$some" || fail $device
  expect "${everything[@]}"
done
check "" --device=sim:0 --tests='*Context*' --batch_sizes=2 || fail "all parts"
expect "${everything[@]}" 'dlrm_bags +\| 2( +\| [0-9.]+){4}'

if check "" inference --batch_sizes=1,x; then fail "a batch size is no number"; fi
expect 'batch_sizes must list numbers'
if check "" contract --tests=Nothing; then fail "no test ran"; fi
expect 'matches no test'
if check "" models --models=.; then fail "no model ran"; fi
expect 'no folder holds model.onnx'
mkdir broken
echo 'Not a model' >broken/model.onnx
if check "" models --models=.; then fail "a model did not load"; fi
expect 'broken +\| FAILED' 'models: 1 of 1 failed'

# Every library came from the archive, from the doubles' folders or from the system's.
sed -n 's/.*calling init: //p' loader.* | sort -u >out
expect "^$top/bin/../lib/libstdc\+\+" "^$cuda/libcuda.so.1"
if grep -vE "^($top/|$cuda/|$ascend/|/proc/self/fd/|(/usr)?/lib(64)?/)" out >error; then
  fail "libraries came from elsewhere"
fi
