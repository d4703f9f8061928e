// SHA-256 digests, for naming things by their content.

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

  // The digest of everything so far. More may follow.
  Sha256Digest Digest() const;

 private:
  alignas(8) std::array<std::byte, 112> state_;  // OpenSSL's, whose headers stay out of this one.
};

Sha256Digest Sha256Of(std::string_view bytes);

// Uses bounded memory. Fails as File::Open does, or with DataLoss if the file changes meanwhile.
absl::StatusOr<Sha256Digest> Sha256OfFile(const std::string& path);

}  // namespace larder

#endif  // LARDER_BASE_SHA256_H_
