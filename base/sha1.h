// SHA-1 digests, for formats that prescribe them. Larder's own digests are SHA-256.

#ifndef LARDER_BASE_SHA1_H_
#define LARDER_BASE_SHA1_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// The digest of `size` bytes from `offset`, as 40 lower-case digits. Uses bounded memory, and fails
// as File::ReadAt does. Thread-safe.
absl::StatusOr<std::string> Sha1Hex(const File& file, int64_t offset, int64_t size);

}  // namespace larder

#endif  // LARDER_BASE_SHA1_H_
