#include "ps/store/flat/crc32c.h"

#include <array>
#include <cstring>

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace larder::ps {
namespace {

constexpr std::array<uint32_t, 256> kCrcOfByte = [] {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * kPolynomial;
    table[byte] = crc;
  }
  return table;
}();

#ifdef __x86_64__
[[gnu::target("sse4.2")]] uint32_t Sse42Crc32c(uint32_t crc, const uint8_t* bytes, size_t size) {
  uint64_t wide = ~crc;
  for (uint64_t word = 0; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
    std::memcpy(&word, bytes, sizeof(word));
    wide = _mm_crc32_u64(wide, word);
  }
  crc = static_cast<uint32_t>(wide);
  for (; size > 0; --size) crc = _mm_crc32_u8(crc, *bytes++);
  return ~crc;
}
#endif

}  // namespace

uint32_t Crc32c(uint32_t crc, const void* data, size_t size) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2"))
    return Sse42Crc32c(crc, static_cast<const uint8_t*>(data), size);
#endif
  return PortableCrc32c(crc, data, size);
}

uint32_t PortableCrc32c(uint32_t crc, const void* data, size_t size) {
  const auto* const bytes = static_cast<const uint8_t*>(data);
  crc = ~crc;
  for (size_t i = 0; i < size; ++i) crc = crc >> 8 ^ kCrcOfByte[(crc ^ bytes[i]) & 0xff];
  return ~crc;
}

}  // namespace larder::ps
