// Multi-dimensional arrays. A Tensor holds elements in host memory, and is the type of a model's
// inputs and outputs. A TensorView describes strided elements on the host or a device without
// owning them, and is the type of a kernel's operands.

#ifndef LARDER_DEVICE_TENSOR_H_
#define LARDER_DEVICE_TENSOR_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/dtype.h"

namespace larder {

inline constexpr int kMaxRank = 8;

using Shape = absl::InlinedVector<int64_t, 4>;

// Formats a shape as "[2, 13]".
std::string ShapeToString(absl::Span<const int64_t> shape);

// InvalidArgument if a size is negative, the rank exceeds kMaxRank or the result exceeds 2^56.
absl::StatusOr<size_t> ByteSizeOf(DType type, absl::Span<const int64_t> shape);

// A view of memory that someone else owns, on the host or on a device. Element (i, j, ...) lies `i
// * strides[0] + j * strides[1] + ...` elements after `data`. A stride may be zero or negative.
struct TensorView {
  // Row-major, with no gaps.
  static TensorView Contiguous(DType type, absl::Span<const int64_t> shape, void* data);

  absl::Span<const int64_t> shape() const { return {sizes.data(), static_cast<size_t>(rank)}; }
  int64_t element_count() const;

  void* data = nullptr;
  DType type = DType::kFloat32;
  int rank = 0;
  std::array<int64_t, kMaxRank> sizes = {};
  std::array<int64_t, kMaxRank> strides = {};
  // Unless it is zero, this promises a kernel that the elements are the same as whenever that
  // kernel was given an equal view. The kernel may then keep what it derives from them.
  uint64_t revision = 0;

  friend bool operator==(const TensorView&, const TensorView&) = default;
};

// A row-major array in host memory. Copies share the elements, which live as long as any copy.
// Thread-compatible, like the memory it points to.
class Tensor {
 public:
  // An empty float32 vector.
  Tensor() = default;

  // Numbers are uninitialised and aligned to 64 bytes; strings are empty. Fails as ByteSizeOf
  // does, or with ResourceExhausted.
  static absl::StatusOr<Tensor> Allocate(DType type, Shape shape);

  // Wraps `data` without copying it. `data` must be aligned for `type`, and must stay valid while
  // `owner` lives or, with no owner, while the tensor is in use.
  static Tensor Borrow(DType type, Shape shape, void* data, std::shared_ptr<void> owner = nullptr);

  // Copies `values`, which must be as many as `shape` holds.
  template <typename T>
  static Tensor Of(Shape shape, absl::Span<const T> values) {
    absl::StatusOr<Tensor> tensor = Allocate(DTypeOf<T>(), std::move(shape));
    CHECK(tensor.ok() && tensor->element_count() == std::ssize(values));
    std::ranges::copy(values, tensor->template values<T>().begin());
    return *std::move(tensor);
  }

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t element_count() const;
  size_t byte_size() const { return static_cast<size_t>(element_count()) * SizeOf(type_); }
  void* data() const { return data_.get(); }
  // The elements as raw bytes. Must not be called on a tensor of strings.
  std::string_view bytes() const { return {static_cast<const char*>(data()), byte_size()}; }
  TensorView view() const { return TensorView::Contiguous(type_, shape_, data()); }

  // `T` must be the element type.
  template <typename T>
  absl::Span<T> values() const {
    CHECK(type_ == DTypeOf<T>());
    return {static_cast<T*>(data()), static_cast<size_t>(element_count())};
  }

  // The part [begin, end) of the first axis, sharing the elements. The range must exist.
  Tensor Rows(int64_t begin, int64_t end) const;

 private:
  Tensor(DType type, Shape shape, std::shared_ptr<void> data)
      : type_(type), shape_(std::move(shape)), data_(std::move(data)) {}

  DType type_ = DType::kFloat32;
  Shape shape_ = {0};
  std::shared_ptr<void> data_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_TENSOR_H_
