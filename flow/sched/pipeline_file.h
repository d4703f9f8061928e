// Reads a pipeline file into a PipelineSpec. pipeline.proto defines the file's fields. The
// functions are thread-safe, and their results refer to none of their arguments.

#ifndef LARDER_FLOW_SCHED_PIPELINE_FILE_H_
#define LARDER_FLOW_SCHED_PIPELINE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/sched/settings.h"

namespace larder::sched {

// The values for settings that a file leaves out.
struct PipelineDefaults {
  Batching batching;
  int replicas = 1;
  int64_t max_in_flight = PipelineSpec().max_in_flight;
};

// Relative paths of models and loaders are resolved against `folder`. InvalidArgument, with line
// and column, for bad syntax or an unknown field; Unimplemented for a later version of the format.
// The graph is left for Pipeline::Create to check.
absl::StatusOr<PipelineSpec> ParsePipeline(std::string_view text, const std::string& folder,
                                           const PipelineDefaults& defaults = {});

// Reads and parses a file of at most 1 MiB. Fails as File::Open and ParsePipeline do, and error
// messages start with the path. If the file is a symbolic link, a relative path is looked for both
// beside the link and beside its target; FailedPrecondition if that finds two different files.
absl::StatusOr<PipelineSpec> ReadPipelineFile(const std::string& path,
                                              const PipelineDefaults& defaults = {});

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_FILE_H_
