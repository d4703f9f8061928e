#!/usr/bin/env bash
# Writes FOLDER/abseil-cpp and FOLDER/protobuf: repositories with the upstream labels, over the
# prebuilt releases in own_tools.txt. They stand for the copies that a team builds from source.
#
#   own_libraries.sh FOLDER
set -euo pipefail

folder=$1
cd "$(dirname "${BASH_SOURCE[0]}")/../../../.."
prefix=$(third_party/conda/install.sh tools/dev/consumers/offline/own_tools.txt)

# Declares the library $1, with the headers under include/$2 and the files lib/$3.so, and
# the further attributes $4.
repository() {
  local file linkopts="\"-L$prefix/lib\", \"-Wl,-rpath,$prefix/lib\""
  for file in "$prefix"/lib/$3.so; do
    # Those for Abseil's own tests need libraries that are not there.
    [[ $file == *test* || $file == *mock* || $file == *matchers* ]] || linkopts+=", \"$file\""
  done
  mkdir -p "$folder/$1/include"
  ln -s "$prefix/include/$2" "$folder/$1/include"
  printf 'module(name = "%s")\n' "$1" >"$folder/$1/MODULE.bazel"
  cat >"$folder/$1/BUILD" <<EOF
package(default_visibility = ["//visibility:public"])
cc_library(name = "$1", hdrs = glob(["include/**"]), includes = ["include"], linkopts = [$linkopts], ${4:-})
EOF
}

repository abseil-cpp absl 'libabsl_*'
git grep --untracked -hoE '@abseil-cpp//absl/[a-z_/:]+' -- '*BUILD' | sort -u | while read -r label; do
  label=${label#*//}
  mkdir -p "$folder/abseil-cpp/${label%:*}"
  echo "alias(name = \"${label##*[:/]}\", actual = \"//:abseil-cpp\", visibility = [\"//visibility:public\"])" \
    >>"$folder/abseil-cpp/${label%:*}/BUILD"
done

# GCC built this release. With Clang's builtin, its headers would make messages that it cannot copy.
repository protobuf google libprotobuf 'deps = ["@abseil-cpp"], defines = ["__is_bitwise_cloneable(T)=false"]'
ln -s "$prefix"/include/utf8_{range,validity}.h "$folder/protobuf/include"
ln -s "$prefix/bin/protoc" "$folder/protobuf/protoc"
echo 'exports_files(["protoc"])' >>"$folder/protobuf/BUILD"
echo 'bazel_dep(name = "abseil-cpp")' >>"$folder/protobuf/MODULE.bazel"
