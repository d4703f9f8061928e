#include "flow/io/batches/columns/text_cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/batches/columns/text_list.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

using Commas = TextItems::Commas;

// As R, pandas, Excel and the databases write it.
bool SpellsNull(std::string_view text) {
  constexpr std::array<std::string_view, 8> kSpellings = {"NA",   "<NA>", "N/A",  "#N/A",
                                                          "None", "null", "NULL", "\\N"};
  return std::ranges::count(kSpellings, text) > 0;
}

absl::Status Refuse(std::string_view text, std::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " ", fault));
}

class CellParser {
 public:
  explicit CellParser(const TextSyntax& syntax) : syntax_(syntax), type_(syntax.input.type) {}

  // Adds the cell's items, and returns false if it is null.
  absl::StatusOr<bool> Split(std::string_view cell) {
    if (syntax_.has_one_value && !cell.empty() && absl::ascii_isxdigit(cell[0]) &&
        absl::ascii_isxdigit(cell.back())) {
      list_.items.push_back(cell);
      return true;
    }
    const bool is_json_list = syntax_.is_json && cell.starts_with('[');
    if (syntax_.is_json && cell.empty()) return false;
    if (syntax_.is_json && cell[0] == '{') return Refuse(cell, "is an object");
    if (syntax_.is_json && cell[0] == '"') {
      list_.AddQuoted(cell);
      cell = list_.items.back();
      list_.items.pop_back();
    }
    const bool is_string = type_ == DType::kString;
    if (!is_string || !syntax_.has_one_value) cell = Trimmed(cell);
    if (cell.empty() ? !syntax_.takes_empty : !is_string && SpellsNull(cell)) return false;
    if (syntax_.has_one_value && !is_json_list && (is_string || !IsBracketed(cell))) {
      list_.items.push_back(cell);
      return true;
    }
    if (!is_string && !IsBracketed(cell) && CouldBeOneNumber(cell)) {
      return Refuse(cell,
                    "may be a list or one number; give --decimal=. if its commas separate items, "
                    "or else --decimal=,");
    }
    const char decimal = syntax_.numbers.decimal;
    const size_t first = list_.items.size();
    const std::string_view fault = list_.AddList(cell, is_string,
                                                 is_json_list || decimal == '.' ? Commas::kSeparate
                                                 : decimal == ',' ? Commas::kAreDecimal
                                                                  : Commas::kUnknown);
    if (!fault.empty()) return Refuse(cell, fault);
    for (size_t i = first; is_json_list && i < list_.items.size(); ++i) {
      const std::string_view item = list_.items[i];
      const bool is_bare = (item == "null" || item.starts_with('{')) && item.data() > cell.data() &&
                           item.data() < cell.data() + cell.size() && item.data()[-1] != '"';
      if (is_bare) return Refuse(cell, item == "null" ? "holds null" : "holds an object");
    }
    if (syntax_.has_one_value && list_.items.size() != first + 1)
      return Refuse(cell, "is a list, where one value is needed");
    LARDER_RETURN_IF_ERROR(syntax_.shape.CheckNesting(list_.shape()));
    return true;
  }

