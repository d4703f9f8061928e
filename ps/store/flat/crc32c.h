// Computes CRC-32C, the checksum of the flat files. Abseil's version picks its instructions when
// the library is compiled, so a portable build of it never uses the CPU's CRC instruction.

#ifndef LARDER_PS_STORE_FLAT_CRC32C_H_
#define LARDER_PS_STORE_FLAT_CRC32C_H_

#include <cstddef>
#include <cstdint>

namespace larder::ps {

// Extends `crc`, the checksum of some earlier bytes, by `size` more bytes. Thread-safe.
uint32_t Crc32c(uint32_t crc, const void* data, size_t size);

// The same for any CPU, and much slower.
uint32_t PortableCrc32c(uint32_t crc, const void* data, size_t size);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_CRC32C_H_
