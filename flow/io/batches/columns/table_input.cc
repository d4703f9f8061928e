#include "flow/io/batches/columns/table_input.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/batches/columns/text_list.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

class StreamReader final : public TableReader {
 public:
  explicit StreamReader(ArrowTable table)
      : info_{std::move(table.name), table.stream.schema}, stream_(std::move(table.stream)) {}

  const TableInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& /*columns*/) override {
    absl::StatusOr<std::optional<ArrowData>> next = stream_.next();
    if (!next.ok()) return Annotate(next.status(), info_.name);
    if (!next->has_value()) return std::nullopt;
    TableBlock block = {**std::move(next), rows_read_};
    const ArrowData& rows = block.rows;
    const auto is_short = [&](const ArrowData& column) {
      return column.length < rows.offset + rows.length;
    };
    if (rows.length < 0 || rows.offset < 0 || rows.buffers.empty() ||
        rows.children.size() != info_.schema.children.size() ||
        std::ranges::any_of(rows.children, is_short)) {
      return Refuse(0, "the record batch does not have the schema's columns");
    }
    for (int64_t row = 0; rows.null_count != 0 && row < rows.length; ++row) {
      if (IsNullAt(rows, row)) return Refuse(row, "the whole row is null");
    }
    rows_read_ += rows.length;
    return block;
  }

 private:
  absl::Status Refuse(int64_t row, std::string_view cause) const {
    return absl::InvalidArgumentError(
        absl::StrCat(info_.name, ": row ", rows_read_ + row, ": ", cause));
  }

  const TableInfo info_;
  ArrowStream stream_;
  int64_t rows_read_ = 0;
};

}  // namespace

absl::StatusOr<TableInput> TableInput::Of(ArrowTable table, const Signature& signature,
                                          const SourceOptions& options) {
  if (const std::string& format = table.stream.schema.format; format != kArrowStructFormat) {
    return absl::InvalidArgumentError(absl::StrCat(table.name, ": is one column of Arrow format ",
                                                   Quoted(format), ", and not a table"));
  }
  const auto held = std::make_shared<ArrowTable>(std::move(table));
  const auto open = [held](size_t) { return std::make_unique<StreamReader>(std::move(*held)); };
  return Open({held->name}, open, signature, options);
}

absl::StatusOr<TableInput> TableInput::Open(std::vector<std::string> parts, Opener open,
                                            const Signature& signature,
                                            const SourceOptions& options) {
  TableInput input;
  input.parts_ = std::move(parts);
  input.open_ = std::move(open);
  input.signature_ = signature;
  input.options_ = options;
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<TableReader> first, input.open_(0));
  input.SetReader(std::move(first));
  if (input.info().rows == 0) LARDER_RETURN_IF_ERROR(input.NextPart().status());
  return input;
}

void TableInput::SetReader(std::unique_ptr<TableReader> reader) {
  reader_ = std::move(reader);
  const HeaderIndex header = info().Header();
  selected_ = ColumnsInUse(signature_, options_.columns.bindings, header);
  for (const std::string& name : options_.keep) {
    if (const absl::StatusOr<size_t> column = header.Find(name); column.ok())
      selected_.insert(*column);
  }
}

std::string TableInput::name() const {
  return parts_.size() == 1 ? parts_[0] : absl::StrCat(parts_.front(), " to ", parts_.back());
}

bool TableInput::Feeds(const TensorSpec& input) const {
  return HasColumns(input, options_.columns.bindings, info().Header());
}

absl::StatusOr<int> TableInput::RankOf(const TensorSpec& input) {
  const HeaderIndex header = info().Header();
  const std::vector<std::string> names = ColumnNames(input, options_.columns.bindings, header);
  if (names.size() > 1) return 2;
  // A column that is missing or unreadable is left for the source to report.
  const absl::StatusOr<size_t> position = header.Find(names.front());
  if (!position.ok()) return 1;
  const ArrowField& field = info().schema.children[*position];
  absl::StatusOr<ArrowColumn> column = ArrowColumn::Create(field);
  if (!column.ok() || !info().is_text)
    return column.ok() ? 1 + static_cast<int>(column->depth()) : 1;

  // Text has no types, so its first row decides.
  LARDER_ASSIGN_OR_RETURN(peeked_, NextBlock());
  if (!peeked_->has_value()) return 1;
  LARDER_RETURN_IF_ERROR(column->Reset((*peeked_)->rows.children[*position]));
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string_view> cells, column->ReadStrings(0, 1));
  const std::string_view cell = Trimmed(cells[0]);
  const bool is_string = input.type == DType::kString;
  if (is_string ? field.metadata != kJsonColumnMetadata || !IsBracketed(cell) : IsNumber(cell))
    return 1;
  TextItems list;
  list.AddList(cell, is_string, TextItems::Commas::kSeparate);
  return IsBracketed(cell) || list.items.size() > 1 ? 1 + static_cast<int>(list.shape().size()) : 1;
}

absl::StatusOr<std::optional<TableBlock>> TableInput::NextBlock() {
  if (peeked_.has_value()) return *std::exchange(peeked_, std::nullopt);
  while (true) {
    LARDER_ASSIGN_OR_RETURN(std::optional<TableBlock> block, reader_->Next(selected_));
    if (!block.has_value() || block->rows.length > 0) return block;
  }
}

absl::StatusOr<bool> TableInput::NextPart() {
  while (part_ + 1 < parts_.size()) {
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<TableReader> next, open_(++part_));
    // pandas does not know the types of an empty part's columns.
    if (next->info().rows == 0) continue;
    SetReader(std::move(next));
    return true;
  }
  return false;
}

}  // namespace larder
