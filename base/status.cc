#include "base/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace larder {

absl::Status Annotate(const absl::Status& status, std::string_view place) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(), absl::StrCat(place, ": ", status.message()));
  status.ForEachPayload([&](std::string_view type, const absl::Cord& payload) {
    annotated.SetPayload(type, payload);
  });
  return annotated;
}

}  // namespace larder
