#include "flow/io/batches/columns/table_source.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/columns/column_reader.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/row_form.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// Rows are decoded about this many at a time, however small the batches are.
constexpr int64_t kLeastChunkRows = 256;

// Spells a type in the format strings of Arrow's C interface. Only a struct's children have names
// that matter.
std::string SpellType(const ArrowField& field) {
  std::string text = field.metadata == kJsonColumnMetadata ? "json" : field.format;
  for (const ArrowField& child : field.children) {
    const std::string name = field.format == kArrowStructFormat ? child.name + ": " : "";
    absl::StrAppend(&text, "<", name, SpellType(child), ">");
  }
  for (const ArrowField& values : field.dictionary)
    absl::StrAppend(&text, " of ", SpellType(values));
  return text;
}

absl::StatusOr<std::vector<size_t>> FindKept(const TableInfo& table, const SourceOptions& options) {
  const HeaderIndex header = table.Header();
  std::vector<size_t> kept;
  for (const std::string& name : options.keep) {
    const absl::StatusOr<size_t> column = header.Find(name);
    if (!column.ok()) return Annotate(column.status(), "--keep");
    kept.push_back(*column);
  }
  return kept;
}

// One input, in row form, on its way from the columns to a batch.
struct Feed {
  int64_t count() const { return bounds.back(); }

  BoundInput bound;
  std::vector<ColumnReader> columns;
  Cells chunk;
  // The batch so far. Only a bag has all its bounds, and any other input only the last.
  std::vector<Tensor> pieces;
  std::vector<int64_t> bounds = {0};
  // For an input that all rows share.
  std::optional<Tensor> shared;
};

class TableSource final : public BatchSource {
 public:
  TableSource(SourceInfo info, TableInput table, const Signature& signature,
              const SourceOptions& options)
      : BatchSource(std::move(info)),
        table_(std::move(table)),
        form_(signature),
        layout_(RowLayout::Of(form_.signature())),
        options_(options),
        batch_size_(BatchSizeFor(options, signature)) {}

