#!/usr/bin/env bash
# Prints the licence texts of the packages that some libraries come from, and fails if one has none.
#
#   notices.sh ENVIRONMENT LIBRARY...
set -euo pipefail
export LC_ALL=C

cd "$1"
shift

# Code from these is compiled into binaries.
records=(conda-meta/dlpack-*)
for library in "$@"; do
  holders=$(grep -lF "\"lib/${library##*/}\"" conda-meta/*.json) || {
    echo "No package holds ${library##*/}" >&2
    exit 1
  }
  mapfile -t -O "${#records[@]}" records <<<"$holders"
done

echo "This archive holds code from the conda-forge packages below. Each one's recipe names its source."
printf '%s\n' "${records[@]}" | sort -u | while read -r record; do
  package=$(basename "$record" .json)
  license=$(grep -m1 '"license"' "$record" | cut -d'"' -f4)
  mapfile -t texts < <(
    if [[ -d licenses/$package ]]; then find "licenses/$package" -type f | sort; fi
    # GCC's packages install only their exception to the GPL, whose own text binutils has.
    if [[ $license == GPL-3.0* ]]; then
      grep -o 'share/licenses/[^"]*' "$record" | sort -u
      ls licenses/binutils_impl*/COPYING3
    fi
  )
  if ((${#texts[@]} == 0)); then
    echo "$PWD lacks the licence of $package. Delete that folder to install it anew." >&2
    exit 1
  fi
  printf '\n======== %s: %s\n' "$package" "$license"
  for text in "${texts[@]}"; do
    printf '\n-------- %s\n\n' "${text#*licenses/*/}"
    cat "$text"
  done
done
