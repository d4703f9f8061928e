#include "ps/lookup.h"

#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"

namespace larder::ps {
namespace {

constexpr std::string_view kPayloadType = "larder/ps.UnknownId";

}  // namespace

absl::Status internal::WithUnknownId(absl::Status status, const UnknownId& unknown) {
  status.SetPayload(kPayloadType, absl::Cord(std::string_view(
                                      reinterpret_cast<const char*>(&unknown), sizeof(UnknownId))));
  return status;
}

std::optional<UnknownId> UnknownIdOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadType);
  if (!payload.has_value() || payload->size() != sizeof(UnknownId)) return std::nullopt;
  UnknownId unknown;
  std::memcpy(&unknown, std::string(*payload).data(), sizeof(unknown));
  return unknown;
}

}  // namespace larder::ps
