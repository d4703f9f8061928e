// An encoded row starts with int64 values: the lengths of its sequences, its row number in the
// input, and its RowPlace. Then come the row's elements of each input that has rows or bag
// values. A bag's elements follow their count.

#include "flow/model/train/job/row_codec.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

void Put(int64_t number, std::string& row) {
  row.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

int64_t Take(const char*& cursor) {
  int64_t number = 0;
  std::memcpy(&number, cursor, sizeof(number));
  cursor += sizeof(number);
  return number;
}

bool HasElements(const InputRole& role) {
  return role.kind == InputRole::kRows || role.kind == InputRole::kBagValues;
}

// Returns the size of one position along the first axis.
size_t BytesOfItem(DType type, const Shape& shape) {
  return std::accumulate(shape.begin() + 1, shape.end(), SizeOf(type), std::multiplies());
}

bool Fits(const TensorSpec& spec, const Shape& shape) {
  if (shape.size() != spec.axes.size()) return false;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (spec.axes[axis].size.value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

absl::Status ShapeMismatchError(const TensorSpec& spec, const Batch& batch, size_t input) {
  return absl::InvalidArgumentError(
      absl::StrCat("input ", Quoted(spec.name), ", ", spec.TypeString(), ", cannot be ",
                   ShapeToString(batch.inputs[input].shape()), " for ", batch.rows, " rows"));
}

}  // namespace

RowCodec::RowCodec(const Signature& signature)
    : form_(signature),
      specs_(form_.signature().inputs),
      layout_(RowLayout::Of(form_.signature())) {}

absl::StatusOr<std::vector<int64_t>> RowCodec::BoundsOf(const Batch& batch, size_t input) const {
  const Shape& shape = batch.inputs[input].shape();
  const int offsets = layout_.inputs[input].offsets;
  if (!Fits(specs_[input], shape) || (offsets < 0 && shape[0] != batch.rows))
    return ShapeMismatchError(specs_[input], batch, input);
  std::vector<int64_t> bounds(batch.rows + 1, shape[0]);
  if (offsets < 0) {
    std::iota(bounds.begin(), bounds.end(), 0);
    return bounds;
  }
  if (batch.inputs[offsets].shape() !=
      Shape{batch.rows + (layout_.inputs[offsets].has_end ? 1 : 0)})
    return ShapeMismatchError(specs_[offsets], batch, offsets);
  LARDER_ASSIGN_OR_RETURN(const Tensor starts,
                          ConvertWithoutLoss(batch.inputs[offsets], DType::kInt64));
  std::ranges::copy(starts.values<int64_t>(), bounds.begin());
  if (bounds.front() >= 0 && std::ranges::is_sorted(bounds) && bounds.back() == shape[0])
    return bounds;
  return absl::InvalidArgumentError(absl::StrCat("the offsets in ", Quoted(specs_[offsets].name),
                                                 " do not divide ", Quoted(specs_[input].name),
                                                 " into bags"));
}

absl::Status RowCodec::Split(Batch batch, std::vector<std::string>& rows) {
  struct InputSlices {
    bool is_bag;
    const char* data;
    size_t item_bytes;
    std::vector<int64_t> bounds;
  };
  LARDER_ASSIGN_OR_RETURN(batch.inputs, form_.ToRows(std::move(batch.inputs)));
  fraction_read_ = batch.fraction_read;
  has_places_ |= !batch.places.empty();
  std::vector<InputSlices> parts;
  std::string row;
  shared_.resize(specs_.size());
  for (size_t input = 0; input < specs_.size(); ++input) {
    const Tensor& tensor = batch.inputs[input];
    const InputRole& role = layout_.inputs[input];
    if (role.kind == InputRole::kShared) shared_[input] = tensor;
    if (!HasElements(role)) continue;
    LARDER_ASSIGN_OR_RETURN(std::vector<int64_t> bounds, BoundsOf(batch, input));
    parts.push_back({role.kind == InputRole::kBagValues, static_cast<const char*>(tensor.data()),
                     BytesOfItem(tensor.type(), tensor.shape()), std::move(bounds)});
    for (size_t axis = 1; axis < tensor.shape().size(); ++axis) {
      if (!specs_[input].axes[axis].size.has_value()) Put(tensor.shape()[axis], row);
    }
  }
  shape_bytes_ = row.size();
  for (int64_t i = 0; i < batch.rows; ++i) {
    row.resize(shape_bytes_);
    Put(batch.RowInInput(i), row);
    Put(has_places_ ? std::bit_cast<int64_t>(batch.places[i]) : 0, row);
    for (const InputSlices& part : parts) {
      const int64_t items = part.bounds[i + 1] - part.bounds[i];
      if (part.is_bag) Put(items, row);
      row.append(part.data + part.bounds[i] * part.item_bytes, items * part.item_bytes);
    }
    rows.push_back(row);
  }
  return absl::OkStatus();
}

absl::StatusOr<Batch> RowCodec::Join(absl::Span<const std::string> rows) const {
  Batch batch{.inputs = shared_, .rows = std::ssize(rows), .fraction_read = fraction_read_};
  std::vector<const char*> cursors;
  for (const std::string& row : rows) {
    const char*& cursor = cursors.emplace_back(row.data() + shape_bytes_);
    batch.picked_rows.push_back(Take(cursor));
    if (const int64_t place = Take(cursor); has_places_)
      batch.places.push_back(std::bit_cast<RowPlace>(place));
  }
  const char* lengths = rows.front().data();
  std::vector<int64_t> bounds(rows.size() + 1);
  for (size_t input = 0; input < specs_.size(); ++input) {
    const InputRole& role = layout_.inputs[input];
    if (!HasElements(role)) continue;
    const bool is_bag = role.kind == InputRole::kBagValues;
    for (size_t i = 0; i < rows.size(); ++i)
      bounds[i + 1] = bounds[i] + (is_bag ? Take(cursors[i]) : 1);
    Shape shape = {bounds.back()};
    for (const AxisSpec& axis : absl::MakeConstSpan(specs_[input].axes).subspan(1))
      shape.push_back(axis.size.has_value() ? *axis.size : Take(lengths));
    const size_t item_bytes = BytesOfItem(specs_[input].type, shape);
    LARDER_ASSIGN_OR_RETURN(batch.inputs[input], Tensor::Allocate(specs_[input].type, shape));
    char* to = static_cast<char*>(batch.inputs[input].data());
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t bytes = (bounds[i + 1] - bounds[i]) * item_bytes;
      to = std::copy_n(cursors[i], bytes, to);
      cursors[i] += bytes;
    }
    if (!is_bag) continue;
    const int64_t count = batch.rows + (layout_.inputs[role.offsets].has_end ? 1 : 0);
    LARDER_ASSIGN_OR_RETURN(
        batch.inputs[role.offsets],
        ConvertWithoutLoss(Tensor::Of<int64_t>({count}, absl::MakeConstSpan(bounds).first(count)),
                           specs_[role.offsets].type));
  }
  LARDER_ASSIGN_OR_RETURN(batch.inputs, form_.FromRows(std::move(batch.inputs)));
  return batch;
}

}  // namespace larder
