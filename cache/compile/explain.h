// Explains a compile cache miss to the user, by comparing the key with the keys of stored entries.

#ifndef LARDER_CACHE_COMPILE_EXPLAIN_H_
#define LARDER_CACHE_COMPILE_EXPLAIN_H_

#include <string>

#include "cache/compile/folder.h"
#include "cache/compile/key.h"

namespace larder::compile_cache_internal {

// Returns one line on how `key` differs from the most similar of the recently used entries.
std::string ExplainAbsence(const Folder& folder, const CompileKey& key);

}  // namespace larder::compile_cache_internal

#endif  // LARDER_CACHE_COMPILE_EXPLAIN_H_
