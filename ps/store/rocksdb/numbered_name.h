// Reads the numbers in the names of the store's folders, such as "12" and "checkpoint-3".

#ifndef LARDER_PS_STORE_ROCKSDB_NUMBERED_NAME_H_
#define LARDER_PS_STORE_ROCKSDB_NUMBERED_NAME_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace larder::ps {

// The positive number in a name that is exactly `prefix` followed by that number.
inline std::optional<int64_t> NumberIn(std::string_view name, std::string_view prefix = "") {
  int64_t number = 0;
  if (name.starts_with(prefix) && absl::SimpleAtoi(name.substr(prefix.size()), &number) &&
      number > 0 && absl::StrCat(prefix, number) == name) {
    return number;
  }
  return std::nullopt;
}

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_NUMBERED_NAME_H_
