// A type for a flag that may be repeated, and whose values may contain commas, as paths may.

#ifndef LARDER_TOOLS_CLI_REPEATED_FLAG_H_
#define LARDER_TOOLS_CLI_REPEATED_FLAG_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace larder {

struct RepeatedFlag {
  // No argument can contain this.
  static constexpr std::string_view kSeparator{"\0", 1};

  friend bool AbslParseFlag(std::string_view text, RepeatedFlag* flag, std::string* /*error*/) {
    flag->values = absl::StrSplit(text, kSeparator, absl::SkipEmpty());
    return true;
  }
  friend std::string AbslUnparseFlag(const RepeatedFlag& flag) {
    return absl::StrJoin(flag.values, kSeparator);
  }

  std::vector<std::string> values;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_REPEATED_FLAG_H_
