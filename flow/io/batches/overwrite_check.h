// Keeping a run from destroying what it reads.

#ifndef LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_
#define LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace larder {

// InvalidArgument if, under any name, one of `written` is another of them, one of `read`, or a file
// that this process has opened, such as a model's external data.
absl::Status CheckOverwritesNothing(const std::vector<std::string>& written,
                                    const std::vector<std::string>& read);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_
