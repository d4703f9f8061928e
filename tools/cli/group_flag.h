// A type for flags that may be repeated and whose order matters, such as larder-ctl's --table and
// the --rows that follows each --table.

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

  // Is nullopt if the flag was not given, which differs from a flag with an empty value.
  std::optional<std::string> text;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_GROUP_FLAG_H_
