#include "absl/log/check.h"
#include "base/sha256.h"
#include "base/testing/fuzz.h"
#include "ps/store/manifest.h"

namespace larder {

std::vector<std::string> FuzzSeeds() {
  const std::string text = ps::EncodeManifest(
      {.spec = {.fingerprint = "f",
                .tables = {{.name = "a\tb", .rows = 7, .width = 3}, {.name = "c", .keyed = true}},
                .notes = {{"key", "value"}}},
       .number = 1});
  return {text.substr(0, text.rfind("sha256"))};
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text(reinterpret_cast<const char*>(data), size);
  // Without a true checksum, no mutation would be accepted.
  text += "sha256\t" + larder::Sha256Of(text).Hex() + "\n";
  if (const auto generation = larder::ps::DecodeManifest(text); generation.ok()) {
    for (const larder::ps::TableSchema& table : generation->spec.tables) {
      CHECK_GE(table.byte_size(), 0);
    }
  }
  return 0;
}
