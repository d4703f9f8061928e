// Writes generated requests to a file. The function is thread-safe.

#ifndef LARDER_FLOW_SYNTHETIC_DLRM_FILES_H_
#define LARDER_FLOW_SYNTHETIC_DLRM_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "flow/synthetic/dlrm.h"

namespace larder {

// Writes the first `rows` requests of a model without bags, in the format that the path's ending
// names. Fails as CreateSink and its sink do.
absl::Status WriteDlrmRequests(const DlrmSpec& spec, int64_t rows, const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_SYNTHETIC_DLRM_FILES_H_
