// Parses a list, or a list of lists, that is written in one cell of a text file, such as "[3, 4]"
// or "1|2|3". A malformed list is reported through NestedList::fault(), not as a status.

#ifndef LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_
#define LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace larder {

inline constexpr size_t kMaxNesting = 16;

// The items of a list, or of nested lists, in row-major order. The items point into text that the
// caller owns. Not thread-safe.
class NestedList {
 public:
  void Clear();
  void Open();
  // Add() and Close() need a list that Open() has started.
  void Add(std::string_view item);
  void Close();
  // Marks the list as malformed, unless it has a fault already. `fault` must be a string literal,
  // worded as fault() describes.
  void SetFault(std::string_view fault);

  // Empty if the finished list can fill a tensor. Otherwise the reason, as the rest of a sentence
  // whose subject is the list: "holds null".
  std::string_view fault() const { return fault_; }
  const std::vector<std::string_view>& items() const { return items_; }
  // The lists' length at each depth, outermost first.
  const std::vector<int64_t>& shape() const { return shape_; }

 private:
  std::vector<std::string_view> items_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> open_lengths_;
  std::string_view fault_;
};

// Strings may stand in quotes. A number may hold a decimal comma.
enum class ItemKind : uint8_t { kInteger, kFloat, kString };

enum class ListSeparator : uint8_t { kNone, kComma, kOther };

// Removes one pair of [], () or {} from around `text`. Returns whether there was such a pair.
bool StripBrackets(std::string_view& text);

// Parses a list as people and programs print it: in [], () or {} or without brackets, and with
// spaces, commas, semicolons or bars between the items. Returns the kind of separator that it
// found.
ListSeparator ParseList(std::string_view text, ItemKind kind, NestedList& list);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_
