#include "flow/io/batches/arrow/arrow_feed.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "flow/io/batches/input_values.h"
#include "flow/io/formats/text.h"
#include "flow/tensors.h"

namespace larder {
namespace {

template <size_t kBytes>
void ScatterNumbers(const Tensor& from, absl::Span<int64_t> places, const Tensor& to) {
  const char* value = static_cast<const char*>(from.data());
  char* const target = static_cast<char*>(to.data());
  for (int64_t& place : places) {
    std::memcpy(target + place++ * kBytes, value, kBytes);
    value += kBytes;
  }
}

// Moves element i of `from` to position places[i] of `to`, and then advances each place.
void Scatter(const Tensor& from, absl::Span<int64_t> places, const Tensor& to) {
  if (from.type() == DType::kString) {
    std::string* value = from.values<std::string>().data();
    const absl::Span<std::string> target = to.values<std::string>();
    for (int64_t& place : places) target[place++] = std::move(*value++);
    return;
  }
  switch (SizeOf(from.type())) {
    case 1:
      return ScatterNumbers<1>(from, places, to);
    case 2:
      return ScatterNumbers<2>(from, places, to);
    case 4:
      return ScatterNumbers<4>(from, places, to);
    default:
      return ScatterNumbers<8>(from, places, to);
  }
}

}  // namespace

absl::StatusOr<ArrowFeed> ArrowFeed::Create(BoundInput bound, const ArrowField& schema,
                                            const HeaderIndex& header) {
  ArrowFeed feed(std::move(bound));
  const std::vector<size_t>& positions = feed.bound_.columns;
  for (const size_t position : positions) {
    const std::string label = header.LabelOf(position);
    absl::StatusOr<ArrowColumn> values = ArrowColumn::Create(schema.children[position]);
    if (!values.ok()) return Annotate(values.status(), label);
    Column column = {.values = *std::move(values), .label = label, .input = feed.spec()};
    if (positions.size() > 1 && !column.input.holds_ids.empty())
      column.input.holds_ids = {feed.spec().HoldsIdAt(std::ssize(feed.columns_))};
    LARDER_RETURN_IF_ERROR(Annotate(feed.CheckType(column), label));
    feed.columns_.push_back(std::move(column));
  }
  return feed;
}

absl::Status ArrowFeed::CheckType(const Column& column) const {
  const bool has_lists = column.values.depth() > 0;
  if (bound_.columns.size() > 1 && has_lists) {
    return absl::InvalidArgumentError(absl::StrCat("holds lists, but input ", Quoted(spec().name),
                                                   " has several columns for its values"));
  }
  const DType type = column.values.type().value_or(spec().type);
  if ((type == DType::kString) == (spec().type == DType::kString)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "holds ", type == DType::kString ? "strings" : "numbers", ", but input ", Quoted(spec().name),
      " is ", spec().TypeString(), "; cast the column to that type"));
}

absl::Status ArrowFeed::Reset(const ArrowData& record_batch, int64_t first_row) {
  first_row_ = first_row;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ArrowData& whole = record_batch.children[bound_.columns[i]];
    LARDER_RETURN_IF_ERROR(
        Annotate(columns_[i].values.Reset(whole.Slice(record_batch.offset, record_batch.length)),
                 columns_[i].label));
  }
  return absl::OkStatus();
}

int64_t ArrowFeed::FindRaggedRow(int64_t begin, int64_t end) const {
  if (!bound_.shape.is_sequence() || columns_.size() > 1) return end;
  const ArrowColumn& column = columns_.front().values;
  const auto length_of = [&](int64_t row) { return column.Start(row + 1) - column.Start(row); };
  const int64_t length = rows_ > 0 ? count_ / rows_ : length_of(begin);
  while (begin < end && length_of(begin) == length) ++begin;
  return begin;
}

int64_t ArrowFeed::BytesWith(int64_t begin, int64_t end) const {
  const ArrowColumn& column = columns_.front().values;
  const int64_t added = (column.Start(end) - column.Start(begin)) * std::ssize(columns_);
  const int64_t offsets = bound_.shape.is_bag() ? rows_ + end - begin : 0;
  return static_cast<int64_t>((count_ + added) * SizeOf(spec().type) + offsets * sizeof(int64_t));
}

absl::Status ArrowFeed::AddRows(int64_t begin, int64_t end) {
  LARDER_RETURN_IF_ERROR(columns_.size() == 1 ? AddFromOneColumn(begin, end)
                                              : AddFromManyColumns(begin, end));
  rows_ += end - begin;
  count_ += pieces_.back().element_count();
  return absl::OkStatus();
}

