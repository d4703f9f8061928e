#include "flow/row_form.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/tensors.h"

namespace larder {
namespace {

template <typename List>
void MoveElement(int from, int to, List& list) {
  const auto element = list[from];
  list.erase(list.begin() + from);
  list.insert(list.begin() + to, element);
}

int64_t LinesIn(const Tensor& stack) { return stack.shape().size() > 1 ? stack.shape()[1] : 1; }

// `stack` is [entries] or [entries, lines].
template <typename Integer>
Tensor ReadLine(const Tensor& stack, const BagSpec& bag) {
  const absl::Span<const Integer> entries = stack.values<Integer>();
  std::vector<int64_t> offsets(bag.holds_lengths ? 1 : 0);
  for (size_t at = bag.line; at < entries.size(); at += LinesIn(stack)) {
    // A sum that wraps around gives offsets that decrease, which every reader refuses.
    const uint64_t before = bag.holds_lengths ? offsets.back() : 0;
    offsets.push_back(static_cast<int64_t>(before + entries[at]));
  }
  return Tensor::Of<int64_t>({std::ssize(offsets)}, offsets);
}

template <typename Integer>
bool WriteLine(absl::Span<const int64_t> offsets, const BagSpec& bag, const Tensor& stack) {
  const absl::Span<Integer> entries = stack.values<Integer>();
  for (int64_t i = 0; i < stack.shape()[0]; ++i) {
    const int64_t entry = bag.holds_lengths ? offsets[i + 1] - offsets[i] : offsets[i];
    if (!std::in_range<Integer>(entry)) return false;
    entries[i * LinesIn(stack) + bag.line] = static_cast<Integer>(entry);
  }
  return true;
}

}  // namespace

RowForm::RowForm(Signature model) : model_(std::move(model)), signature_(model_) {
  for (TensorSpec& input : signature_.inputs) {
    const int axis = input.row_axis.value_or(0);
    if (axis == 0) continue;
    // `holds_ids` describes positions along the last axis. Another axis becomes the last, so all
    // its positions are marked alike.
    if (axis + 1 == std::ssize(input.axes) && !input.holds_ids.empty()) input.holds_ids = {true};
    MoveElement(axis, 0, input.axes);
    input.row_axis = 0;
  }
  for (BagSpec& bag : signature_.bags) {
    if (bag.holds_lengths || model_.inputs[bag.offsets].axes.size() == 2) AddLine(bag);
  }
}

void RowForm::AddLine(BagSpec& bag) {
  auto line = std::ranges::find_if(lines_, [&](const Line& known) {
    return known.bag.offsets == bag.offsets && known.bag.line == bag.line;
  });
  if (line == lines_.end()) {
    const TensorSpec& given = model_.inputs[bag.offsets];
    AxisSpec axis = given.axes[given.row_axis.value_or(0)];
    if (bag.holds_lengths) axis = {axis.size.has_value() ? *axis.size + 1 : axis.size};
    line = lines_.insert(line, {bag, bag.offsets});
    if (bag.line > 0) {
      line->position = static_cast<int>(signature_.inputs.size());
      signature_.inputs.emplace_back();
    }
    signature_.inputs[line->position] = {given.name, DType::kInt64, {axis}};
  }
  bag = {line->position, bag.values, bag.has_end || bag.holds_lengths};
}

absl::StatusOr<RowForm::Tensors> RowForm::ToRows(Tensors inputs) const {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const auto is_in_input = [&](const Line& line) { return line.bag.offsets == i; };
    if (model_.inputs[i].row_axis <= 0 && std::ranges::none_of(lines_, is_in_input)) continue;
    TensorSpec spec = model_.inputs[i];
    spec.axes[spec.row_axis.value_or(0)] = {.name = "rows"};
    LARDER_RETURN_IF_ERROR(CheckInputs({.inputs = {spec}}, {inputs[i]}));
    LARDER_ASSIGN_OR_RETURN(inputs[i], MoveAxis(inputs[i], spec.row_axis.value_or(0), 0));
  }
  if (lines_.empty()) return inputs;
  Tensors rows = inputs;
  rows.resize(signature_.inputs.size());
  for (const auto& [bag, position] : lines_) {
    const Tensor& stack = inputs[bag.offsets];
    rows[position] = stack.type() == DType::kInt32 ? ReadLine<int32_t>(stack, bag)
                                                   : ReadLine<int64_t>(stack, bag);
  }
  return rows;
}

