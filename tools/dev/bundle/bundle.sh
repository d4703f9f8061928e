#!/usr/bin/env bash
# Makes the archive that bundle.bzl describes.
#
#   bundle.sh FOLDER.tar.gz STRIP PATCHELF
#       [--binary PATH | --header PATH NAME | --library NAME | --documents "PATH..."]...
set -euo pipefail

archive=$1 strip=$2 patchelf=$3
shift 3
# shellcheck source=tools/dev/bundle/libraries.sh
source "$(dirname "$0")/libraries.sh"
name=$(basename "$archive" .tar.gz)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/$name
mkdir -p "$top/bin" "$top/lib"

# Reads the paths of libraries, one on a line.
add_libraries() {
  local path
  while read -r path; do
    [[ -e $top/lib/${path##*/} ]] || copy_library "$path" "$top/lib/${path##*/}"
  done
}

while (($# > 0)); do
  case $1 in
    --binary)
      linked_libraries "$2" | add_libraries
      copy_binary "$2" "$top/bin/${2##*/}" ../lib
      ;;
    --library) opened_library "$2" | add_libraries ;;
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
