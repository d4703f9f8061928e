#include "flow/io/batches/text/cell_feed.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

absl::Status BadValue(std::string_view text, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat(Trimmed(text).empty() ? "the value" : Quoted(text), " ", cause));
}

std::string_view WhyNoValue(CellKind kind) {
  if (kind == CellKind::kNull) return "is null, and Larder fills in no missing value";
  if (kind == CellKind::kAbsent) return "is missing, and Larder fills in no missing value";
  if (kind == CellKind::kList) return "is a list, but the input has several fields for its values";
  return "is an object; write each row as a record of plain values and lists";
}

// Strips the quotes or the type name that Python prints around a number, as in ['7'] and
// [np.int64(7)].
std::string_view Unwrapped(std::string_view text) {
  text = Trimmed(text);
  if (text.size() < 3) return text;
  if ((text.front() == '\'' || text.front() == '"') && text.back() == text.front())
    return text.substr(1, text.size() - 2);
  const size_t open = text.find('(');
  const bool is_numpy =
      text.starts_with("np.int") || text.starts_with("np.uint") || text.starts_with("np.float");
  if (!is_numpy || open == text.npos || !text.ends_with(')')) return text;
  return text.substr(open + 1, text.size() - open - 2);
}

}  // namespace

CellFeed::CellFeed(RowShape shape, std::vector<FeedColumn> columns, UsualMark usual)
    : shape_(std::move(shape)), columns_(std::move(columns)), element_size_(SizeOf(spec().type)) {
  takes_list_ = columns_.size() == 1 && !columns_[0].holds_one_value &&
                (shape_.has_any_length() || shape_.fixed_width() > 1);
  const ItemKind kind = spec().type == DType::kString  ? ItemKind::kString
                        : IsFloatingPoint(spec().type) ? ItemKind::kFloat
                                                       : ItemKind::kInteger;
  lists_ = ListColumn(kind, usual, /*may_be_single=*/shape_.fixed_width() == 1);
  point_may_group_ = kind == ItemKind::kFloat && usual == UsualMark::kEither;
}

absl::Status CellFeed::AddRow(const TextRecord& record, NumberParser& parser) {
  const bool plain_numbers = !takes_list_ && spec().type != DType::kString;
  const bool notes_points = point_may_group_ && !parser.is_settled();
  for (FeedColumn& column : columns_) {
    const std::string_view cell = record.cells[column.position];
    if (notes_points) NotePoint(cell, column);
    if (plain_numbers && parser.ParsePlain(cell, spec().type, NextElement()) &&
        (!spec().HoldsIdAt(count_) || parser.CheckId(cell, spec().type, NextElement()).empty())) {
      ++count_;
      continue;
    }
    const bool was_assuming = parser.is_assuming();
    if (const absl::Status status = AddCell(record, column.position, parser); !status.ok()) {
      return Annotate(status, column.label);
    }
    if ((!was_assuming && parser.is_assuming()) || lists_.is_unsure())
      unsure_column_ = column.label;
  }
  bounds_.push_back(count_);
  return absl::OkStatus();
}

void CellFeed::NotePoint(std::string_view cell, FeedColumn& column) {
  if (std::ranges::none_of(cell, absl::ascii_isdigit)) return;
  (absl::StrContains(cell, '.') ? column.saw_point : column.saw_no_point) = true;
  looks_grouped_ |= column.saw_point && column.saw_no_point;
}

absl::Status CellFeed::AddCell(const TextRecord& record, size_t column, NumberParser& parser) {
  const std::string_view cell = record.cells[column];
  const CellKind kind = record.kind(column);
  const bool alone = columns_.size() == 1;
  if (kind == CellKind::kList && alone) return AddList(record.lists[column], cell, parser);
  const bool blank = Trimmed(cell).empty();
  if (shape_.is_bag() && blank && (kind == CellKind::kText || !alone)) return absl::OkStatus();
  if (kind != CellKind::kText && kind != CellKind::kNumberOrBool) {
    return BadValue(cell,
                    absl::StrCat(WhyNoValue(kind),
                                 shape_.is_bag() && blank ? "; write [] for an empty bag" : ""));
  }
  // A JSON string is one string, whatever it holds.
  const bool strings = spec().type == DType::kString;
  const bool is_one_string = strings && !record.kinds.empty();
  if ((takes_list_ && !is_one_string) || (alone && !strings && cell.starts_with('['))) {
    if (blank) return BadValue(cell, "is empty; write [] for an empty list");
    lists_.Parse(cell, list_);
    return AddList(list_, cell, parser);
  }
  if (const std::string_view cause = AddElement(cell, parser); !cause.empty()) {
    return BadValue(cell, cause);
  }
  return alone ? shape_.CheckLength(1) : absl::OkStatus();
}

absl::Status CellFeed::AddList(const NestedList& list, std::string_view cell,
                               NumberParser& parser) {
  if (!list.fault().empty()) return BadValue(cell, list.fault());
  LARDER_RETURN_IF_ERROR(shape_.CheckNesting(list.shape()));
  for (const std::string_view item : list.items()) {
    const std::string_view cause = AddElement(item, parser);
    if (cause.empty()) continue;
    return Trimmed(item).empty() ? BadValue(cell, "has an empty item") : BadValue(item, cause);
  }
  return shape_.CheckLength(std::ssize(list.items()));
}

std::string_view CellFeed::AddElement(std::string_view text, NumberParser& parser) {
  if (spec().type == DType::kString) {
    // Text in another encoding would silently match none of the model's strings.
    if (!IsUtf8(text)) return "is not UTF-8; save the file as UTF-8";
    strings_.resize(count_++);
    strings_.emplace_back(text);
    return "";
  }
  void* const element = NextElement();
  const bool is_id = spec().HoldsIdAt(count_++);
  if (!parser.ParsePlain(text, spec().type, element)) {
    text = Unwrapped(text);
    if (absl::EqualsIgnoreCase(text, "true")) text = "1";
    if (absl::EqualsIgnoreCase(text, "false")) text = "0";
    const std::string_view cause = spec().holds_keys ? parser.ParseKey(text, element)
                                                     : parser.Parse(text, spec().type, element);
    if (!cause.empty()) return cause;
  }
  return is_id ? parser.CheckId(text, spec().type, element) : "";
}

void* CellFeed::NextElement() {
  const size_t offset = count_ * element_size_;
  if (offset == elements_.size()) [[unlikely]] {
    elements_.resize(2 * offset + element_size_);
  }
  return &elements_[offset];
}

void CellFeed::DropLastRow() {
  bounds_.pop_back();
  count_ = bounds_.back();
}

absl::StatusOr<Tensor> CellFeed::TakeBatch() {
  LARDER_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::Allocate(spec().type, shape_.BatchShape(std::ssize(bounds_) - 1, count_)));
  if (spec().type == DType::kString) {
    std::move(strings_.begin(), strings_.begin() + tensor.element_count(),
              static_cast<std::string*>(tensor.data()));
  } else {
    std::copy_n(elements_.begin(), tensor.byte_size(), static_cast<std::byte*>(tensor.data()));
  }
  count_ = 0;
  bounds_.resize(1);
  return tensor;
}

}  // namespace larder
