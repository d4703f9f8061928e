#!/usr/bin/env bash
# Precompiles the headers that the `workspace` consumer's build would spend most of its time on, once,
# and prints the path to give to GCC's -include. third_party/precompiled/make.sh says why it lies there.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../../.."
prefix=$(third_party/conda/install.sh third_party/environments/cpp.txt)
text=$(cat third_party/precompiled/common.h tools/consumers/offline/precompiled.h)
header=$prefix/x86_64-conda-linux-gnu/larder/consumer-$(sha256sum <<<"$text" | cut -c1-12).h

if [[ ! -e $header.gch ]]; then
  mkdir -p "${header%/*}"
  echo "$text" >"$header"
  "$prefix/bin/x86_64-conda-linux-gnu-gcc" -std=c++20 -fPIC -fstack-protector -DNDEBUG \
    -isystem "$prefix/include" -xc++-header "$header" -o "$header.$$"
  mv "$header.$$" "$header.gch"
fi
echo "$header"
