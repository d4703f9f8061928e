// Prepares a model's files for a cold start, and times the bare reading of some of their rows.

#ifndef LARDER_TOOLS_BENCH_BEYOND_MEMORY_COLD_FILES_H_
#define LARDER_TOOLS_BENCH_BEYOND_MEMORY_COLD_FILES_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/hot_ids/hot_ids.h"

namespace larder {

// ResourceExhausted unless `folder` has room for `bytes`, and some to spare.
absl::Status CheckRoomOnDisk(const std::string& folder, int64_t bytes);

// Drops the model's files from the page cache. FailedPrecondition if they stay there, as they do on
// a tmpfs or while they are mapped.
absl::Status EvictFromPageCache(const graph::OnnxModel& model);

// Returns the seconds that it takes to read these rows of the model's tables and throw them away.
// Each thread reads one table at a time, in ascending order of id, as a file store reads them.
absl::StatusOr<double> TimeReadingRows(const graph::OnnxModel& model, const HotIds& ids,
                                       int threads);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_BEYOND_MEMORY_COLD_FILES_H_
