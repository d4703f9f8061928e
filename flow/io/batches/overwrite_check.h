// Checks, before a job starts, that the job's outputs will not overwrite its inputs. The check
// keeps no state and is thread-safe.

#ifndef LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_
#define LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace larder {

// Returns InvalidArgument if a path in `written` names the same file as another path in `written`,
// a path in `read`, or a file that this process has open, such as a model's external data. Files
// are compared by inode, so links are detected.
absl::Status CheckOverwritesNothing(const std::vector<std::string>& written,
                                    const std::vector<std::string>& read);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_OVERWRITE_CHECK_H_
