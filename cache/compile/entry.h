// Encodes and decodes the file that holds one compile cache entry. docs/reference/compile_cache.md
// gives the format.

#ifndef LARDER_CACHE_COMPILE_ENTRY_H_
#define LARDER_CACHE_COMPILE_ENTRY_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cache/compile/key.h"
#include "cache/compile/sections.h"

namespace larder::compile_cache_internal {

inline constexpr int64_t kMaxEntryBytes = int64_t{1} << 30;

struct Entry {
  std::string label;
  CompileKey key;
  Sections sections;
};

// ResourceExhausted past kMaxEntryBytes, or with more parts or sections than the format allows.
absl::StatusOr<std::string> EncodeEntry(const Entry& entry);

// Accepts exactly what EncodeEntry writes. Unimplemented for another format version, and DataLoss
// for any other bad input.
absl::StatusOr<Entry> DecodeEntry(std::string_view bytes);

}  // namespace larder::compile_cache_internal

#endif  // LARDER_CACHE_COMPILE_ENTRY_H_
