// Lists the files that together hold one table. The functions are thread-safe.

#ifndef LARDER_FLOW_IO_TABLES_PARTS_H_
#define LARDER_FLOW_IO_TABLES_PARTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

// Returns the paths that a shell wildcard matches, in the order of their names, in which part-2
// comes before part-10. A path that exists, or has no wildcard, stands for itself. NotFound if
// nothing matches. A wildcard passes over folders whose names start with '_' or '.'.
absl::StatusOr<std::vector<std::string>> ExpandWildcard(const std::string& pattern);

// Each of `paths` is a file, "-", a folder or a wildcard. The last two stand for their files in the
// same order, subfolders included. They pass over empty files, and names that start with '_' or
// '.', as Spark's marks and checksums do.
//
// NotFound for a path that gives no file, and InvalidArgument if a file comes up twice.
absl::StatusOr<std::vector<std::string>> ListParts(absl::Span<const std::string> paths);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_PARTS_H_
