// A list in one cell of a text file.

#ifndef LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_
#define LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace larder {

inline constexpr size_t kMaxNesting = 16;

// The items of a list, or of lists within lists, in order. They point into text that the caller
// owns. Not thread-safe.
class NestedList {
 public:
  void Clear();
  void Open();
  // Both need an open list.
  void Add(std::string_view item);
  void Close();
  // `fault` is a literal, as for fault(). The first one stays.
  void SetFault(std::string_view fault);

  // Empty if the closed list can fill a tensor, and otherwise the rest of a sentence that starts
  // with the list: "holds null".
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

// Takes one pair of [], () or {} from around `text`, if it has one.
bool StripBrackets(std::string_view& text);

// Reads a list as people and programs print one: in [], () or {} or bare, with spaces, commas,
// semicolons or bars between its items. Returns what stood between them, if anything.
ListSeparator ParseList(std::string_view text, ItemKind kind, NestedList& list);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NESTED_LIST_H_
