// The `larder-ctl store` commands that publish a generation in --store: import, update and compact.
// Each command prints what it published.

#ifndef LARDER_TOOLS_CTL_STORE_PUBLISH_H_
#define LARDER_TOOLS_CTL_STORE_PUBLISH_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

// `source` is an ONNX file or an exported folder. If it is empty, the files of each --table are
// imported.
absl::Status ImportToStore(const std::string& source);

absl::Status UpdateStore();

absl::Status CompactStore();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_PUBLISH_H_
