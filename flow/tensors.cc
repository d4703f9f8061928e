#include "flow/tensors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {
namespace {

using Requests = absl::Span<const std::vector<Tensor>* const>;

template <typename Offset>
absl::StatusOr<Tensor> Rebase(Requests requests, const BagSpec& bag) {
  const int64_t end = bag.has_end ? 1 : 0;
  int64_t rows = 0;
  for (const auto* request : requests) rows += (*request)[bag.offsets].shape()[0] - end;
  LARDER_ASSIGN_OR_RETURN(Tensor merged, Tensor::Allocate(DTypeOf<Offset>(), {rows + end}));
  Offset* next = merged.values<Offset>().data();
  Offset base = 0;
  for (const auto* request : requests) {
    const absl::Span<const Offset> own = (*request)[bag.offsets].template values<Offset>();
    for (const Offset offset : own.first(own.size() - end)) *next++ = base + offset;
    base += static_cast<Offset>((*request)[bag.values].shape()[0]);
  }
  if (bag.has_end) *next = base;
  return merged;
}

absl::StatusOr<Tensor> Concatenate(Requests requests, size_t input) {
  const Tensor& first = (*requests.front())[input];
  Shape shape = first.shape();
  shape[0] = 0;
  for (const auto* request : requests) shape[0] += (*request)[input].shape()[0];
  LARDER_ASSIGN_OR_RETURN(Tensor merged, Tensor::Allocate(first.type(), std::move(shape)));
  auto* next = static_cast<std::byte*>(merged.data());
  for (const auto* request : requests) {
    const Tensor& part = (*request)[input];
    CopyElements(part, next);
    next += part.byte_size();
  }
  return merged;
}

template <typename Offset>
absl::Status CutBag(const BagSpec& bag, absl::Span<const Tensor> inputs, int64_t begin, int64_t end,
                    std::vector<Tensor>& part) {
  const absl::Span<const Offset> all = inputs[bag.offsets].values<Offset>();
  const absl::Span<const Offset> own = all.subspan(begin, end - begin + (bag.has_end ? 1 : 0));
  const int64_t count = inputs[bag.values].shape()[0];
  const int64_t last = end < std::ssize(all) ? all[end] : count;
  if (own.front() < 0 || !std::ranges::is_sorted(own) || own.back() > last || last > count)
    return absl::InvalidArgumentError("the offsets decrease, or overrun their values");
  part[bag.values] = inputs[bag.values].Rows(own.front(), last);
  LARDER_ASSIGN_OR_RETURN(part[bag.offsets],
                          Tensor::Allocate(DTypeOf<Offset>(), {std::ssize(own)}));
  std::ranges::transform(own, part[bag.offsets].values<Offset>().begin(),
                         [&](Offset offset) { return offset - own.front(); });
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckInputs(const Signature& signature, absl::Span<const Tensor> inputs) {
  if (inputs.size() != signature.inputs.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("needs ", signature.inputs.size(), " inputs, not ", inputs.size()));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec& spec = signature.inputs[i];
    const Tensor& input = inputs[i];
    if (input.type() == spec.type && spec.Admits(input.shape())) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("input '", spec.name, "' must be ", spec.TypeString(), ", not ",
                     NameOf(input.type()), ShapeToString(input.shape())));
  }
  return absl::OkStatus();
}

Tensor WithSignedKeys(const TensorSpec& input, Tensor tensor) {
  if (!input.holds_keys || tensor.type() != DType::kUint64) return tensor;
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  return Tensor::Borrow(DType::kInt64, owner->shape(), owner->data(), owner);
}

Tensor Reshaped(Tensor tensor, Shape shape) {
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  return Tensor::Borrow(owner->type(), std::move(shape), owner->data(), owner);
}

bool AreIdentical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  return a.type() == DType::kString ? a.values<std::string>() == b.values<std::string>()
                                    : a.bytes() == b.bytes();
}

void CopyElements(const Tensor& from, void* to) {
  if (from.type() == DType::kString) {
    std::copy_n(static_cast<const std::string*>(from.data()), from.element_count(),
                static_cast<std::string*>(to));
  } else {
    std::copy_n(static_cast<const std::byte*>(from.data()), from.byte_size(),
                static_cast<std::byte*>(to));
  }
}

absl::StatusOr<std::vector<Tensor>> JoinRequests(const Signature& signature, Requests requests) {
  std::vector<const BagSpec*> bags(signature.inputs.size());
  for (const BagSpec& bag : signature.bags) bags[bag.offsets] = &bag;
  std::vector<Tensor> merged(signature.inputs.size());
  for (size_t i = 0; i < merged.size(); ++i) {
    if (!signature.inputs[i].row_axis.has_value()) {
      merged[i] = (*requests.front())[i];
    } else if (bags[i] == nullptr) {
      LARDER_ASSIGN_OR_RETURN(merged[i], Concatenate(requests, i));
    } else if (signature.inputs[i].type == DType::kInt32) {
      LARDER_ASSIGN_OR_RETURN(merged[i], Rebase<int32_t>(requests, *bags[i]));
    } else {
      LARDER_ASSIGN_OR_RETURN(merged[i], Rebase<int64_t>(requests, *bags[i]));
    }
  }
  return merged;
}

absl::StatusOr<std::vector<Tensor>> CutRows(const Signature& signature,
                                            absl::Span<const Tensor> inputs, int64_t begin,
                                            int64_t end) {
  std::vector<Tensor> part(inputs.begin(), inputs.end());
  for (int i = 0; i < std::ssize(part); ++i) {
    const bool is_values = std::ranges::count(signature.bags, i, &BagSpec::values) > 0;
    if (signature.inputs[i].row_axis.has_value() && !is_values) part[i] = part[i].Rows(begin, end);
  }
  for (const BagSpec& bag : signature.bags) {
    const auto cut =
        inputs[bag.offsets].type() == DType::kInt32 ? CutBag<int32_t> : CutBag<int64_t>;
    LARDER_RETURN_IF_ERROR(
        Annotate(cut(bag, inputs, begin, end, part),
                 absl::StrCat("input '", signature.inputs[bag.offsets].name, "'")));
  }
  return part;
}

}  // namespace larder
