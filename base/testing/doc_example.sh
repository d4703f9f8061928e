#!/usr/bin/env bash
# doc_example.sh PAGE SOURCE PROGRAM: checks that the page shows the source, then runs the program.
set -euo pipefail

fence='```'
block=$(printf '%scpp\n%s\n%s' "$fence" "$(<"$2")" "$fence")
if [[ $(<"$1") != *"$block"* ]]; then
  echo "$1 has no cpp block that equals $2" >&2
  exit 1
fi
HOME=$TEST_TMPDIR exec "$3"
