#include "device/tensor.h"

#include <cstdlib>
#include <functional>
#include <numeric>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kMaxBytes = size_t{1} << 56;

int64_t ProductOf(absl::Span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

// Returns null if there is no memory.
std::shared_ptr<void> AllocateElements(DType type, size_t bytes) {
  constexpr size_t kSmallBytes = 4096;
  const size_t padded = (bytes / kAlignment + 1) * kAlignment;
  // A request may have dozens of tiny tensors. One plain allocation for the elements and their
  // count of owners is much quicker than an aligned one and a second.
  if (padded <= kSmallBytes && type != DType::kString) {
    size_t room = padded + kAlignment;
    auto block = std::make_shared_for_overwrite<std::byte[]>(room);
    void* start = block.get();
    return {std::move(block), std::align(kAlignment, padded, start, room)};
  }
  void* const data = std::aligned_alloc(kAlignment, padded);
  if (data == nullptr) return nullptr;
  const size_t strings = type == DType::kString ? bytes / sizeof(std::string) : 0;
  std::uninitialized_default_construct_n(static_cast<std::string*>(data), strings);
  return {data, [strings](void* elements) {
            std::destroy_n(static_cast<std::string*>(elements), strings);
            std::free(elements);
          }};
}

}  // namespace

std::string ShapeToString(absl::Span<const int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<size_t> ByteSizeOf(DType type, absl::Span<const int64_t> shape) {
  const auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("shape ", ShapeToString(shape), " ", cause));
  };
  if (shape.size() > kMaxRank) return refuse(absl::StrCat("has more than ", kMaxRank, " axes"));
  // Zeros are left out of the product, so that no partial product of a valid shape overflows.
  size_t bytes = SizeOf(type);
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) return refuse("has a negative size");
    empty |= size == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMaxBytes) {
      return refuse("is too large");
    }
  }
  return empty ? 0 : bytes;
}

TensorView TensorView::Contiguous(DType type, absl::Span<const int64_t> shape, void* data) {
  CHECK(shape.size() <= kMaxRank);
  TensorView view{.data = data, .type = type, .rank = static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    view.sizes[axis] = shape[axis];
    view.strides[axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

int64_t TensorView::element_count() const { return ProductOf(shape()); }

absl::StatusOr<Tensor> Tensor::Allocate(DType type, Shape shape) {
  LARDER_ASSIGN_OR_RETURN(const size_t bytes, ByteSizeOf(type, shape));
  std::shared_ptr<void> data = AllocateElements(type, bytes);
  if (data != nullptr) return Tensor(type, std::move(shape), std::move(data));
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory for a tensor of shape ", ShapeToString(shape)));
}

Tensor Tensor::Borrow(DType type, Shape shape, void* data, std::shared_ptr<void> owner) {
  return {type, std::move(shape), std::shared_ptr<void>(std::move(owner), data)};
}

int64_t Tensor::element_count() const { return ProductOf(shape_); }

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  CHECK(!shape_.empty() && 0 <= begin && begin <= end && end <= shape_[0]);
  Shape shape = shape_;
  shape[0] = begin;
  const size_t skipped = static_cast<size_t>(ProductOf(shape)) * SizeOf(type_);
  shape[0] = end - begin;
  return Borrow(type_, std::move(shape), static_cast<std::byte*>(data()) + skipped, data_);
}

}  // namespace larder
