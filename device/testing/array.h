// Test operands for kernels: host arrays of any element type and layout, and a generator of random
// arrays.

#ifndef LARDER_DEVICE_TESTING_ARRAY_H_
#define LARDER_DEVICE_TESTING_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "device/dtype.h"
#include "device/tensor.h"

namespace larder {

// Holds every value of every element type exactly.
using ExactNumber = long double;

inline constexpr ExactNumber kInfinity = std::numeric_limits<ExactNumber>::infinity();
using ExactNumbers = std::vector<ExactNumber>;

// The nearest value of a floating-point `type`.
ExactNumber RoundTo(DType type, ExactNumber value);

// Owns the bytes under a strided view, gaps included.
class Array {
 public:
  // Every byte starts as the same non-zero filler.
  Array(DType type, const Shape& shape, const Shape& strides);
  static Array Contiguous(DType type, const Shape& shape);

  DType type() const { return layout_.type; }
  Shape shape() const { return {layout_.shape().begin(), layout_.shape().end()}; }
  std::vector<std::byte>& bytes() { return bytes_; }
  const std::vector<std::byte>& bytes() const { return bytes_; }

  // The view of a copy of bytes() that lies at `start`.
  TensorView ViewAt(std::byte* start) const;

  // In row-major order. `values` fit the type, and repeat if they are too few.
  ExactNumbers values() const;
  Array& Assign(const ExactNumbers& values);

  // Whether the bytes between the elements still hold the filler.
  bool HasUntouchedGaps() const;

  std::string ToString() const;

 private:
  std::vector<int64_t> ElementOffsets() const;

  TensorView layout_;
  int64_t origin_ = 0;
  std::vector<std::byte> bytes_;
};

// Generates random shapes, layouts and values from a seed.
class RandomOperands {
 public:
  explicit RandomOperands(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t Between(int64_t low, int64_t high);
  bool OneIn(int64_t count) { return Between(1, count) == 1; }

  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

  // A shape of at most `limit` elements. Its sizes are near the widths of SIMD vectors, and
  // sometimes zero.
  Shape AnyShape(int64_t rank, int64_t limit);

  // Often contiguous; otherwise with permuted axes, gaps and negative strides.
  Array AnyOutput(DType type, const Shape& shape);
  // As AnyOutput, with broadcast axes too, and filled with SmallValues.
  Array AnyInput(DType type, const Shape& shape);

  // Within [-1, 1] for floating point, and within [-9, 9] for integers.
  ExactNumbers SmallValues(DType type, int64_t count);

 private:
  Shape AnyStrides(const Shape& shape, bool may_broadcast);

  std::mt19937_64 engine_;
};

// Zeros, infinities, NaN, the type's limits and other values at which operations go wrong.
ExactNumbers AwkwardValues(DType type);

// The range of an integer type or of bool.
ExactNumber LowestOf(DType type);
ExactNumber HighestOf(DType type);

int64_t ElementCountOf(const Shape& shape);

}  // namespace larder

#endif  // LARDER_DEVICE_TESTING_ARRAY_H_
