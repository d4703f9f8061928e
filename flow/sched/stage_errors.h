// Helpers that put a stage's name in front of an error message.

#ifndef LARDER_FLOW_SCHED_STAGE_ERRORS_H_
#define LARDER_FLOW_SCHED_STAGE_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/status.h"

namespace larder::sched {

// Returns "stage 'ranker'", or an empty string if the stage has no name.
inline std::string DescribeStage(std::string_view name) {
  return name.empty() ? "" : "stage '" + std::string(name) + "'";
}

inline absl::Status BlameStage(const absl::Status& status, std::string_view name) {
  return name.empty() || status.ok() ? status : Annotate(status, DescribeStage(name));
}

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_ERRORS_H_
