#include "flow/io/formats/nested_list.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr int64_t kUnknownLength = -1;
constexpr std::string_view kUneven = "holds lists of unequal length or depth";

// True for "1,5 2,5", and false for "1, 5".
bool HasSpaceWithoutComma(std::string_view items) {
  for (const std::string_view part : absl::StrSplit(items, ',')) {
    if (std::ranges::any_of(Trimmed(part), absl::ascii_isspace)) return true;
  }
  return false;
}

// Whether the commas without a space after them lie within numbers, as in "1,5, 2,5" or "1,234.5,
// 2.5". Such commas separate items when NumPy pads numbers to one width, as in "1,20, 3". Returns
// nullopt if both readings are possible.
std::optional<bool> BareCommasLieInNumbers(std::string_view items, ItemKind kind) {
  if (!absl::StrContains(items, ", ")) return false;
  bool all = true;
  bool any = false;
  for (const std::string_view item : absl::StrSplit(items, ", ")) {
    const size_t comma = item.find(',');
    if (comma == item.npos) {
      all = false;
      continue;
    }
    const char* const digits = kind == ItemKind::kFloat ? "0123456789.,eE+-" : "0";
    const bool fits = comma + 1 < item.size() && absl::ascii_isdigit(item[comma + 1]) &&
                      item.find_first_not_of(digits, comma + 1) == item.npos;
    if (!fits || std::ranges::count(item, '.') > 1) return false;
    any = true;
  }
  if (!any || all || absl::StrContains(items, '.')) return any;
  return std::nullopt;
}

// Returns the separator between the items, where a space stands for any run of white space. Returns
// an empty string if the separator is ambiguous.
std::string_view ItemSeparator(std::string_view items, ItemKind kind) {
  for (const std::string_view separator : {";", "|"}) {
    if (absl::StrContains(items, separator[0])) return separator;
  }
  if (!absl::StrContains(items, ',')) return " ";
  if (kind == ItemKind::kString) return ",";
  if (HasSpaceWithoutComma(items)) return " ";
  const std::optional<bool> in_numbers = BareCommasLieInNumbers(items, kind);
  return !in_numbers.has_value() ? "" : *in_numbers ? ", " : ",";
}

// Drops the quotes that Python and JSON put around a string.
void AddString(std::string_view item, NestedList& list) {
  item = Trimmed(item);
  if (item.starts_with('\'') || item.starts_with('"')) {
    if (item.size() < 2 || item.front() != item.back()) {
      list.SetFault("has a separator within quotes; give each string a column, or use JSON Lines");
      return;
    }
    item = item.substr(1, item.size() - 2);
  }
  list.Add(item);
}

ListSeparator AddItems(std::string_view items, ItemKind kind, NestedList& list) {
  const size_t count_before = list.items().size();
  const auto add_each = [&](const auto& parts) {
    for (const std::string_view item : parts)
      kind == ItemKind::kString ? AddString(item, list) : list.Add(item);
  };
  const std::string_view separator = ItemSeparator(items, kind);
  if (separator.empty()) {
    list.SetFault(
        "has commas with and without a space after them; write decimal points, and a space after "
        "each comma");
  } else if (separator == " ") {
    add_each(absl::StrSplit(items, absl::ByAsciiWhitespace(), absl::SkipEmpty()));
  } else {
    add_each(absl::StrSplit(items, separator));
  }
  if (list.items().size() < count_before + 2) return ListSeparator::kNone;
  return separator == "," ? ListSeparator::kComma : ListSeparator::kOther;
}

// The size in bytes of the bracketed list that `text` starts with, or 0 if there is none.
size_t InnerListSize(std::string_view text) {
  if (!text.starts_with('[')) return 0;
  int64_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[') ++depth;
    if (text[at] == ']' && --depth == 0) return at + 1;
  }
  return 0;
}

ListSeparator AddList(std::string_view text, ItemKind kind, size_t depth, NestedList& list) {
  const bool bracketed = StripBrackets(text);
  ListSeparator separator = ListSeparator::kNone;
  list.Open();
  if (depth > kMaxNesting) {
    list.SetFault("nests lists deeper than the limit of 16");
  } else if (bracketed && text.starts_with('[')) {
    while (const size_t size = InnerListSize(text)) {
      separator = AddList(text.substr(0, size), kind, depth + 1, list);
      text.remove_prefix(std::min(text.find_first_not_of(",;| \t\r\n", size), text.size()));
    }
    if (!text.empty()) list.SetFault("has unpaired brackets, or both lists and single values");
  } else {
    separator = AddItems(text, kind, list);
  }
  list.Close();
  return separator;
}

}  // namespace

void NestedList::Clear() {
  items_.clear();
  shape_.clear();
  open_lengths_.clear();
  fault_ = "";
}

void NestedList::Open() {
  if (!open_lengths_.empty()) ++open_lengths_.back();
  open_lengths_.push_back(0);
  if (open_lengths_.size() <= shape_.size()) return;
  if (!items_.empty()) SetFault(kUneven);
  shape_.push_back(kUnknownLength);
}

void NestedList::Add(std::string_view item) {
  if (open_lengths_.size() != shape_.size()) SetFault(kUneven);
  ++open_lengths_.back();
  items_.push_back(item);
}

void NestedList::Close() {
  int64_t& length = shape_[open_lengths_.size() - 1];
  if (length != kUnknownLength && length != open_lengths_.back()) SetFault(kUneven);
  length = open_lengths_.back();
  open_lengths_.pop_back();
}

void NestedList::SetFault(std::string_view fault) {
  if (fault_.empty()) fault_ = fault;
}

bool StripBrackets(std::string_view& text) {
  for (const std::string_view pair : {"[]", "()", "{}"}) {
    if (text.size() < 2 || text.front() != pair[0] || text.back() != pair[1]) continue;
    text = Trimmed(text.substr(1, text.size() - 2));
    // Python writes a tuple of one as (7,).
    if (pair == "()" && text.size() > 1) absl::ConsumeSuffix(&text, ",");
    return true;
  }
  return false;
}

ListSeparator ParseList(std::string_view text, ItemKind kind, NestedList& list) {
  list.Clear();
  return AddList(Trimmed(text), kind, 1, list);
}

}  // namespace larder
