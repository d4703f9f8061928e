// The flags that the binaries share.

#ifndef LARDER_TOOLS_FLAGS_FLAGS_H_
#define LARDER_TOOLS_FLAGS_FLAGS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"

namespace larder {

// "off", "miss" or "hit".
std::string_view NameOf(CacheOutcome outcome);

// The compile cache's folder; empty if it is off.
std::string CacheDirFromFlags();

// Opens --store, if it is given. Warnings go to standard error.
absl::StatusOr<RuntimeOptions> RuntimeOptionsFromFlags();
LoadOptions LoadOptionsFromFlags();

// Writes the line that --explain_miss asks for to standard error.
void ExplainMissIfAsked(const LoadReport& report);

// Loads a model or a pipeline into a runtime of its own. Warnings and --explain_miss go to
// standard error.
absl::StatusOr<std::shared_ptr<const Model>> LoadModelFromFlags(
    const std::string& path, LoadReport& report, std::shared_ptr<Trace> trace = nullptr);

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_FLAGS_H_
