#!/usr/bin/env bash
# Commits the working tree to a new bare repository, and prints the commit.
#
#   snapshot.sh REPOSITORY
set -euo pipefail

larder=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
git=(git "--git-dir=$1" -c user.name=CI -c user.email=ci@example.com)
"${git[@]}" init --quiet --bare
git -C "$larder" ls-files -z --cached --others --exclude-standard |
  "${git[@]}" -C "$larder" --work-tree=. update-index --add --remove -z --stdin
tree=$("${git[@]}" write-tree)
commit=$("${git[@]}" commit-tree -m Snapshot "$tree")
"${git[@]}" update-ref HEAD "$commit"
echo "$commit"
