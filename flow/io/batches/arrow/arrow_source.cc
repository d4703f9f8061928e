#include "flow/io/batches/arrow/arrow_source.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/arrow/arrow_feed.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr ColumnAdvice kArrowAdvice = {.use_arrays = "give the inputs as arrays, not as a table"};

class ArrowSource final : public BatchSource {
 public:
  ArrowSource(ArrowTable table, const Signature& signature, const SourceOptions& options)
      : table_(std::move(table)),
        specs_(signature.inputs),
        layout_(RowLayout::Of(signature)),
        batch_size_(BatchSizeFor(options, layout_)),
        max_batch_bytes_(options.max_batch_bytes) {}

  absl::Status Bind(const Signature& signature, const SourceOptions& options);

  const std::string& name() const override { return table_.name; }
  std::vector<std::string> kept_columns() const override;

  absl::StatusOr<std::optional<Batch>> Next() override {
    absl::StatusOr<std::optional<Batch>> batch = Read();
    if (!batch.ok()) return Annotate(batch.status(), name());
    return batch;
  }

 private:
  absl::StatusOr<std::optional<Batch>> Read();
  absl::Status FindRows();
  absl::Status CheckRecordBatch() const;
  int64_t BytesWith(int64_t end) const;
  absl::Status AddRows(int64_t end, Batch& batch);
  absl::Status TakeInputs(Batch& batch);

  ArrowTable table_;
  std::vector<TensorSpec> specs_;
  RowLayout layout_;
  int64_t batch_size_;
  int64_t max_batch_bytes_;
  std::vector<ArrowFeed> feeds_;
  std::vector<size_t> kept_;

  ArrowData record_batch_;
  int64_t next_row_ = 0;   // Within `record_batch_`.
  int64_t rows_read_ = 0;  // Within the stream.
  bool at_end_ = false;
};

absl::Status ArrowSource::Bind(const Signature& signature, const SourceOptions& options) {
  const ArrowField& schema = table_.stream.schema;
  if (schema.format != kArrowStructFormat) {
    return absl::InvalidArgumentError(
        absl::StrCat("is one column of Arrow format ", Quoted(schema.format), ", and not a table"));
  }
  if (!options.columns.empty())
    return absl::InvalidArgumentError("--columns is for CSV without a header");
  for (const TensorSpec& input : signature.optional_inputs) {
    if (table_.Feeds(input, options.bindings)) return RefuseOptionalInput(input);
  }
  LARDER_RETURN_IF_ERROR(CheckTakesColumns(signature, layout_, options.bindings, kArrowAdvice));
  const HeaderIndex header = table_.Header();
  LARDER_ASSIGN_OR_RETURN(BoundColumns bound,
                          BindColumns(specs_, layout_, header, options, kArrowAdvice));
  for (BoundInput& input : bound.inputs) {
    LARDER_ASSIGN_OR_RETURN(ArrowFeed feed, ArrowFeed::Create(std::move(input), schema, header));
    feeds_.push_back(std::move(feed));
  }
  kept_ = std::move(bound.kept);
  return absl::OkStatus();
}

std::vector<std::string> ArrowSource::kept_columns() const {
  std::vector<std::string> names;
  names.reserve(kept_.size());
  for (const size_t column : kept_) names.push_back(table_.stream.schema.children[column].name);
  return names;
}

absl::StatusOr<std::optional<Batch>> ArrowSource::Read() {
  if (at_end_) return std::nullopt;
  Batch batch{.first_row = rows_read_};
  for (bool is_full = false; !is_full;) {
    LARDER_RETURN_IF_ERROR(FindRows());
    if (at_end_) break;
    int64_t end = next_row_ + std::min(record_batch_.length - next_row_, batch_size_ - batch.rows);
    for (const ArrowFeed& feed : feeds_) end = feed.FindRaggedRow(next_row_, end);
    if (end == next_row_) break;
    is_full = BytesWith(end) > max_batch_bytes_;
    if (is_full) {
      end = *std::ranges::partition_point(
          std::views::iota(next_row_ + 1, end + 1),
          [&](int64_t at) { return BytesWith(at) <= max_batch_bytes_; });
    }
    LARDER_RETURN_IF_ERROR(AddRows(end, batch));
    is_full |= batch.rows == batch_size_;
  }
  if (batch.rows == 0 && rows_read_ > 0) return std::nullopt;
  LARDER_RETURN_IF_ERROR(TakeInputs(batch));
  return batch;
}