  // Each part may have its columns in another order, and of other types.
  absl::Status BindPart() {
    const TableInfo& part = table_.info();
    const HeaderIndex header = part.Header();
    LARDER_ASSIGN_OR_RETURN(std::vector<BoundInput> inputs, BindColumns(form_, header, options_));
    feeds_.resize(form_.signature().inputs.size());
    active_.clear();
    for (BoundInput& input : inputs) {
      std::optional<Feed>& feed = feeds_[input.input];
      if (!feed.has_value()) feed.emplace(input);
      feed->columns.clear();
      for (size_t i = 0; i < input.columns.size(); ++i) {
        LARDER_ASSIGN_OR_RETURN(ColumnReader column,
                                ColumnReader::Create(input, i, part, header, options_));
        feed->columns.push_back(std::move(column));
      }
      active_.push_back(&*feed);
    }
    LARDER_ASSIGN_OR_RETURN(kept_, FindKept(part, options_));
    for (size_t i = 0; i < kept_.size(); ++i) {
      const std::string type = SpellType(part.schema.children[kept_[i]]);
      const std::string before = SpellType(info().kept[i]);
      if (type == before) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("--keep: ", header.LabelOf(kept_[i]),
                       " has another type than in earlier parts (Arrow format ", Quoted(type),
                       " after ", Quoted(before), "); give it one type in all"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Batch>> Next() override {
    Batch batch{.first_row = rows_read_};
    const bool is_first = !std::exchange(has_begun_, true);
    for (bool is_full = false; !is_full && !at_end_;) {
      if (next_row_ == block_.rows.length) LARDER_RETURN_IF_ERROR(NextBlock());
      if (at_end_) break;
      if (next_row_ == chunk_end_)
        LARDER_RETURN_IF_ERROR(Annotate(DecodeChunk(batch.rows), table_.info().name));
      const int64_t wanted = next_row_ + std::min(chunk_end_ - next_row_, batch_size_ - batch.rows);
      const int64_t end = EndOfFittingRows(batch.rows, wanted);
      is_full = end < wanted || BytesWith(batch.rows, end) > options_.max_batch_bytes;
      AddRows(end, batch);
      is_full |= batch.rows == batch_size_;
    }
    if (batch.rows == 0 && !is_first) return std::nullopt;
    batch.fraction_read = (static_cast<double>(table_.part()) + block_.fraction_read) /
                          static_cast<double>(info().parts.size());
    LARDER_RETURN_IF_ERROR(Annotate(TakeInputs(batch), name()));
    return batch;
  }

 private:
  const InputRole& RoleOf(const Feed& feed) const { return layout_.inputs[feed.bound.input]; }
  bool HasRows(const Feed& feed) const {
    return RoleOf(feed).kind == InputRole::kRows || RoleOf(feed).kind == InputRole::kBagValues;
  }

  absl::Status NextBlock() {
    while (true) {
      LARDER_ASSIGN_OR_RETURN(std::optional<TableBlock> block, table_.NextBlock());
      if (block.has_value()) {
        block_ = *std::move(block);
        break;
      }
      LARDER_ASSIGN_OR_RETURN(const bool has_more, table_.NextPart());
      at_end_ = !has_more;
      if (at_end_) return absl::OkStatus();
      LARDER_RETURN_IF_ERROR(Annotate(BindPart(), table_.info().name));
    }
    next_row_ = chunk_end_ = 0;
    for (Feed* const feed : active_) {
      for (ColumnReader& column : feed->columns)
        LARDER_RETURN_IF_ERROR(Annotate(column.Reset(block_), table_.info().name));
    }
    return absl::OkStatus();
  }

  // A chunk ends with a batch where it can, so that the batch need not copy it.
  absl::Status DecodeChunk(int64_t batch_rows) {
    chunk_begin_ = next_row_;
    chunk_end_ +=
        std::min(block_.rows.length - next_row_,
                 std::max(batch_size_, kLeastChunkRows / batch_size_ * batch_size_) - batch_rows);
    for (Feed* const feed : active_) {
      std::vector<Cells> columns(feed->columns.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        LARDER_ASSIGN_OR_RETURN(columns[i], feed->columns[i].Read(chunk_begin_, chunk_end_));
      }
      LARDER_ASSIGN_OR_RETURN(feed->chunk, Interleave(columns));
    }
    for (Feed* const feed : active_) LARDER_RETURN_IF_ERROR(CheckChunk(*feed));
    return absl::OkStatus();
  }

  // Checks what ties a row to the other rows, or to the other inputs of its bag.
  absl::Status CheckChunk(Feed& feed) const {
    const InputRole& role = RoleOf(feed);
    if (role.kind == InputRole::kRows) return absl::OkStatus();
    const int offsets =
        role.kind == InputRole::kBagOffsets ? static_cast<int>(feed.bound.input) : role.offsets;
    const Feed& ids = **std::ranges::find_if(active_, [&](const Feed* other) {
      return offsets < 0 || RoleOf(*other).offsets == offsets;
    });
    if (role.kind == InputRole::kBagValues && &ids == &feed) return absl::OkStatus();
    for (int64_t row = 0; row < chunk_end_ - chunk_begin_; ++row) {
      if (role.kind == InputRole::kShared) {
        const Tensor value = feed.chunk.Rows(row, row + 1);
        if (AreIdentical(value,
                         feed.shared.has_value() ? *feed.shared : feed.shared.emplace(value)))
          continue;
        return feed.columns[0].At(
            chunk_begin_ + row,
            RefuseInput(feed.bound.shape.spec(),
                        "has no axis of rows, so every row must give it the first row's value"));
      }
      const bool has_lengths = role.kind == InputRole::kBagOffsets;
      const int64_t length =
          has_lengths ? feed.chunk.values.values<int64_t>()[row] : feed.chunk.LengthOf(row);
      if (length == ids.chunk.LengthOf(row)) continue;
      return feed.columns[0].At(
          chunk_begin_ + row, absl::InvalidArgumentError(absl::StrCat(
                                  has_lengths ? "the length is " : "the list's length is ", length,
                                  ", but the list for input ", Quoted(ids.bound.shape.spec().name),
                                  " has ", ids.chunk.LengthOf(row), " items")));
    }
    return absl::OkStatus();
  }

  // Roughly the memory that the batch would take with the rows up to `end`.
  int64_t BytesWith(int64_t batch_rows, int64_t end) const {
    int64_t bytes = 0;
    for (const Feed* const feed : active_) {
      if (!HasRows(*feed)) continue;
      const std::vector<int64_t>& starts = feed->chunk.starts;
      const int64_t count =
          feed->count() + starts[end - chunk_begin_] - starts[next_row_ - chunk_begin_];
      const int64_t offsets = feed->bound.shape.is_bag() ? batch_rows + end - next_row_ : 0;
      bytes += static_cast<int64_t>(count * SizeOf(feed->chunk.values.type()) +
                                    offsets * sizeof(int64_t));
    }
    return bytes;
  }

  // Stops before a sequence of another length, or after the row that fills the batch's bytes.
  int64_t EndOfFittingRows(int64_t batch_rows, int64_t end) const {
    for (const Feed* const feed : active_) {
      if (!HasRows(*feed) || !feed->bound.shape.is_sequence()) continue;
      const auto length_of = [&](int64_t row) { return feed->chunk.LengthOf(row - chunk_begin_); };
      const int64_t length = batch_rows > 0 ? feed->count() / batch_rows : length_of(next_row_);
      int64_t row = next_row_;
      while (row < end && length_of(row) == length) ++row;
      end = row;
    }
    const auto fits = [&](int64_t at) {
      return BytesWith(batch_rows, at) <= options_.max_batch_bytes;
    };
    if (end == next_row_ || fits(end)) return end;
    return *std::ranges::partition_point(std::views::iota(next_row_ + 1, end + 1), fits);
  }

  void AddRows(int64_t end, Batch& batch) {
    const int64_t rows = end - next_row_;
    if (rows == 0) return;
    const int64_t first = next_row_ - chunk_begin_;
    for (Feed* const feed : active_) {
      if (!HasRows(*feed)) continue;
      feed->pieces.push_back(feed->chunk.Rows(first, first + rows));
      const int64_t shift = feed->count() - feed->chunk.starts[first];
      for (int64_t row = feed->bound.shape.is_bag() ? 1 : rows; row <= rows; ++row)
        feed->bounds.push_back(feed->chunk.starts[first + row] + shift);
    }
    const bool has_lines = !block_.lines.empty();
    for (int64_t row = next_row_; (table_.info().is_text || info().parts.size() > 1) && row < end;
         ++row) {
      const auto number =
          static_cast<uint64_t>(has_lines ? block_.lines[row] : block_.first_row + row);
      batch.places.push_back({number, has_lines, table_.part()});
    }
    if (!kept_.empty()) {
      ArrowData& part = batch.kept.emplace_back(ArrowData{.length = rows, .buffers = {nullptr}});
      for (const size_t column : kept_)
        part.children.push_back(
            block_.rows.children[column].Slice(block_.rows.offset + next_row_, rows));
    }
    next_row_ = end;
    rows_read_ += rows;
    batch.rows += rows;
  }

  absl::Status TakeInputs(Batch& batch) {
    const std::vector<TensorSpec>& specs = form_.signature().inputs;
    std::vector<Tensor> inputs(specs.size());
    for (Feed* const feed : active_) {
      if (RoleOf(*feed).kind == InputRole::kBagOffsets) continue;
      if (const int offsets = RoleOf(*feed).offsets; offsets >= 0) {
        const int64_t count = batch.rows + (layout_.inputs[offsets].has_end ? 1 : 0);
        LARDER_ASSIGN_OR_RETURN(
            inputs[offsets],
            ConvertWithoutLoss(
                Tensor::Of<int64_t>({count}, absl::MakeSpan(feed->bounds).first(count)),
                specs[offsets].type, batch.first_row));
      }
      LARDER_ASSIGN_OR_RETURN(inputs[feed->bound.input], TakeValues(*feed, batch.rows));
    }
    LARDER_ASSIGN_OR_RETURN(batch.inputs, form_.FromRows(std::move(inputs)));
    return absl::OkStatus();
  }

  static absl::StatusOr<Tensor> TakeValues(Feed& feed, int64_t rows) {
    const RowShape& shape = feed.bound.shape;
    if (feed.shared.has_value())
      return Reshaped(*feed.shared, shape.BatchShape(1, feed.shared->element_count()));
    const Shape sizes = shape.BatchShape(rows, feed.count());
    const std::vector<Tensor> pieces = std::exchange(feed.pieces, {});
    feed.bounds.resize(1);
    if (pieces.size() == 1) return Reshaped(pieces[0], sizes);
    LARDER_ASSIGN_OR_RETURN(Tensor joined, Tensor::Allocate(shape.spec().type, sizes));
    char* next = static_cast<char*>(joined.data());
    // A table without rows gives a shared input no value.
    if (rows == 0 && joined.type() != DType::kString) std::fill_n(next, joined.byte_size(), 0);
    for (const Tensor& piece : pieces) {
      CopyElements(piece, next);
      next += piece.byte_size();
    }
    return joined;
  }

  TableInput table_;
  const RowForm form_;
  const RowLayout layout_;
  const SourceOptions options_;
  const int64_t batch_size_;
  std::vector<std::optional<Feed>> feeds_;  // By input.
  std::vector<Feed*> active_;               // Those that have columns in this part.
  std::vector<size_t> kept_;

  // The rows of `block_` from `chunk_begin_` to `chunk_end_` are decoded, and those before
  // `next_row_` are in batches.
  TableBlock block_;
  int64_t chunk_begin_ = 0;
  int64_t next_row_ = 0;
  int64_t chunk_end_ = 0;
  int64_t rows_read_ = 0;  // Of all parts.
  bool has_begun_ = false;
  bool at_end_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSource>> OpenTableSource(TableInput table,
                                                             const Signature& signature,
                                                             const SourceOptions& options) {
  if (options.batch_size.value_or(1) < 1)
    return absl::InvalidArgumentError("--batch_size must be at least 1");
  SourceInfo info = {table.name(), table.parts()};
  // A missing column is reported when the part is bound.
  for (const size_t column : FindKept(table.info(), options).value_or(std::vector<size_t>()))
    info.kept.push_back(table.info().schema.children[column]);
  const std::string first_part = table.info().name;
  auto source =
      std::make_unique<TableSource>(std::move(info), std::move(table), signature, options);
  LARDER_RETURN_IF_ERROR(Annotate(source->BindPart(), first_part));
  return source;
}

}  // namespace larder
