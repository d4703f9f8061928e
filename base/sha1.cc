#include "base/sha1.h"

// sha256.cc says why the older calls are used.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/status.h"

namespace larder {

absl::StatusOr<std::string> Sha1Hex(const File& file, int64_t offset, int64_t size) {
  constexpr int64_t kBlockBytes = 1 << 18;
  SHA_CTX state;
  SHA1_Init(&state);
  std::string block;
  for (int64_t done = 0; done < size; done += kBlockBytes) {
    block.resize(std::min(kBlockBytes, size - done));
    LARDER_RETURN_IF_ERROR(file.ReadAt(offset + done, block.size(), block.data()));
    SHA1_Update(&state, block.data(), block.size());
  }
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return absl::BytesToHexString(digest);
}

}  // namespace larder
