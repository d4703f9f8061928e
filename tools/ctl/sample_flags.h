// The flags with which `size` and `quantize` read a sample of a model's inputs.

#ifndef LARDER_TOOLS_CTL_SAMPLE_FLAGS_H_
#define LARDER_TOOLS_CTL_SAMPLE_FLAGS_H_

#include "absl/status/statusor.h"
#include "flow/io/batches/source_options.h"

namespace larder {

absl::StatusOr<SourceOptions> SampleOptionsFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_SAMPLE_FLAGS_H_
