// Helpers for returning an absl::Status to the caller and for adding context to its message. Larder
// has its own macros because downstream builds may bring an Abseil release without them. The
// helpers keep no state, so they are thread-safe.

#ifndef LARDER_BASE_STATUS_H_
#define LARDER_BASE_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Returns `status` with "`place`: " before its message. Keeps the code and payloads; OK stays OK.
absl::Status Annotate(const absl::Status& status, std::string_view place);

}  // namespace larder

#define LARDER_RETURN_IF_ERROR(...)                                                   \
  do {                                                                                \
    if (absl::Status larder_status = (__VA_ARGS__); !larder_status.ok()) [[unlikely]] \
      return larder_status;                                                           \
  } while (false)

// Assigns the value of an absl::StatusOr to `target`, or returns its error. For example:
// LARDER_ASSIGN_OR_RETURN(File file, File::Open(path)). Expands to several statements.
#define LARDER_ASSIGN_OR_RETURN(target, ...) \
  LARDER_ASSIGN_OR_RETURN_VIA(LARDER_JOIN(larder_result_, __COUNTER__), target, __VA_ARGS__)

#define LARDER_ASSIGN_OR_RETURN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  if (!result.ok()) [[unlikely]]                         \
    return std::move(result).status();                   \
  target = *std::move(result)

#define LARDER_JOIN(a, b) LARDER_JOIN_EXPANDED(a, b)
#define LARDER_JOIN_EXPANDED(a, b) a##b

#endif  // LARDER_BASE_STATUS_H_
