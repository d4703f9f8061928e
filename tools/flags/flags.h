// Turns the flags that the binaries share, such as --device and --device_cache, into the options
// for creating a runtime and loading a model.

#ifndef LARDER_TOOLS_FLAGS_FLAGS_H_
#define LARDER_TOOLS_FLAGS_FLAGS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/model/options.h"

namespace larder {

// The compile cache's folder; empty if it is off.
std::string CacheDirFromFlags();

// Opens --store, if it is given. Warnings go to standard error.
absl::StatusOr<RuntimeOptions> RuntimeOptionsFromFlags(bool store_fail_fast = false);
LoadOptions LoadOptionsFromFlags();

// Writes the line that --explain_miss asks for to standard error.
void ExplainMissIfAsked(const LoadReport& report);

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_FLAGS_H_
