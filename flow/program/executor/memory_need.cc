#include "flow/program/executor/memory_need.h"

#include <cstring>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"

namespace larder::program {
namespace {

constexpr std::string_view kNeedPayload = "larder.memory_need";

}  // namespace

absl::Status RefuseNeed(const MemoryNeed& need, int64_t limit) {
  absl::Status status = absl::ResourceExhaustedError(absl::StrCat(
      "the batch needs ", FormatByteSize(need.total()),
      " of memory and can never fit, since --work_memory leaves it ", FormatByteSize(limit)));
  status.SetPayload(kNeedPayload, absl::Cord(std::string_view(reinterpret_cast<const char*>(&need),
                                                              sizeof(need))));
  return status;
}

std::optional<MemoryNeed> RefusedNeed(const absl::Status& status) {
  std::optional<absl::Cord> payload = status.GetPayload(kNeedPayload);
  if (!payload.has_value()) return std::nullopt;
  MemoryNeed need;
  std::memcpy(&need, payload->Flatten().data(), sizeof(need));
  return need;
}

}  // namespace larder::program
