#include "flow/io/tables/files/lines.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace larder {

absl::Status AtLine(int64_t line, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", cause));
}

std::string_view TakeLine(std::string_view& text) {
  // Searching a short stretch at a time keeps the cost linear if a file has only one of the two.
  constexpr size_t kStretch = 1024;
  size_t end = 0;
  for (bool is_found = false; !is_found && end < text.size();) {
    std::string_view stretch = text.substr(end, kStretch);
    const size_t size = stretch.size();
    stretch = stretch.substr(0, stretch.find('\n'));
    stretch = stretch.substr(0, stretch.find('\r'));
    is_found = stretch.size() < size;
    end += stretch.size();
  }
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  // Python's csv module writes CR CR LF on Windows unless it is told otherwise.
  absl::ConsumePrefix(&text, text.starts_with("\r\r\n") ? "\r\r" : "\r");
  absl::ConsumePrefix(&text, "\n");
  return line;
}

int64_t CountLineEndings(std::string_view text) {
  int64_t count = 0;
  for (size_t size = text.size(); TakeLine(text).size() < size; size = text.size()) ++count;
  return count;
}

}  // namespace larder
