#include "ps/lookup.h"

#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"

namespace larder::ps {
namespace {

constexpr std::string_view kPayloadType = "larder/ps.RefusedId";

}  // namespace

absl::Status internal::WithRefusedId(absl::Status status, const RefusedId& refused_id) {
  status.SetPayload(
      kPayloadType,
      absl::Cord(std::string_view(reinterpret_cast<const char*>(&refused_id), sizeof(RefusedId))));
  return status;
}

std::optional<RefusedId> RefusedIdOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadType);
  if (!payload.has_value() || payload->size() != sizeof(RefusedId)) return std::nullopt;
  RefusedId refused_id;
  std::memcpy(&refused_id, std::string(*payload).data(), sizeof(refused_id));
  return refused_id;
}

}  // namespace larder::ps
