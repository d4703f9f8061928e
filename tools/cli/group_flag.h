// The type of a flag that may be repeated, where the order among several flags matters.

#ifndef LARDER_TOOLS_CLI_GROUP_FLAG_H_
#define LARDER_TOOLS_CLI_GROUP_FLAG_H_

#include <optional>
#include <string>
#include <string_view>

namespace larder {

// Holds only the latest value, so the flag needs an OnUpdate callback that records each one.
struct GroupFlag {
  friend bool AbslParseFlag(std::string_view text, GroupFlag* flag, std::string* /*error*/) {
    flag->text = text;
    return true;
  }
  friend std::string AbslUnparseFlag(const GroupFlag& flag) { return flag.text.value_or(""); }

  // Tells a flag that is given an empty value from one that is not given.
  std::optional<std::string> text;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_GROUP_FLAG_H_
