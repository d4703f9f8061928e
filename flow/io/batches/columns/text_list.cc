#include "flow/io/batches/columns/text_list.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/table.h"

namespace larder {
namespace {

constexpr std::string_view kUneven = "holds lists of unequal length or depth";
constexpr std::string_view kEmptyItem = "has an empty item";

bool IsMark(char c) { return c == ',' || c == ';' || c == '|'; }
bool IsCommaBeforeDigit(std::string_view text, size_t at) {
  return text[at] == ',' && at + 1 < text.size() && absl::ascii_isdigit(text[at + 1]);
}

// Whether commas are part of the numbers, as they are in "1,5 2,5" and "1,5;2,5". Empty for
// "1,5, 2,5", which NumPy also writes for the padded integers 1, 5, 2 and 5.
std::optional<bool> CommasLieInNumbers(std::string_view text) {
  bool has_bare = false;
  bool has_spaced = false;
  bool has_other = false;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    has_bare |= IsCommaBeforeDigit(text, at);
    has_spaced |= text[at] == ',' && text[at + 1] == ' ';
    has_other |= text[at] == ';' || text[at] == '|' ||
                 (text[at] == ' ' && absl::ascii_isdigit(text[at - 1]) && text[at + 1] != ',' &&
                  text[at + 1] != ']');
  }
  if (has_bare && has_spaced && !has_other) return std::nullopt;
  return has_other;
}

// The size of the quoted string that `text` starts with, or 0 if its first quote is only text.
size_t QuotedSize(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return 0;
  size_t end = 1;
  while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
  if (end++ >= text.size()) return 0;
  const bool is_whole =
      end == text.size() || IsMark(text[end]) || absl::StrContains("] \t\r\n)", text[end]);
  return is_whole ? end : 0;
}

}  // namespace

bool IsBracketed(std::string_view text) {
  const size_t kind = text.size() < 2 ? text.npos : std::string_view("[({").find(text.front());
  return kind != text.npos && text.back() == "])}"[kind];
}

std::string_view TextItems::AddList(std::string_view cell, bool of_strings, Commas commas) {
  rest_ = Trimmed(cell);
  is_nested_ = IsBracketed(rest_);
  if (is_nested_) {
    // Python writes a tuple of one as (7,).
    rest_ = rest_.substr(1, rest_.size() - (rest_.ends_with(",)") ? 3 : 2));
    is_nested_ = Trimmed(rest_).starts_with('[');
  }
  of_strings_ = of_strings;
  if (of_strings) {
    const auto has = [&](char c) { return absl::StrContains(rest_, c); };
    string_ends_ = has(';') ? ";" : has('|') ? "|" : has(',') ? "," : " \t\r\n";
  } else if (commas == Commas::kUnknown && absl::StrContains(rest_, ',')) {
    const std::optional<bool> in_numbers = CommasLieInNumbers(rest_);
    if (!in_numbers.has_value())
      return "has commas with and without a space after them; give --decimal=. or --decimal=,";
    keeps_commas_ = *in_numbers;
  } else {
    keeps_commas_ = commas == Commas::kAreDecimal;
  }
  shape_.clear();
  has_items_ = false;
  const std::string_view fault = AddLevel(0);
  return fault.empty() && !rest_.empty() ? "has unpaired brackets" : fault;
}

std::string_view TextItems::AddLevel(size_t depth) {
  constexpr int64_t kUnknownLength = -1;
  if (depth >= kMaxNesting) return "nests lists deeper than the limit of 16";
  if (depth == shape_.size()) {
    if (has_items_) return kUneven;
    shape_.push_back(kUnknownLength);
  }
  const auto at_end = [&] {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.empty() || (is_nested_ && rest_[0] == ']');
  };
  int64_t length = 0;
  for (; !at_end(); ++length) {
    const bool is_list = (is_nested_ || !of_strings_) && absl::ConsumePrefix(&rest_, "[");
    if (!is_list && depth + 1 != shape_.size()) return kUneven;
    if (const std::string_view fault = is_list ? AddLevel(depth + 1) : AddItem(); !fault.empty())
      return fault;
    if (is_list && !absl::ConsumePrefix(&rest_, "]")) return "has unpaired brackets";
    if (at_end() || !IsMark(rest_[0])) continue;
    rest_.remove_prefix(1);
    if (at_end()) return kEmptyItem;
  }
  const int64_t before = std::exchange(shape_[depth], length);
  return before == kUnknownLength || before == length ? "" : kUneven;
}

std::string_view TextItems::AddItem() {
  has_items_ = true;
  // NumPy 2 prints an element of a list as np.int64(7).
  const auto starts_with = [&](std::string_view type) { return rest_.starts_with(type); };
  const bool is_wrapped =
      rest_.starts_with("np.") && absl::StrContains(rest_.substr(0, 12), '(') &&
      std::ranges::any_of(std::array{"np.int", "np.uint", "np.float", "np.str_"}, starts_with);
  if (is_wrapped) rest_.remove_prefix(rest_.find('(') + 1);
  size_t size = QuotedSize(rest_);
  std::string_view fault;
  if (size > 0) {
    fault = AddQuoted(rest_.substr(0, size));
  } else {
    for (; size < rest_.size(); ++size) {
      const char c = rest_[size];
      if (absl::ascii_isdigit(c)) continue;
      if ((is_nested_ && c == ']') || (is_wrapped && c == ')')) break;
      if (of_strings_ ? absl::StrContains(string_ends_, c)
                      : absl::ascii_isspace(c) ||
                            (IsMark(c) && !(keeps_commas_ && IsCommaBeforeDigit(rest_, size))))
        break;
    }
    if (size == 0) return kEmptyItem;
    items.push_back(absl::StripTrailingAsciiWhitespace(rest_.substr(0, size)));
  }
  rest_.remove_prefix(size);
  return is_wrapped && !absl::ConsumePrefix(&rest_, ")") ? "has unpaired brackets" : fault;
}

std::string_view TextItems::AddQuoted(std::string_view quoted) {
  const std::string_view inner = quoted.substr(1, quoted.size() - 2);
  if (!absl::StrContains(inner, '\\')) {
    items.push_back(inner);
    return "";
  }
  std::optional<std::string> text = quoted[0] == '"' ? UnquoteJson(quoted) : std::nullopt;
  if (!text.has_value() && !absl::CUnescape(inner, &text.emplace())) return "has a bad escape";
  items.push_back(unescaped_.emplace_back(*std::move(text)));
  return "";
}

}  // namespace larder