absl::StatusOr<RowForm::Tensors> RowForm::FromRows(Tensors rows) const {
  const Tensors given = lines_.empty() ? Tensors() : rows;
  rows.resize(model_.inputs.size());
  for (const auto& [bag, position] : lines_) {
    if (bag.line > 0) continue;
    const TensorSpec& spec = model_.inputs[position];
    Shape shape = {given[position].shape()[0] - (bag.holds_lengths ? 1 : 0)};
    if (spec.axes.size() == 2) shape.push_back(*spec.axes[1 - spec.row_axis.value_or(0)].size);
    LARDER_ASSIGN_OR_RETURN(rows[position], Tensor::Allocate(spec.type, std::move(shape)));
  }
  for (const auto& [bag, position] : lines_) {
    const Tensor& stack = rows[bag.offsets];
    const auto write = stack.type() == DType::kInt32 ? WriteLine<int32_t> : WriteLine<int64_t>;
    if (write(given[position].values<int64_t>(), bag, stack)) continue;
    return absl::InvalidArgumentError(absl::StrCat("a batch has more ids than input '",
                                                   model_.inputs[bag.offsets].name, "' can count"));
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (const int axis = model_.inputs[i].row_axis.value_or(0); axis > 0) {
      LARDER_ASSIGN_OR_RETURN(rows[i], MoveAxis(rows[i], 0, axis));
    }
  }
  return rows;
}

Shape RowForm::SizesWithinRows(absl::Span<const Tensor> inputs) const {
  Shape sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int axis = 0; axis < std::ssize(inputs[i].shape()); ++axis) {
      if (axis != model_.inputs[i].row_axis) sizes.push_back(inputs[i].shape()[axis]);
    }
  }
  return sizes;
}

absl::StatusOr<RowForm::Tensors> RowForm::Join(absl::Span<const Tensors* const> requests) const {
  const auto has_later_rows = [](const TensorSpec& input) { return input.row_axis > 0; };
  if (lines_.empty() && std::ranges::none_of(model_.inputs, has_later_rows))
    return JoinRequests(signature_, requests);
  std::vector<Tensors> parts(requests.size());
  std::vector<const Tensors*> pointers;
  for (size_t i = 0; i < parts.size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(parts[i], ToRows(*requests[i]));
    pointers.push_back(&parts[i]);
  }
  LARDER_ASSIGN_OR_RETURN(Tensors joined, JoinRequests(signature_, pointers));
  return FromRows(std::move(joined));
}

absl::StatusOr<Tensor> MoveAxis(const Tensor& tensor, int from, int to) {
  if (from == to) return tensor;
  // The move transposes a matrix whose elements are runs of the axes that stay behind.
  const auto size_of = [&](int begin, int64_t end) {
    return std::accumulate(tensor.shape().begin() + begin, tensor.shape().begin() + end, int64_t{1},
                           std::multiplies());
  };
  const int end = std::max(from, to) + 1;
  const int64_t height = size_of(0, std::max(from, 1));
  const int64_t width = size_of(std::max(from, 1), end);
  const int64_t run = size_of(end, std::ssize(tensor.shape()));
  Shape shape = tensor.shape();
  MoveElement(from, to, shape);
  LARDER_ASSIGN_OR_RETURN(Tensor moved, Tensor::Allocate(tensor.type(), std::move(shape)));
  const auto transpose = [&](const auto* source, auto* target, int64_t count) {
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column, source += count)
        std::copy_n(source, count, target + (column * height + row) * count);
    }
  };
  if (tensor.type() == DType::kString) {
    transpose(tensor.values<std::string>().data(), moved.values<std::string>().data(), run);
  } else {
    transpose(static_cast<const std::byte*>(tensor.data()), static_cast<std::byte*>(moved.data()),
              run * static_cast<int64_t>(SizeOf(tensor.type())));
  }
  return moved;
}

}  // namespace larder
