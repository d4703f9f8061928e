#include "flow/io/batches/npy/npy_source.h"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/input_values.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

struct ArrayRows {
  int64_t begin;
  int64_t end;
};

// Lets an array of shape [n, 1] feed an input of shape [n], and the reverse.
Shape FittedShape(Shape shape, const TensorSpec& spec) {
  if (spec.any_rank) return shape;
  if (spec.axes.size() == 1 && shape.size() == 2 && shape[1] == 1) {
    shape.pop_back();
  } else if (spec.axes.size() == 2 && spec.axes[1].size == 1 && shape.size() == 1) {
    shape.push_back(1);
  }
  return shape;
}

// Views the tensor's bytes with the input's axes, without copying them.
Tensor Fitted(const Tensor& read, const TensorSpec& spec) {
  Shape shape = FittedShape(read.shape(), spec);
  if (shape == read.shape()) return read;
  return Tensor::Borrow(spec.type, std::move(shape), read.data(), std::make_shared<Tensor>(read));
}

class NpySource final : public BatchSource {
 public:
  NpySource(std::string name, std::vector<NpyReader> files, const Signature& signature)
      : name_(std::move(name)),
        files_(std::move(files)),
        signature_(signature),
        layout_(RowLayout::Of(signature)) {
    for (size_t i = 0; i < files_.size() && !counter_.has_value(); ++i) {
      if (HasRows(i) && RowAxisOf(i) < files_[i].shape().size() &&
          !HasOtherRows(signature, signature.inputs[i]))
        counter_ = i;
    }
    rows_ = counter_.has_value() ? RowsIn(*counter_) : 1;
    batch_size_ = rows_;
  }

  absl::Status SplitInto(int64_t batch_size);

  const std::string& name() const override { return name_; }
  absl::StatusOr<std::optional<Batch>> Next() override;

 private:
  bool HasRows(size_t input) const {
    const InputRole::Kind kind = layout_.inputs[input].kind;
    return kind == InputRole::kRows || kind == InputRole::kBagOffsets;
  }
  int64_t EndsIn(size_t input) const { return layout_.inputs[input].has_end ? 1 : 0; }
  size_t RowAxisOf(size_t input) const { return signature_.inputs[input].row_axis.value_or(0); }
  int64_t RowsIn(size_t input) const {
    return std::max<int64_t>(files_[input].shape()[RowAxisOf(input)] - EndsIn(input), 0);
  }
  DType TypeOf(size_t input) const { return signature_.inputs[input].type; }

  absl::Status CheckSplittableShape(size_t input) const;
  // Reads the whole file if `rows` is nullopt.
  absl::StatusOr<Tensor> Read(size_t input, std::optional<ArrayRows> rows) const;
  absl::Status ReadPart(size_t input, Batch& batch) const;
  absl::Status ReadBags(size_t input, Batch& batch) const;

  std::string name_;
  std::vector<NpyReader> files_;
  Signature signature_;
  RowLayout layout_;
  std::optional<size_t> counter_;  // The input whose row axis gives `rows_`.
  int64_t rows_ = 0;
  int64_t batch_size_ = 0;
  int64_t next_row_ = 0;
  bool at_end_ = false;
};

absl::Status NpySource::SplitInto(int64_t batch_size) {
  const auto fits = [&](size_t input) {
    return !HasRows(input) || RowAxisOf(input) >= files_[input].shape().size() ||
           HasOtherRows(signature_, signature_.inputs[input]) || RowsIn(input) <= batch_size;
  };
  if (std::ranges::all_of(std::views::iota(size_t{0}, files_.size()), fits))
    return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(Annotate(CheckSplittable(signature_, layout_), name_));
  for (size_t i = 0; i < files_.size(); ++i) LARDER_RETURN_IF_ERROR(CheckSplittableShape(i));
  batch_size_ = batch_size;
  return absl::OkStatus();
}

absl::Status NpySource::CheckSplittableShape(size_t input) const {
  const NpyReader& file = files_[input];
  const TensorSpec& spec = signature_.inputs[input];
  const InputRole& role = layout_.inputs[input];
  if (role.kind == InputRole::kShared) return absl::OkStatus();
  if (FittedShape(file.shape(), spec).size() != spec.axes.size() || spec.axes.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(file.path(), ": has shape ",
                                                   ShapeToString(file.shape()), ", but input ",
                                                   Quoted(spec.name), " is ", spec.TypeString()));
  }
  if (role.kind == InputRole::kRows && HasOtherRows(signature_, spec)) {
    return absl::FailedPreconditionError(absl::StrCat(
        file.path(), ": input ", Quoted(spec.name), ", ", spec.TypeString(),
        ", does not have a row for each output row, so the rows cannot be split into batches"));
  }
  // Inputs that are split at the same positions must have the same length.
  size_t peer = counter_.value_or(input);
  if (role.kind == InputRole::kBagValues) {
    peer = std::ranges::find(layout_.inputs, role.offsets, &InputRole::offsets) -
           layout_.inputs.begin();
  }
  if (RowsIn(input) == RowsIn(peer)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(file.path(), ": has ", RowsIn(input), " rows, but input ",
                   Quoted(signature_.inputs[peer].name), " has ", RowsIn(peer)));
}

