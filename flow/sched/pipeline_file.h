// Reading pipeline files, whose fields are in pipeline.proto.

#ifndef LARDER_FLOW_SCHED_PIPELINE_FILE_H_
#define LARDER_FLOW_SCHED_PIPELINE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/sched/settings.h"

namespace larder::sched {

// For what a file leaves unsaid.
struct PipelineDefaults {
  Batching batching;
  int replicas = 1;
  int64_t max_in_flight = PipelineSpec().max_in_flight;
};

// Relative paths of models and loaders start in `folder`. InvalidArgument, with line and column,
// for bad syntax or an unknown field; Unimplemented for a later version of the format. The graph is
// left for Pipeline::Create to check.
absl::StatusOr<PipelineSpec> ParsePipeline(std::string_view text, const std::string& folder,
                                           const PipelineDefaults& defaults = {});

// Likewise, for a file of at most 1 MiB. If the file is a link, a relative path may start beside it
// or beside its target, and FailedPrecondition says that it names two files. Messages start with
// the path.
absl::StatusOr<PipelineSpec> ReadPipelineFile(const std::string& path,
                                              const PipelineDefaults& defaults = {});

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_FILE_H_
