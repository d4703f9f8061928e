#!/usr/bin/env bash
# Makes the archive that bundle.bzl describes.
#
#   bundle.sh FOLDER.tar.gz STRIP PATCHELF
#       [--binary PATH | --header PATH NAME | --library NAME | --documents "PATH..."]...
#
# STRIP lies in the C++ environment's bin/, which tells that environment's libraries from the host's.
set -euo pipefail

archive=$1 strip=$2 patchelf=$3
shift 3
environment=${strip%/bin/*}
name=$(basename "$archive" .tar.gz)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/$name
mkdir -p "$top/bin" "$top/lib"

# Only GCC's own libraries come with debugging information, which is most of their size.
add_library() {
  local copy=$top/lib/${1##*/}
  [[ -e $copy ]] && return
  cp --dereference "$1" "$copy"
  case ${1##*/} in libstdc++.* | libgcc_s.*) "$strip" --strip-debug "$copy" ;; esac
}

# The environment's libraries find one another through $ORIGIN, so they need no change.
add_libraries_of() {
  local listing library path
  listing=$(ldd "$1")
  while read -r library _ path; do
    if [[ $path == "not found" ]]; then
      echo "$1 needs $library, which is not found" >&2
      return 1
    fi
    if [[ $path == "$environment"/* ]]; then add_library "${path% (0x*}"; fi
  done <<<"$listing"
}

while (($# > 0)); do
  case $1 in
    --binary)
      add_libraries_of "$2"
      "$strip" -o "$top/bin/${2##*/}" "$2"
      chmod u+w "$top/bin/${2##*/}"
      # RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, where vendors put older copies.
      # shellcheck disable=SC2016 # The loader expands it.
      "$patchelf" --force-rpath --set-rpath '$ORIGIN/../lib' "$top/bin/${2##*/}"
      ;;
    --library)
      add_library "$environment/lib/$2"
      add_libraries_of "$environment/lib/$2"
      ;;
    --documents)
      read -ra documents <<<"$2"
      cp --dereference --parents --no-preserve=mode "${documents[@]}" "$top"
      ;;
    --header)
      install -D --mode=644 "$2" "$top/include/$3"
      shift
      ;;
  esac
  shift 2
done

"$(dirname "$0")/notices.sh" "$environment" "$top"/lib/* >"$top/THIRD_PARTY_NOTICES.txt"

tar --create --directory="$work" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner \
  --mode=u=rwX,go=rX "$name" | gzip --fast --no-name >"$archive"
