#include "flow/io/batches/columns/column_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/input_values.h"
#include "flow/io/formats/text.h"

namespace larder {

absl::StatusOr<ColumnReader> ColumnReader::Create(const BoundInput& input, size_t index,
                                                  const TableInfo& table, const HeaderIndex& header,
                                                  const SourceOptions& options) {
  const BoundColumn& bound = input.columns[index];
  const ArrowField& field = table.schema.children[bound.position];
  const std::string label = header.LabelOf(bound.position);
  absl::StatusOr<ArrowColumn> column = ArrowColumn::Create(field);
  if (!column.ok()) return Annotate(column.status(), label);

  const RowShape& shape = input.shape;
  TextSyntax syntax = {.shape = shape,
                       .input = shape.spec(),
                       .column = field.name,
                       .numbers = {options.columns.decimal, table.trusts_point},
                       .has_one_value = input.is_spread || shape.has_one_value(),
                       .is_json = field.metadata == kJsonColumnMetadata,
                       .is_hex = bound.is_hex};
  syntax.takes_empty =
      !bound.fill.has_value() &&
      (shape.is_bag() ? !input.is_spread
                      : syntax.has_one_value && shape.spec().type == DType::kString);
  if (options.columns.decimal == '.') syntax.numbers.trusts_point = true;
  if (input.is_spread && !syntax.input.holds_ids.empty())
    syntax.input.holds_ids = {shape.spec().HoldsIdAt(static_cast<int64_t>(index))};
  ColumnReader reader(*std::move(column), std::move(syntax));
  reader.position_ = bound.position;
  reader.label_ = label;
  reader.is_text_ = table.is_text;
  reader.is_spread_ = input.is_spread;
  LARDER_RETURN_IF_ERROR(Annotate(reader.CheckType(), label));
  if (bound.fill.has_value()) {
    LARDER_RETURN_IF_ERROR(Annotate(reader.SetFill(*bound.fill), "--fill for " + label));
    reader.counts_ = options.filled;
  } else if (shape.is_bag() && input.is_spread) {
    LARDER_ASSIGN_OR_RETURN(reader.fill_, Tensor::Allocate(shape.spec().type, {0}));
  }
  return reader;
}

absl::Status ColumnReader::CheckType() const {
  const TensorSpec& input = syntax_.input;
  const auto refuse = [&](std::string_view holds, std::string_view but) {
    return absl::InvalidArgumentError(
        absl::StrCat("holds ", holds, ", but input ", Quoted(input.name), " ", but));
  };
  if (is_spread_ && column_.depth() > 0)
    return refuse("lists", "has several columns for its values");
  const bool takes_strings = input.type == DType::kString;
  const bool has_strings = column_.type().value_or(input.type) == DType::kString;
  if (syntax_.is_hex && (takes_strings || (!has_strings && column_.type().has_value())))
    return absl::InvalidArgumentError("--hex is for a column of text that feeds numbers");
  if (is_text_ || syntax_.is_hex || has_strings == takes_strings) return absl::OkStatus();
  return refuse(has_strings ? "strings" : "numbers",
                absl::StrCat("is ", input.TypeString(), "; cast the column to that type",
                             has_strings ? ", or give --hex" : ""));
}

absl::Status ColumnReader::SetFill(const std::string& text) {
  TextSyntax syntax = syntax_;
  syntax.is_json = false;
  syntax.numbers = {.decimal = '.'};
  syntax.takes_empty = syntax.shape.is_bag() || syntax.input.type == DType::kString;
  std::vector<int64_t> nulls;
  LARDER_ASSIGN_OR_RETURN(const Cells cells, syntax.Parse({text}, nulls));
  if (!nulls.empty()) return absl::InvalidArgumentError(Quoted(text) + " is no value");
  fill_ = cells.values;
  return is_spread_ ? absl::OkStatus() : syntax.shape.CheckLength(cells.LengthOf(0));
}

absl::Status ColumnReader::Reset(const TableBlock& block) {
  block_ = &block;
  const ArrowData& rows = block.rows;
  return Annotate(column_.Reset(rows.children[position_].Slice(rows.offset, rows.length)), label_);
}

absl::Status ColumnReader::At(int64_t row, const absl::Status& status) const {
  const absl::Status plain(status.code(), status.message());
  return Annotate(plain, block_->lines.empty()
                             ? absl::StrCat(label_, ": row ", block_->first_row + row)
                             : absl::StrCat("line ", block_->lines[row], ": ", label_));
}

absl::StatusOr<Cells> ColumnReader::Read(int64_t begin, int64_t end) const {
  std::vector<int64_t> nulls;
  LARDER_ASSIGN_OR_RETURN(Cells cells,
                          is_text_ ? ReadText(begin, end, nulls) : ReadTyped(begin, end, nulls));
  if (!nulls.empty() && !fill_.has_value()) {
    return At(begin + nulls[0], absl::InvalidArgumentError(absl::StrCat(
                                    "the value is ",
                                    !is_text_         ? "null"
                                    : syntax_.is_json ? "null, empty or missing"
                                                      : "empty or null",
                                    "; --fill=", Printable(syntax_.column),
                                    syntax_.shape.is_bag() ? "=[] reads that as an empty bag"
                                                           : "=VALUE says what that means")));
  }
  if (!nulls.empty()) {
    LARDER_ASSIGN_OR_RETURN(cells, Refill(cells, nulls, *fill_));
    if (counts_ != nullptr) counts_->Add(syntax_.column, std::ssize(nulls));
  }
  for (int64_t row = 0; !is_spread_ && !syntax_.shape.is_bag() && row < end - begin; ++row) {
    if (row > 0 && cells.LengthOf(row) == cells.LengthOf(row - 1)) continue;
    if (const absl::Status fit = syntax_.shape.CheckLength(cells.LengthOf(row)); !fit.ok())
      return At(begin + row, fit);
  }
  return cells;
}

absl::StatusOr<Cells> ColumnReader::ReadText(int64_t begin, int64_t end,
                                             std::vector<int64_t>& nulls) const {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string_view> text,
                          column_.ReadStrings(begin, end));
  absl::StatusOr<Cells> cells = syntax_.Parse(text, nulls);
  if (cells.ok()) return cells;
  return At(begin + BlamedRow(cells.status()).value_or(0), cells.status());
}

