#include "tools/batches/cell_feed.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "tools/formats/text.h"

namespace larder {
namespace {

absl::Status BadValue(std::string_view text, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat(Trimmed(text).empty() ? "the value" : Quoted(text), " ", cause));
}

bool StripBrackets(std::string_view& list) {
  for (const std::string_view pair : {"[]", "()", "{}"}) {
    if (list.size() >= 2 && list.front() == pair[0] && list.back() == pair[1]) {
      list = Trimmed(list.substr(1, list.size() - 2));
      return true;
    }
  }
  return false;
}

// An item of a list of strings, without the quotes that Python and JSON put around it.
std::string_view Unquoted(std::string_view item) {
  item = Trimmed(item);
  const bool quoted =
      item.size() >= 2 && item.front() == item.back() && (item[0] == '\'' || item[0] == '"');
  return quoted ? item.substr(1, item.size() - 2) : item;
}

// The character between the items of `list`; a space stands for any run of white space.
char ItemSeparator(std::string_view list, bool commas_may_be_decimal) {
  for (const char separator : {';', '|'}) {
    if (absl::StrContains(list, separator)) return separator;
  }
  if (!absl::StrContains(list, ',')) return ' ';
  return commas_may_be_decimal && !absl::StrContains(list, '.') && !absl::StrContains(list, ", ")
             ? ' '
             : ',';
}

}  // namespace

absl::StatusOr<CellFeed> CellFeed::Create(TensorSpec spec, bool is_bag,
                                          std::vector<size_t> columns) {
  const auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("input ", Quoted(spec.name), ", ", spec.TypeString(), ", ", cause));
  };
  if (is_bag && spec.axes.size() != 1) {
    return refuse("cannot be read from CSV");
  }
  CellFeed feed;
  for (size_t axis = 1; axis < spec.axes.size(); ++axis) {
    if (const std::optional<int64_t> size = spec.axes[axis].size; size.has_value()) {
      if (*size <= 0 || __builtin_mul_overflow(feed.fixed_width_, *size, &feed.fixed_width_)) {
        return refuse("cannot be read from CSV");
      }
    } else if (std::exchange(feed.sequence_axis_, axis).has_value()) {
      return refuse("has several axes that vary within a row; give it as a .npy file");
    }
  }
  feed.spec_ = spec;
  feed.is_bag_ = is_bag;
  feed.element_size_ = SizeOf(spec.type);
  if (columns.size() > 1 && !feed.CheckRowLength(std::ssize(columns)).ok()) {
    return refuse(absl::StrCat("cannot be fed by ", columns.size(), " columns"));
  }
  feed.columns_ = std::move(columns);
  return feed;
}

absl::Status CellFeed::AddRow(const CsvReader& reader, NumberParser& parser) {
  const absl::Span<const std::string_view> cells = reader.cells();
  const bool takes_list =
      columns_.size() == 1 && (is_bag_ || sequence_axis_.has_value() || fixed_width_ > 1);
  for (const size_t column : columns_) {
    const std::string_view cell = cells[column];
    if (is_bag_ && Trimmed(cell).empty()) continue;
    absl::Status status;
    if (takes_list ||
        (cell.starts_with('[') && columns_.size() == 1 && spec_.type != DType::kString)) {
      status = AddList(cell, reader.separator(), parser);
    } else if (const std::string_view cause = AddElement(cell, parser); !cause.empty()) {
      status = BadValue(cell, cause);
    }
    if (!status.ok()) [[unlikely]] {
      return Annotate(status, absl::StrCat("column ", Quoted(reader.header()[column])));
    }
  }
  bounds_.push_back(count_);
  return absl::OkStatus();
}

std::string_view CellFeed::AddElement(std::string_view text, NumberParser& parser) {
  if (spec_.type == DType::kString) {
    strings_.resize(count_++);
    strings_.emplace_back(text);
    return "";
  }
  const size_t offset = count_++ * element_size_;
  if (offset == elements_.size()) elements_.resize(2 * offset + element_size_);
  return parser.Parse(text, spec_.type, &elements_[offset]);
}

absl::Status CellFeed::AddList(std::string_view cell, char file_separator, NumberParser& parser) {
  std::string_view list = Trimmed(cell);
  if (list.empty()) return BadValue(cell, "is empty; write [] for an empty list");
  const bool bracketed = StripBrackets(list);
  if (bracketed && list.starts_with('[')) {
    return BadValue(cell, "nests lists; write one flat list, in row-major order");
  }
  const auto add_each = [&](const auto& items) {
    for (std::string_view item : items) {
      if (spec_.type == DType::kString) {
        item = Unquoted(item);
        if (item.find_first_of("'\"") == 0)
          return BadValue(cell, "has a separator within quotes; give each string a column");
      }
      const std::string_view cause = AddElement(item, parser);
      if (!cause.empty()) return BadValue(item, cause);
    }
    return absl::OkStatus();
  };
  const char separator =
      ItemSeparator(list, IsFloatingPoint(spec_.type) && !bracketed && file_separator != ',');
  LARDER_RETURN_IF_ERROR(separator == ' ' ? add_each(absl::StrSplit(list, absl::ByAsciiWhitespace(),
                                                                    absl::SkipEmpty()))
                                          : add_each(absl::StrSplit(list, separator)));
  return CheckRowLength(count_ - bounds_.back());
}

absl::Status CellFeed::CheckRowLength(int64_t length) const {
  if (is_bag_ ||
      (sequence_axis_.has_value() ? length % fixed_width_ == 0 : length == fixed_width_)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(length, length == 1 ? " value" : " values", " where input ", Quoted(spec_.name),
                   " takes ", sequence_axis_.has_value() ? "a multiple of " : "", fixed_width_));
}

void CellFeed::DropLastRow() {
  bounds_.pop_back();
  count_ = bounds_.back();
}

bool CellFeed::LastRowIsRagged() const {
  return sequence_axis_.has_value() && count_ - bounds_[bounds_.size() - 2] != bounds_[1];
}

absl::StatusOr<Tensor> CellFeed::TakeBatch() {
  const int64_t rows = std::ssize(bounds_) - 1;
  Shape shape = {is_bag_ ? count_ : rows};
  for (size_t axis = 1; axis < spec_.axes.size(); ++axis) {
    shape.push_back(spec_.axes[axis].size.value_or(rows == 0 ? 1 : bounds_[1] / fixed_width_));
  }
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec_.type, std::move(shape)));
  if (spec_.type == DType::kString) {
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
