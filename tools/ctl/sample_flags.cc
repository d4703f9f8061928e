#include "tools/ctl/sample_flags.h"

#include <cstdint>
#include <optional>

#include "absl/flags/flag.h"
#include "base/status.h"
#include "tools/flags/input_flags.h"

ABSL_FLAG(std::optional<int64_t>, batch_size, std::nullopt,
          "For the --input of size and quantize: as for larder-run.");

namespace larder {

absl::StatusOr<SourceOptions> SampleOptionsFromFlags() {
  SourceOptions options = {.batch_size = absl::GetFlag(FLAGS_batch_size)};
  LARDER_ASSIGN_OR_RETURN(options.columns, ColumnsFromFlags().Parse());
  return options;
}

}  // namespace larder