// Moves on to a record batch with unread rows, or to the end.
absl::Status ArrowSource::FindRows() {
  if (next_row_ < record_batch_.length) return absl::OkStatus();
  do {
    LARDER_ASSIGN_OR_RETURN(std::optional<ArrowData> next, table_.stream.next());
    at_end_ = !next.has_value();
    if (at_end_) return absl::OkStatus();
    record_batch_ = *std::move(next);
  } while (record_batch_.length == 0);
  next_row_ = 0;
  LARDER_RETURN_IF_ERROR(CheckRecordBatch());
  for (ArrowFeed& feed : feeds_) LARDER_RETURN_IF_ERROR(feed.Reset(record_batch_, rows_read_));
  return absl::OkStatus();
}

absl::Status ArrowSource::CheckRecordBatch() const {
  const ArrowData& rows = record_batch_;
  const auto is_short = [&](const ArrowData& column) {
    return column.length < rows.offset + rows.length;
  };
  if (rows.length < 0 || rows.offset < 0 || rows.buffers.empty() ||
      rows.children.size() != table_.stream.schema.children.size() ||
      std::ranges::any_of(rows.children, is_short)) {
    return absl::InvalidArgumentError(
        absl::StrCat("row ", rows_read_, ": the record batch does not have the schema's columns"));
  }
  for (int64_t row = 0; rows.null_count != 0 && row < rows.length; ++row) {
    if (!IsNullAt(rows, row)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "row ", rows_read_ + row, ": the whole row is null, and Larder fills in no missing value"));
  }
  return absl::OkStatus();
}

int64_t ArrowSource::BytesWith(int64_t end) const {
  int64_t bytes = 0;
  for (const ArrowFeed& feed : feeds_) bytes += feed.BytesWith(next_row_, end);
  return bytes;
}

absl::Status ArrowSource::AddRows(int64_t end, Batch& batch) {
  for (ArrowFeed& feed : feeds_) {
    LARDER_RETURN_IF_ERROR(feed.AddRows(next_row_, end));
    const ArrowFeed& leader = feeds_[feed.bound().leader];
    if (&leader == &feed) continue;
    const auto differs = std::mismatch(feed.bounds().begin() + batch.rows, feed.bounds().end(),
                                       leader.bounds().begin() + batch.rows);
    if (differs.first == feed.bounds().end()) continue;
    const int64_t row = batch.first_row + (differs.first - feed.bounds().begin()) - 1;
    return Annotate(RefuseUnequalBags(leader.spec(), feed.spec()), absl::StrCat("row ", row));
  }
  const int64_t rows = end - next_row_;
  if (!kept_.empty()) {
    ArrowData part = {.length = rows, .buffers = {nullptr}};
    for (const size_t column : kept_)
      part.children.push_back(
          record_batch_.children[column].Slice(record_batch_.offset + next_row_, rows));
    batch.kept_parts.push_back(std::move(part));
  }
  next_row_ = end;
  rows_read_ += rows;
  batch.rows += rows;
  return absl::OkStatus();
}

absl::Status ArrowSource::TakeInputs(Batch& batch) {
  batch.inputs.resize(specs_.size());
  for (ArrowFeed& feed : feeds_) {
    const size_t input = feed.bound().input;
    if (const int offsets = layout_.inputs[input].offsets; offsets >= 0) {
      LARDER_ASSIGN_OR_RETURN(batch.inputs[offsets],
                              BagOffsets(feed.bounds(), specs_[offsets].type,
                                         layout_.inputs[offsets].has_end, batch.first_row));
    }
    LARDER_ASSIGN_OR_RETURN(batch.inputs[input], feed.TakeBatch());
  }
  return absl::OkStatus();
}

}  // namespace

HeaderIndex ArrowTable::Header() const {
  std::vector<std::string_view> names;
  names.reserve(stream.schema.children.size());
  for (const ArrowField& column : stream.schema.children) names.push_back(column.name);
  return HeaderIndex(names);
}

bool ArrowTable::Feeds(const TensorSpec& input, const ColumnBindings& bindings) const {
  return HasColumns(input, bindings, Header());
}

absl::StatusOr<int> ArrowTable::RankOf(const TensorSpec& input,
                                       const ColumnBindings& bindings) const {
  const HeaderIndex header = Header();
  const std::vector<std::string> names = ColumnNamesAtAnyRank(input, bindings, header);
  if (names.size() > 1) return 2;
  // A column that is missing or unreadable is left for the source to report.
  const absl::StatusOr<size_t> position = header.Find(names.front());
  if (!position.ok()) return 1;
  const absl::StatusOr<ArrowColumn> column = ArrowColumn::Create(stream.schema.children[*position]);
  return column.ok() ? 1 + static_cast<int>(column->depth()) : 1;
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenArrowSource(ArrowTable table,
                                                             const Signature& signature,
                                                             const SourceOptions& options) {
  auto source = std::make_unique<ArrowSource>(std::move(table), signature, options);
  LARDER_RETURN_IF_ERROR(Annotate(source->Bind(signature, options), source->name()));
  return source;
}

}  // namespace larder
