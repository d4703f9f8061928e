#include "base/sha256.h"

// OpenSSL 3 prefers its EVP interface, whose first use reads a configuration file and loads a
// provider. That takes longer than a whole warm model load; the older calls run the same code.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "absl/strings/escaping.h"
#include "base/file.h"
#include "base/status.h"

namespace larder {

std::string Sha256Digest::Hex() const { return absl::BytesToHexString(view()); }

Sha256::Sha256() {
  static_assert(sizeof(SHA256_CTX) <= sizeof(state_) && alignof(SHA256_CTX) <= alignof(Sha256));
  SHA256_Init(new (state_.data()) SHA256_CTX);
}

Sha256& Sha256::Update(std::string_view bytes) {
  SHA256_Update(reinterpret_cast<SHA256_CTX*>(state_.data()), bytes.data(), bytes.size());
  return *this;
}

Sha256Digest Sha256::Digest() const {
  SHA256_CTX copy = *reinterpret_cast<const SHA256_CTX*>(state_.data());
  Sha256Digest digest;
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.bytes.data()), &copy);
  return digest;
}

Sha256Digest Sha256Of(std::string_view bytes) { return Sha256().Update(bytes).Digest(); }

absl::StatusOr<Sha256Digest> Sha256OfFile(const std::string& path) {
  constexpr int64_t kBlockBytes = 1 << 18;
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  Sha256 hash;
  std::string block;
  for (int64_t offset = 0; offset < file.size(); offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, file.size() - offset));
    LARDER_RETURN_IF_ERROR(file.ReadAt(offset, block.size(), block.data()));
    hash.Update(block);
  }
  LARDER_RETURN_IF_ERROR(file.CheckUnmodified());
  return hash.Digest();
}

}  // namespace larder
