#!/usr/bin/env bash
# The steps that make what private_copies.bzl describes.
#
#   private_copies.sh STRIP PATCHELF list LIST [--binary PATH | --library NAME]...
#   private_copies.sh STRIP PATCHELF libraries LIST FOLDER SYMBOLS NOTICES
#   private_copies.sh STRIP PATCHELF binary LIST SYMBOLS PATH COPY RELATIVE_FOLDER
#
# `list` writes the paths of the libraries that are needed to LIST. `libraries` copies them to FOLDER,
# and writes the symbols' new names to SYMBOLS. `binary` makes a copy of PATH that uses those copies.
set -euo pipefail
export LC_ALL=C

strip=$1 patchelf=$2 step=$3 list=$4
shift 4
# shellcheck source=tools/dev/bundle/libraries.sh
source "$(dirname "$0")/libraries.sh"

# flow/fallback/library.cc looks for ONNX Runtime under this prefix.
prefix=larder-

# Points the file $1 at the private libraries, and renames its symbols as the file $2 says.
relink() {
  local needed library changes=()
  needed=$("$patchelf" --print-needed "$1")
  for library in $needed; do
    if [[ -n ${is_private[$library]:-} ]]; then changes+=(--replace-needed "$library" "$prefix$library"); fi
  done
  if ((${#changes[@]} > 0)); then "$patchelf" "${changes[@]}" "$1"; fi
  # A process must have one unwinder. The C library ends a thread with the host's, and that aborts
  # if the frames on the stack call into another. So the host's libgcc_s goes first, and the
  # private one supplies only arithmetic, which an old host's lacks.
  if [[ $needed == *libgcc_s.so.1* ]]; then "$patchelf" --add-needed libgcc_s.so.1 "$1"; fi
  "$patchelf" --rename-dynamic-symbols "$2" "$1"
}

write_list() {
  while (($# > 0)); do
    case $1 in
      --binary) linked_libraries "$2" ;;
      --library) opened_library "$2" ;;
    esac
    shift 2
  done | xargs -d '\n' realpath --no-symlinks | sort -u >"$list"
}

copy_libraries() {
  local folder=$1 symbols=$2 notices=$3 path copy
  # Absolute symbols are the names of versions. The unwinder is shared, and dlsym must find ONNX
  # Runtime's entry point.
  "${strip%strip}nm" --dynamic --defined-only --without-symbol-versions "${libraries[@]}" |
    sed -nE '/ (A .*|_Unwind_.*|OrtGetApiBase)$/d; s/^[0-9a-f]+ . (.*)/\1 \1.larder/p' |
    sort -u >"$symbols"
  mkdir -p "$folder"
  for path in "${libraries[@]}"; do
    copy=$folder/$prefix${path##*/}
    copy_library "$path" "$copy"
    "$patchelf" --set-soname "${copy##*/}" "$copy"
    relink "$copy" "$symbols"
  done
  "$(dirname "$0")/notices.sh" "$environment" "${libraries[@]}" >"$notices"
}

if [[ $step == list ]]; then
  write_list "$@"
  exit
fi
mapfile -t libraries <"$list"
declare -A is_private
for path in "${libraries[@]}"; do is_private[${path##*/}]=yes; done
case $step in
  libraries) copy_libraries "$@" ;;
  binary)
    # The names of functions stay, for stack traces and profiles.
    copy_binary "$2" "$3" "$4" --strip-debug
    relink "$3" "$1"
    ;;
esac
