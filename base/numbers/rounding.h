// Divides integers with the quotient rounded up, and rounds a size up to a multiple of a unit.
// Counts and sizes must not be negative, and the unit must be positive.

#ifndef LARDER_BASE_NUMBERS_ROUNDING_H_
#define LARDER_BASE_NUMBERS_ROUNDING_H_

#include <cstddef>
#include <cstdint>

namespace larder {

constexpr int64_t CeilDiv(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_ROUNDING_H_
