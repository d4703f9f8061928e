#!/usr/bin/env bash
# Functions that find and copy the shared libraries of the C++ environment.
#
# The script that reads this file first sets `strip`. That program lies in the C++ environment's
# bin/, which tells that environment's libraries from the host's.
environment=${strip:?}
environment=${environment%/bin/*}

# Prints the paths of the environment's libraries that the file $1 links, directly or not.
linked_libraries() {
  local listing library path
  listing=$(ldd "$1") || return
  while read -r library _ path; do
    if [[ $path == "not found" ]]; then
      echo "$1 needs $library, which is not found" >&2
      return 1
    fi
    if [[ $path == "$environment"/* ]]; then echo "${path% (0x*}"; fi
  done <<<"$listing"
}

# Prints the path of the environment's library named $1, and the paths of those that it links.
opened_library() {
  echo "$environment/lib/$1"
  linked_libraries "$environment/lib/$1"
}

# Copies the library $1 to the file $2. The environment's libraries find one another through
# $ORIGIN, so copies in one folder do too.
copy_library() {
  cp --dereference "$1" "$2"
  # Only GCC's own libraries come with debugging information, which is most of their size.
  case ${1##*/} in libstdc++.* | libgcc_s.*) "$strip" --strip-debug "$2" ;; esac
}

# Copies the program or module $1 to the file $2, which will look for libraries in the folder $3,
# given relative to its own. Further arguments are options for strip. Needs `patchelf` to be set.
copy_binary() {
  "$strip" "${@:4}" -o "$2" "$1"
  chmod u+w "$2"
  # RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, where vendors put older copies.
  "${patchelf:?}" --force-rpath --set-rpath "\$ORIGIN/$3" "$2"
}
