#!/usr/bin/env bash
# Stands in for a module registry. Adds to FOLDER the modules that Bazel itself depends on, and prints
# the .bazelrc lines that take every module from there.
#
#   modules.sh FOLDER
set -euo pipefail

folder=$1
cd "$(dirname "${BASH_SOURCE[0]}")/../../../.."
prefix=$(third_party/conda/install.sh third_party/environments/bazel.txt)
read -ra bazel <<<"${LARDER_BAZEL:-tools/bazel}"
install_base=$("${bazel[@]}" info install_base)

cp -r "$install_base/platforms" "$folder"
mkdir -p "$folder/rules_cc/cc" "$folder/rules_java/java"
if [[ -d $prefix/rules_cc ]]; then
  cp -r "$prefix/rules_cc" "$folder"
else
  cp -r "$("${bazel[@]}" info output_base)/external/rules_cc/cc" "$folder/rules_cc"
fi
for name in apple_support buildozer platforms rules_cc rules_java rules_license rules_proto rules_python zlib; do
  mkdir -p "$folder/$name"
  printf 'module(name = "%s")\n' "$name" >"$folder/$name/MODULE.bazel"
done
echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' \
  >>"$folder/platforms/MODULE.bazel"

for module in "$folder"/*; do echo "common '--override_module=${module##*/}=$module'"; done
mkdir "$folder/registry"
echo "common '--registry=file://$folder/registry' --lockfile_mode=off"
