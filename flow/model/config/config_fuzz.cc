#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/log/check.h"
#include "base/testing/fuzz.h"
#include "flow/model/config/config.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto config =
      larder::ParseModelConfig(std::string_view(reinterpret_cast<const char*>(data), size), "");
  if (!config.ok()) return 0;
  const auto again = larder::ParseModelConfig(larder::FormatModelConfig(*config), "");
  CHECK(again.ok() && *again == *config);
  return 0;
}
