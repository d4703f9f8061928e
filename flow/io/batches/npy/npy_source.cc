#include "flow/io/batches/npy/npy_source.h"

#include <algorithm>
#include <cstddef>
#include <limits>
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
#include "flow/row_form.h"
#include "flow/tensors.h"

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

class NpySource final : public BatchSource {
 public:
  NpySource(std::string name, std::vector<NpyReader> files, const Signature& signature)
      : BatchSource({std::move(name)}),
        files_(std::move(files)),
        form_(signature),
        layout_(RowLayout::Of(signature_)) {
    for (size_t i = 0; i < files_.size() && !counter_.has_value(); ++i) {
      if (HasRows(i) && RowAxisOf(i) < files_[i].shape().size() &&
          !HasOtherRows(signature_, signature_.inputs[i]))
        counter_ = i;
    }
    rows_ = counter_.has_value() ? RowsIn(*counter_) : 1;
    batch_size_ = rows_;
  }

  absl::Status SplitInto(int64_t batch_size);

  absl::StatusOr<std::optional<Batch>> Next() override;

 private:
  bool HasRows(size_t input) const {
    const InputRole::Kind kind = layout_.inputs[input].kind;
    return kind == InputRole::kRows || kind == InputRole::kBagOffsets;
  }
  int64_t EndsIn(size_t input) const {
    return std::ranges::any_of(form_.model().bags, [&](const BagSpec& bag) {
      return std::cmp_equal(bag.offsets, input) && bag.has_end;
    });
  }
  size_t RowAxisOf(size_t input) const { return form_.model().inputs[input].row_axis.value_or(0); }
  int64_t RowsIn(size_t input) const {
    return std::max<int64_t>(files_[input].shape()[RowAxisOf(input)] - EndsIn(input), 0);
  }

  absl::Status CheckSplittableShape(size_t input) const;
  // Reads the whole file if `rows` is nullopt.
  absl::StatusOr<Tensor> Read(size_t input, std::optional<ArrayRows> rows) const;
  absl::Status ReadPart(Batch& batch);
  absl::Status ReadBags(size_t offsets, const Batch& batch, std::vector<Tensor>& rows);

  std::vector<NpyReader> files_;
  const RowForm form_;
  const Signature& signature_ = form_.signature();
  const RowLayout layout_;
  // By input of offsets in row form, the number of values in the earlier batches' bags.
  std::vector<int64_t> values_read_ = std::vector<int64_t>(signature_.inputs.size());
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
  LARDER_RETURN_IF_ERROR(Annotate(CheckSplittable(signature_, layout_), name()));
  for (size_t i = 0; i < files_.size(); ++i) LARDER_RETURN_IF_ERROR(CheckSplittableShape(i));
  batch_size_ = batch_size;
  return absl::OkStatus();
}

