#include "device/device.h"

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace larder {

absl::StatusOr<Device> OpenDevice(std::string_view name, absl::Span<const Backend> backends,
                                  ThreadPool& pool) {
  const size_t colon = name.find(':');
  const std::string_view digits = colon == std::string_view::npos ? "0" : name.substr(colon + 1);
  const auto* backend = std::ranges::find(backends, name.substr(0, colon), &Backend::kind);
  int ordinal = 0;
  if (backend == backends.end() || !std::ranges::all_of(digits, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &ordinal)) {
    const std::string kinds = absl::StrJoin(
        backends, ", ", [](std::string* text, const Backend& one) { text->append(one.kind); });
    return absl::InvalidArgumentError(
        absl::StrCat("unknown device \"", absl::CHexEscape(name),
                     "\": expected KIND or KIND:ORDINAL, where KIND is one of ", kinds));
  }
  absl::StatusOr<Device> device = backend->open(ordinal, pool);
  if (!device.ok()) return Annotate(device.status(), absl::StrCat("device ", name));
  return device;
}

}  // namespace larder
