#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "base/sha256.h"
#include "base/testing/fuzz.h"
#include "flow/model/hot_ids/hot_ids.h"

namespace larder {
namespace {

void CheckRefusedOrSound(std::string_view bytes) {
  const absl::StatusOr<HotIds> parsed = HotIds::Parse(bytes);
  if (!parsed.ok()) return;
  CHECK(HotIds::Parse(parsed->Serialize()).value() == *parsed);
  int64_t ids = 0;
  for (const std::string& table : parsed->tables()) {
    const HotIds::List list = parsed->Get(table);
    CHECK(std::ranges::adjacent_find(list.ids, std::greater_equal<uint64_t>()) == list.ids.end());
    ids += std::ssize(list.ids);
  }
  CHECK_EQ(ids, parsed->size());
  HotIds half = *parsed;
  half.KeepMostUsed(ids / 2);
  CHECK_LE(half.size(), ids / 2);
  half.TopUpFrom(*parsed);
  CHECK_EQ(half.size(), ids);
}

}  // namespace
}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  larder::CheckRefusedOrSound(input);
  // Without a true checksum, no mutation would get as far as the parser.
  const std::string_view body = input.substr(0, size - std::min(size, larder::Sha256Digest::kSize));
  larder::CheckRefusedOrSound(std::string(body).append(larder::Sha256Of(body).view()));
  return 0;
}
