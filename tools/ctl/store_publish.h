// The commands that publish a generation in --store. Each says what it published.

#ifndef LARDER_TOOLS_CTL_STORE_PUBLISH_H_
#define LARDER_TOOLS_CTL_STORE_PUBLISH_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

// From an ONNX file, from a folder that an export wrote, or if `source` is empty, from the files of
// each --table.
absl::Status ImportToStore(const std::string& source);

absl::Status UpdateStore();

absl::Status CompactStore();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_PUBLISH_H_
