#include "tools/bench/python/python_packages.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "tools/bench/harness/jobs.h"

namespace larder {

std::optional<TextTable> UnlessPythonHas(const BenchOptions& options, std::string_view packages) {
  const std::string script = absl::StrCat("import ", packages);
  if (!options.python.empty() &&
      RunJob({"env", "ORT_DISABLE_TELEMETRY=1", options.python, "-c", script}).ok())
    return std::nullopt;
  return TextTable{{"Not measured"}, {absl::StrCat("--python must be able to ", script)}};
}

}  // namespace larder