absl::Status NpySource::CheckSplittableShape(size_t input) const {
  const NpyReader& file = files_[input];
  const TensorSpec& spec = signature_.inputs[input];
  const InputRole& role = layout_.inputs[input];
  if (role.kind == InputRole::kShared) return absl::OkStatus();
  const TensorSpec& given = form_.model().inputs[input];
  if (FittedShape(file.shape(), given).size() != given.axes.size() || given.axes.empty() ||
      RowAxisOf(input) >= file.shape().size()) {
    return absl::InvalidArgumentError(absl::StrCat(file.path(), ": has shape ",
                                                   ShapeToString(file.shape()), ", but input ",
                                                   Quoted(given.name), " is ", given.TypeString()));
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
  for (size_t i = 0; batch.whole && i < files_.size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(batch.inputs[i], Read(i, std::nullopt));
  }
  if (!batch.whole) LARDER_RETURN_IF_ERROR(ReadPart(batch));
  next_row_ += batch.rows;
  at_end_ = next_row_ == rows_;
  batch.fraction_read = at_end_ ? 1 : static_cast<double>(next_row_) / static_cast<double>(rows_);
  return batch;
}

absl::StatusOr<Tensor> NpySource::Read(size_t input, std::optional<ArrayRows> rows) const {
  const NpyReader& file = files_[input];
  const TensorSpec& spec = form_.model().inputs[input];
  const size_t axis = RowAxisOf(input);
  LARDER_ASSIGN_OR_RETURN(const Tensor read, rows.has_value()
                                                 ? file.ReadAlong(axis, rows->begin, rows->end)
                                                 : file.ReadAll(file.type()));
  const absl::StatusOr<Tensor> converted = ConvertForInput(read, spec, [&](int64_t element) {
    return (rows.has_value() && axis == 0 ? rows->begin : 0) + RowHolding(read, element);
  });
  if (!converted.ok()) return Annotate(converted.status(), file.path());
  return Reshaped(*converted, FittedShape(read.shape(), spec));
}

absl::Status NpySource::ReadPart(Batch& batch) {
  for (size_t i = 0; i < files_.size(); ++i) {
    const InputRole::Kind kind = layout_.inputs[i].kind;
    if (kind == InputRole::kBagValues) continue;
    const auto bag = std::ranges::find(form_.model().bags, static_cast<int>(i), &BagSpec::offsets);
    // The offset of the row after the batch says where the batch's last bag ends.
    const bool has_offsets = kind == InputRole::kBagOffsets && !bag->holds_lengths;
    const int64_t end =
        std::min(batch.first_row + batch.rows + (has_offsets ? 1 : 0), rows_ + EndsIn(i));
    LARDER_ASSIGN_OR_RETURN(
        batch.inputs[i],
        Read(i, kind == InputRole::kShared ? std::nullopt
                                           : std::optional(ArrayRows{batch.first_row, end})));
  }
  absl::StatusOr<std::vector<Tensor>> rows = form_.ToRows(std::move(batch.inputs));
  if (!rows.ok()) return Annotate(rows.status(), name());
  for (size_t offsets = 0; offsets < rows->size(); ++offsets) {
    if (layout_.inputs[offsets].kind == InputRole::kBagOffsets)
      LARDER_RETURN_IF_ERROR(ReadBags(offsets, batch, *rows));
  }
  LARDER_ASSIGN_OR_RETURN(batch.inputs, form_.FromRows(*std::move(rows)));
  return absl::OkStatus();
}

// Reads the batch's part of the values that one vector of offsets divides, and rebases that vector.
absl::Status NpySource::ReadBags(size_t offsets, const Batch& batch, std::vector<Tensor>& rows) {
  const auto bag = std::ranges::find(signature_.bags, static_cast<int>(offsets), &BagSpec::offsets);
  const BagSpec& given = form_.model().bags[bag - signature_.bags.begin()];
  const std::string& path = files_[given.offsets].path();
  const std::string values = Quoted(signature_.inputs[bag->values].name);
  const int64_t total = files_[bag->values].shape()[0];
  LARDER_ASSIGN_OR_RETURN(const Tensor read, ConvertWithoutLoss(rows[offsets], DType::kInt64));
  const absl::Span<int64_t> starts = read.values<int64_t>();
  const int64_t shift = given.holds_lengths ? values_read_[offsets] : 0;
  for (int64_t i = 0, least = 0; i < std::ssize(starts); least = starts[i++]) {
    starts[i] = std::min(starts[i], std::numeric_limits<int64_t>::max() - shift) + shift;
    if (least <= starts[i] && starts[i] <= total) continue;
    std::string fault = starts[i] < 0 ? "is negative" : absl::StrCat("decreases from ", least);
    if (starts[i] > total) fault = absl::StrCat("overruns the ", total, " values of ", values);
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": row ", batch.first_row + i - (given.holds_lengths ? 1 : 0),
                     ": offset ", starts[i], " ", fault));
  }
  if (bag->has_end && batch.first_row + batch.rows == rows_ && starts.back() != total) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": the last offset is ", starts.back(),
                                                   ", but ", values, " has ", total, " values"));
  }
  const ArrayRows part = {starts.front(), std::ssize(starts) > batch.rows ? starts.back() : total};
  values_read_[offsets] = part.end;
  for (int64_t& start : starts) start -= part.begin;
  for (size_t i = 0; i < files_.size(); ++i) {
    if (std::cmp_not_equal(layout_.inputs[i].offsets, offsets)) continue;
    LARDER_ASSIGN_OR_RETURN(rows[i], Read(i, part));
  }
  LARDER_ASSIGN_OR_RETURN(rows[offsets],
                          ConvertWithoutLoss(read.Rows(0, batch.rows + (bag->has_end ? 1 : 0)),
                                             signature_.inputs[offsets].type, batch.first_row));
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
