// Fast paths that parse the short numbers that fill most files, eight digits at a time.
// std::from_chars gives the same values, but is slower because it branches on each digit.

#ifndef LARDER_FLOW_IO_FORMATS_SHORT_DECIMAL_H_
#define LARDER_FLOW_IO_FORMATS_SHORT_DECIMAL_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace larder {

static_assert(std::endian::native == std::endian::little);

// False unless `text` is one to eight digits.
inline bool ParseShortInteger(std::string_view text, uint64_t& value) {
  const size_t size = text.size();
  if (size == 0 || size > 8) return false;
  // Overlapping loads cover every length without reading past the end of the text.
  uint64_t bytes = 0;
  if (size >= 4) {
    uint32_t first = 0;
    uint32_t last = 0;
    std::memcpy(&first, text.data(), 4);
    std::memcpy(&last, text.data() + size - 4, 4);
    bytes = first | uint64_t{last} << 8 * (size - 4);
  } else {
    const auto byte = [&](size_t at) { return uint64_t{static_cast<uint8_t>(text[at])} << 8 * at; };
    bytes = byte(0) | byte(size / 2) | byte(size - 1);
  }
  // Turns each byte into its digit's value, and pads the number to eight digits with leading zeros.
  uint64_t digits = (bytes ^ 0x3030303030303030) << 8 * (8 - size);
  if (((digits | (digits + 0x7676767676767676)) & 0x8080808080808080) != 0) return false;
  digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
  value = (digits * 10'000 + (digits >> 32)) & 0xFFFFFFFF;
  return true;
}

// Parses a number of the form "-12.345". Returns false for any other form, for more than 15 digits,
// and for the rare values that this method could round wrongly.
inline bool ParseShortFloat(std::string_view text, float& value) {
  static constexpr std::array<uint64_t, 9> kPowers = {
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  const bool negative = text.starts_with('-');
  text.remove_prefix(static_cast<size_t>(negative));
  if (text.size() > 16) return false;
  uint64_t digits = 0;
  size_t point = 0;
  for (; point < text.size() && text[point] >= '0' && text[point] <= '9'; ++point) {
    digits = digits * 10 + (text[point] - '0');
  }
  if (point + 1 >= text.size() || text[point] != '.') return false;
  uint64_t scale = 1;
  for (text.remove_prefix(point + 1); !text.empty();) {
    const std::string_view part = text.substr(0, 8);
    uint64_t number = 0;
    if (!ParseShortInteger(part, number)) return false;
    digits = digits * kPowers[part.size()] + number;
    scale *= kPowers[part.size()];
    text.remove_prefix(part.size());
  }
  // The digits and the scale are exact as doubles, so their quotient is rounded once. Rounding it
  // again to a float goes wrong only if it lies exactly halfway between two floats.
  const auto quotient = static_cast<double>(static_cast<int64_t>(digits)) /
                        static_cast<double>(static_cast<int64_t>(scale));
  if ((std::bit_cast<uint64_t>(quotient) & 0x1FFFFFFF) == 0x10000000) return false;
  value = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(quotient)) |
                               static_cast<uint32_t>(negative) << 31);
  return true;
}

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_SHORT_DECIMAL_H_