absl::Status ArrowFeed::AddFromOneColumn(int64_t begin, int64_t end) {
  const Column& column = columns_.front();
  const ArrowColumn& values = column.values;
  const int64_t first_null = values.FindNull(begin, end);
  const int64_t checked_end =
      values.has_fixed_shape() ? std::min(begin + 1, first_null) : first_null;
  for (int64_t row = begin; row < checked_end; ++row) {
    if (const absl::Status status = CheckRow(column, row); !status.ok())
      return At(column, row, status);
  }
  if (first_null < end) return RefuseNull(column, first_null);

  LARDER_ASSIGN_OR_RETURN(pieces_.emplace_back(), Convert(column, begin, end));
  if (!bound_.shape.is_bag()) return absl::OkStatus();
  const int64_t shift = count_ - values.Start(begin);
  for (int64_t row = begin; row < end; ++row) bounds_.push_back(values.Start(row + 1) + shift);
  return absl::OkStatus();
}

absl::Status ArrowFeed::CheckRow(const Column& column, int64_t row) const {
  if (column.values.depth() > 1) {
    const std::optional<Shape> lengths = column.values.ShapeOf(row);
    if (!lengths.has_value())
      return absl::InvalidArgumentError("the value has inner lists of unequal length");
    LARDER_RETURN_IF_ERROR(bound_.shape.CheckNesting(*lengths));
  }
  if (bound_.shape.is_bag()) return absl::OkStatus();
  return bound_.shape.CheckLength(column.values.Start(row + 1) - column.values.Start(row));
}

// Each column gives one value to each row, except that a bag skips nulls.
absl::Status ArrowFeed::AddFromManyColumns(int64_t begin, int64_t end) {
  std::vector<int64_t> lengths(end - begin, std::ssize(columns_));
  for (const Column& column : columns_) {
    for (int64_t row = begin; (row = column.values.FindNull(row, end)) < end; ++row) {
      if (!bound_.shape.is_bag()) return RefuseNull(column, row);
      --lengths[row - begin];
    }
  }
  // Where each row's next value goes.
  std::vector<int64_t> places(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), places.begin(), int64_t{0});
  LARDER_ASSIGN_OR_RETURN(Tensor piece,
                          Tensor::Allocate(spec().type, {places.back() + lengths.back()}));
  for (const Column& column : columns_) {
    for (int64_t row = begin, stop = 0; row < end; row = stop + 1) {
      stop = column.values.FindNull(row, end);
      if (stop == row) continue;
      LARDER_ASSIGN_OR_RETURN(const Tensor run, Convert(column, row, stop));
      Scatter(run, absl::MakeSpan(places).subspan(row - begin, stop - row), piece);
    }
  }
  pieces_.push_back(std::move(piece));
  if (!bound_.shape.is_bag()) return absl::OkStatus();
  for (const int64_t row_end : places) bounds_.push_back(count_ + row_end);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ArrowFeed::Convert(const Column& column, int64_t begin, int64_t end) const {
  // Lists that are all empty often have the null type for their items.
  if (!column.values.type().has_value()) return Tensor::Allocate(spec().type, {0});
  absl::StatusOr<Tensor> values = column.values.Read(begin, end);
  if (values.ok()) {
    values = ConvertForInput(*values, column.input, [&](int64_t element) {
      return first_row_ + column.values.RowOf(column.values.Start(begin) + element);
    });
  }
  if (!values.ok()) return Annotate(values.status(), column.label);
  return values;
}

absl::Status ArrowFeed::RefuseNull(const Column& column, int64_t row) const {
  const bool has_lists = column.values.depth() > 0;
  return At(column, row,
            absl::InvalidArgumentError(
                absl::StrCat("the value is null", has_lists ? " or holds a null" : "",
                             ", and Larder fills in no missing value",
                             bound_.shape.is_bag() ? "; give [] for an empty bag" : "")));
}

absl::Status ArrowFeed::At(const Column& column, int64_t row, const absl::Status& status) const {
  return Annotate(status, absl::StrCat(column.label, ": row ", first_row_ + row));
}

absl::StatusOr<Tensor> ArrowFeed::TakeBatch() {
  Shape shape = bound_.shape.BatchShape(std::exchange(rows_, 0), std::exchange(count_, 0));
  const std::vector<Tensor> pieces = std::exchange(pieces_, {});
  bounds_.resize(1);
  if (pieces.size() == 1) {
    return Tensor::Borrow(spec().type, std::move(shape), pieces.front().data(),
                          std::make_shared<Tensor>(pieces.front()));
  }
  LARDER_ASSIGN_OR_RETURN(Tensor joined, Tensor::Allocate(spec().type, std::move(shape)));
  char* next = static_cast<char*>(joined.data());
  for (const Tensor& piece : pieces) {
    CopyElements(piece, next);
    next += piece.byte_size();
  }
  return joined;
}

}  // namespace larder
