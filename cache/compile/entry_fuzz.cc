#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "base/sha256.h"
#include "base/testing/fuzz.h"
#include "cache/compile/entry.h"

namespace larder {
namespace {

using compile_cache_internal::DecodeEntry;
using compile_cache_internal::Entry;

std::string WithoutChecksum(const Entry& entry) {
  const std::string bytes = EncodeEntry(entry).value();
  return bytes.substr(0, bytes.size() - Sha256Digest::kSize);
}

void CheckRefusedOrReadExactly(std::string_view bytes) {
  const absl::StatusOr<Entry> entry = DecodeEntry(bytes);
  CHECK(!entry.ok() || EncodeEntry(*entry).value() == bytes);
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  Entry entry{.label = "model.onnx", .sections = {{"", ""}, {"a", "first"}, {"b", "second"}}};
  entry.key.AddString("device", "cpu").AddBytes("graph", "nodes");
  return {WithoutChecksum({}), WithoutChecksum(entry)};
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  larder::CheckRefusedOrReadExactly(input);
  // Without a true checksum, no mutation would get as far as the parser.
  larder::CheckRefusedOrReadExactly(std::string(input).append(larder::Sha256Of(input).view()));
  return 0;
}
