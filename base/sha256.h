// Computes SHA-256 digests, which Larder uses to name data by its content and to detect damage. A
// digest is a plain value. The free functions are thread-safe, and only hashing a file can fail.

#ifndef LARDER_BASE_SHA256_H_
#define LARDER_BASE_SHA256_H_

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace larder {

struct Sha256Digest {
  static constexpr size_t kSize = 32;

  std::string_view view() const { return {bytes.data(), kSize}; }
  // 64 lower-case digits.
  std::string Hex() const;

  friend bool operator==(const Sha256Digest&, const Sha256Digest&) = default;

  std::array<char, kSize> bytes{};
};

// Digests a stream given in pieces. Allocates nothing and has no start-up cost. Not thread-safe.
class Sha256 {
 public:
  Sha256();

  Sha256& Update(std::string_view bytes);

  // The digest of all the bytes so far. Update may be called again afterwards.
  Sha256Digest Digest() const;

 private:
  // OpenSSL's SHA256_CTX, held as bytes so that this header need not include OpenSSL.
  alignas(8) std::array<std::byte, 112> state_;
};

Sha256Digest Sha256Of(std::string_view bytes);

// Uses bounded memory. Fails as File::Open does, or with DataLoss if the file changes meanwhile.
absl::StatusOr<Sha256Digest> Sha256OfFile(const std::string& path);

}  // namespace larder

#endif  // LARDER_BASE_SHA256_H_
