// Parses and formats byte counts as people write them, such as "512MiB".

#ifndef LARDER_BASE_NUMBERS_SIZES_H_
#define LARDER_BASE_NUMBERS_SIZES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace larder {

// Reads "4096", "512MiB" or "1.5G", in either case. K, M, G and T, alone or before "iB", are powers
// of 1024; before "B" they are powers of 1000. InvalidArgument for anything else, or past 2^62.
absl::StatusOr<int64_t> ParseByteSize(std::string_view text);

// Rounded for people to read: "512 B", "1.5 GiB".
std::string FormatByteSize(int64_t bytes);

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_SIZES_H_