absl::StatusOr<std::optional<Batch>> NpySource::Next() {
  if (at_end_) return std::nullopt;
  Batch batch{.inputs = std::vector<Tensor>(files_.size()),
              .first_row = next_row_,
              .rows = std::min(batch_size_, rows_ - next_row_),
              .whole = batch_size_ == rows_};
  for (size_t i = 0; i < files_.size(); ++i) LARDER_RETURN_IF_ERROR(ReadPart(i, batch));
  next_row_ += batch.rows;
  at_end_ = next_row_ == rows_;
  batch.fraction_read = at_end_ ? 1 : static_cast<double>(next_row_) / static_cast<double>(rows_);
  return batch;
}

absl::StatusOr<Tensor> NpySource::Read(size_t input, std::optional<ArrayRows> rows) const {
  const NpyReader& file = files_[input];
  const TensorSpec& spec = signature_.inputs[input];
  LARDER_ASSIGN_OR_RETURN(const Tensor read,
                          rows.has_value() ? file.ReadRows(rows->begin, rows->end, file.type())
                                           : file.ReadAll(file.type()));
  const absl::StatusOr<Tensor> converted = ConvertForInput(read, spec, [&](int64_t element) {
    return (rows.has_value() ? rows->begin : 0) + RowHolding(read, element);
  });
  if (!converted.ok()) return Annotate(converted.status(), file.path());
  return Fitted(*converted, spec);
}

absl::Status NpySource::ReadPart(size_t input, Batch& batch) const {
  const InputRole::Kind kind = layout_.inputs[input].kind;
  if (batch.whole || kind == InputRole::kShared) {
    LARDER_ASSIGN_OR_RETURN(batch.inputs[input], Read(input, std::nullopt));
  } else if (kind == InputRole::kRows) {
    LARDER_ASSIGN_OR_RETURN(batch.inputs[input],
                            Read(input, ArrayRows{batch.first_row, batch.first_row + batch.rows}));
  } else if (kind == InputRole::kBagValues) {
    return ReadBags(input, batch);
  }
  return absl::OkStatus();
}

// Reads the batch's part of a bag's values, and also fills in the bag's offsets input.
absl::Status NpySource::ReadBags(size_t input, Batch& batch) const {
  const int offsets = layout_.inputs[input].offsets;
  const int64_t total = files_[input].shape()[0];
  // The offset of the row after the batch says where the batch's last bag ends.
  const int64_t end_row = std::min(batch.first_row + batch.rows + 1, rows_ + EndsIn(offsets));
  LARDER_ASSIGN_OR_RETURN(const Tensor read,
                          files_[offsets].ReadRows(batch.first_row, end_row, DType::kInt64));
  const absl::Span<int64_t> starts = read.values<int64_t>();
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t least = i == 0 ? 0 : starts[i - 1];
    if (least <= starts[i] && starts[i] <= total) continue;
    std::string fault = starts[i] < 0 ? "is negative" : absl::StrCat("decreases from ", least);
    if (starts[i] > total) {
      fault = absl::StrCat("overruns the ", total, " values of ",
                           Quoted(signature_.inputs[input].name));
    }
    return absl::InvalidArgumentError(absl::StrCat(
        files_[offsets].path(), ": row ", batch.first_row + i, ": offset ", starts[i], " ", fault));
  }
  if (end_row > rows_ && starts.back() != total) {
    return absl::InvalidArgumentError(
        absl::StrCat(files_[offsets].path(), ": the last offset is ", starts.back(), ", but ",
                     Quoted(signature_.inputs[input].name), " has ", total, " values"));
  }
  const int64_t begin = starts.front();
  const int64_t end = std::ssize(starts) > batch.rows ? starts.back() : total;
  for (int64_t& start : starts) start -= begin;
  LARDER_ASSIGN_OR_RETURN(batch.inputs[input], Read(input, ArrayRows{begin, end}));
  LARDER_ASSIGN_OR_RETURN(const Tensor rebased,
                          ConvertWithoutLoss(read.Rows(0, batch.rows + EndsIn(offsets)),
                                             TypeOf(offsets), batch.first_row));
  batch.inputs[offsets] = Fitted(rebased, signature_.inputs[offsets]);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSource>> OpenNpySource(std::string name,
                                                           const std::vector<std::string>& paths,
                                                           const Signature& signature,
                                                           std::optional<int64_t> batch_size) {
  std::vector<NpyReader> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    absl::StatusOr<NpyReader> file = NpyReader::Open(paths[i]);
    if (absl::IsNotFound(file.status())) {
      return absl::NotFoundError(absl::StrCat(paths[i], ": is missing; the model needs input ",
                                              Quoted(signature.inputs[i].name), ", ",
                                              signature.inputs[i].TypeString()));
    }
    LARDER_RETURN_IF_ERROR(file.status());
    files.push_back(*std::move(file));
  }
  auto source = std::make_unique<NpySource>(std::move(name), std::move(files), signature);
  if (batch_size.has_value()) LARDER_RETURN_IF_ERROR(source->SplitInto(*batch_size));
  return source;
}

}  // namespace larder