absl::StatusOr<Cells> ColumnReader::ReadTyped(int64_t begin, int64_t end,
                                              std::vector<int64_t>& nulls) const {
  for (int64_t row = begin; (row = column_.FindNull(row, end)) < end; ++row) {
    if (!column_.IsWhollyNull(row))
      return At(row, absl::InvalidArgumentError("the list holds a null"));
    nulls.push_back(row - begin);
  }
  for (int64_t row = begin; column_.depth() > 1 && row < end; ++row) {
    if (std::ranges::binary_search(nulls, row - begin)) continue;
    const std::optional<Shape> lengths = column_.ShapeOf(row);
    const absl::Status fit =
        lengths.has_value()
            ? syntax_.shape.CheckNesting(*lengths)
            : absl::InvalidArgumentError("the value has inner lists of unequal length");
    if (!fit.ok()) return At(row, fit);
  }
  const int64_t first = column_.Start(begin);
  Cells cells = {.starts = std::vector<int64_t>(end - begin + 1)};
  for (int64_t row = begin; row <= end; ++row)
    cells.starts[row - begin] = (column_.depth() == 0 ? row : column_.Start(row)) - first;
  // Lists that are all empty often have the null type for their items.
  if (!column_.type().has_value()) {
    LARDER_ASSIGN_OR_RETURN(cells.values,
                            Tensor::Allocate(syntax_.input.type, {cells.starts.back()}));
    return cells;
  }
  if (syntax_.is_hex) {
    LARDER_ASSIGN_OR_RETURN(cells.values, ReadHex(begin, end, nulls));
    return cells;
  }
  absl::StatusOr<Tensor> values = column_.Read(begin, end);
  if (values.ok()) {
    values = ConvertForInput(*values, syntax_.input, [&](int64_t element) {
      return block_->first_row + column_.RowOf(first + element);
    });
  }
  if (!values.ok()) return Annotate(values.status(), label_);
  cells.values = *std::move(values);
  return cells;
}

// Each string is one id. An empty one counts as null, as it does in text.
absl::StatusOr<Tensor> ColumnReader::ReadHex(int64_t begin, int64_t end,
                                             std::vector<int64_t>& nulls) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string_view> ids, column_.ReadStrings(begin, end));
  if (column_.depth() == 0) nulls.clear();
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (!ids[i].empty()) continue;
    const int64_t row = column_.RowOf(column_.Start(begin) + i);
    if (column_.depth() == 0) nulls.push_back(i);
    if (column_.IsWhollyNull(row)) ids[i] = "0";
  }
  TextSyntax syntax = syntax_;
  syntax.has_one_value = true;
  syntax.takes_empty = false;
  std::vector<int64_t> empty;
  const absl::StatusOr<Cells> cells = syntax.Parse(ids, empty);
  if (cells.ok() && empty.empty()) return cells->values;
  const int64_t id = cells.ok() ? empty[0] : BlamedRow(cells.status()).value_or(0);
  return At(
      column_.RowOf(column_.Start(begin) + id),
      cells.ok() ? absl::InvalidArgumentError("the value is no hexadecimal id") : cells.status());
}

}  // namespace larder
