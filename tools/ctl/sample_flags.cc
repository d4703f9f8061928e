#include "tools/ctl/sample_flags.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/flags/flag.h"
#include "base/status.h"
#include "flow/io/batches/columns/column_binding.h"

ABSL_FLAG(std::string, input, "",
          "For size and quantize: the sample, in any form that larder-run reads.");
ABSL_FLAG(std::optional<int64_t>, batch_size, std::nullopt, "For a sample: as for larder-run.");
ABSL_FLAG(std::vector<std::string>, columns, {}, "For a sample: as for larder-run.");
ABSL_FLAG(std::vector<std::string>, bind, {}, "For a sample: as for larder-run.");

namespace larder {

std::string SampleFromFlags() { return absl::GetFlag(FLAGS_input); }

absl::StatusOr<SourceOptions> SampleOptionsFromFlags() {
  SourceOptions options = {.batch_size = absl::GetFlag(FLAGS_batch_size)};
  LARDER_ASSIGN_OR_RETURN(options.columns, ParseColumns(absl::GetFlag(FLAGS_columns)));
  LARDER_ASSIGN_OR_RETURN(options.bindings, ParseBindings(absl::GetFlag(FLAGS_bind)));
  return options;
}

}  // namespace larder