  // `is_generated` says that only a program would write the item: it is in a list, or is bare JSON.
  std::string_view Store(std::string_view text, int64_t position, bool is_generated,
                         void* element) const {
    if (type_ == DType::kString) {
      *static_cast<std::string*>(element) = text;
      return IsUtf8(text) ? "" : "is not UTF-8; save the file as UTF-8";
    }
    std::array<char, 24> digits;
    if (syntax_.is_hex) {
      uint64_t id = 0;
      const bool is_negative = absl::ConsumePrefix(&text, "-");
      if (absl::StartsWithIgnoreCase(text, "0x")) text.remove_prefix(2);
      const auto [end, error] = std::from_chars(text.begin(), text.end(), id, 16);
      if (error != std::errc() || end != text.end())
        return "is not a hexadecimal id of up to 16 digits";
      if (type_ == DType::kInt64 && !is_negative && std::in_range<int64_t>(id)) {
        std::memcpy(element, &id, sizeof(id));
        return "";
      }
      digits[0] = '-';
      text = {digits.begin() + (is_negative ? 0 : 1),
              std::to_chars(digits.begin() + 1, digits.end(), id).ptr};
    }
    const NumberParser parser =
        is_generated && (syntax_.numbers.decimal != ',' || !absl::StrContains(text, ','))
            ? NumberParser()
            : syntax_.numbers;
    const std::string_view fault = syntax_.input.holds_keys && type_ == DType::kInt64
                                       ? parser.ParseKey(text, element)
                                       : parser.Parse(text, type_, element);
    if (fault.empty())
      return syntax_.is_hex || syntax_.input.HoldsIdAt(position)
                 ? parser.CheckId(text, type_, element)
                 : "";
    const bool is_true = absl::EqualsIgnoreCase(text, "true");
    if (is_true || absl::EqualsIgnoreCase(text, "false"))
      return parser.Parse(is_true ? "1" : "0", type_, element);
    return fault;
  }

  const std::vector<std::string_view>& items() const { return list_.items; }

 private:
  // A fixed number of values settles the question by itself.
  bool CouldBeOneNumber(std::string_view cell) const {
    if (!syntax_.shape.has_any_length() || syntax_.numbers.decimal != '\0' || syntax_.is_hex ||
        !absl::StrContains(cell, ','))
      return false;
    uint64_t element = 0;
    const std::string_view fault = syntax_.numbers.Parse(cell, type_, &element);
    return fault.empty() || fault == NumberParser::kTwoReadings;
  }

  const TextSyntax& syntax_;
  const DType type_;
  TextItems list_;
};

}  // namespace

absl::StatusOr<Cells> TextSyntax::Parse(absl::Span<const std::string_view> cells,
                                        std::vector<int64_t>& nulls) const {
  const bool may_be_plain = !is_hex && input.holds_ids.empty();
  Cells parsed;
  parsed.starts.resize(cells.size() + 1);
  if (has_one_value && may_be_plain) {
    LARDER_ASSIGN_OR_RETURN(parsed.values, Tensor::Allocate(input.type, {std::ssize(cells)}));
    std::iota(parsed.starts.begin(), parsed.starts.end(), 0);
    if (numbers.ParsePlain(cells, input.type, parsed.values.data()) == cells.size()) return parsed;
  }
  CellParser parser(*this);
  const std::vector<std::string_view>& items = parser.items();
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    const absl::StatusOr<bool> has_value = parser.Split(cells[row]);
    if (!has_value.ok()) return BlameRow(has_value.status(), row);
    if (!*has_value) nulls.push_back(row);
    parsed.starts[row + 1] = std::ssize(items);
  }
  LARDER_ASSIGN_OR_RETURN(parsed.values, Tensor::Allocate(input.type, {std::ssize(items)}));
  char* const elements = static_cast<char*>(parsed.values.data());
  const size_t size = SizeOf(input.type);
  for (int64_t at = 0, row = 0; at < std::ssize(items); ++at) {
    if (may_be_plain) {
      at += static_cast<int64_t>(
          numbers.ParsePlain(absl::MakeSpan(items).subspan(at), input.type, elements + at * size));
      if (at == std::ssize(items)) break;
    }
    while (parsed.starts[row + 1] <= at) ++row;
    const bool is_generated =
        (is_json && !cells[row].starts_with('"')) ||
        (!has_one_value && (parsed.LengthOf(row) > 1 || IsBracketed(cells[row])));
    const std::string_view fault =
        parser.Store(items[at], at - parsed.starts[row], is_generated, elements + at * size);
    if (fault.empty()) continue;
    const bool may_be_hex = !is_hex && std::ranges::all_of(items[at], absl::ascii_isxdigit) &&
                            std::ranges::any_of(items[at], absl::ascii_isalpha);
    const std::string advice =
        may_be_hex ? "; for hexadecimal ids give --hex=" + Printable(column) : "";
    return BlameRow(Refuse(items[at], absl::StrCat(fault, advice)), row);
  }
  return parsed;
}

}  // namespace larder
