// Recognising dumps that would pass for raw numbers although each file starts with a header: those
// of HugeCTR's embedding collections and of its Sparse Operation Kit (SOK).

#ifndef LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_
#define LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_

#include <string>

#include "absl/status/status.h"
#include "base/file.h"

namespace larder {

// InvalidArgument, naming the format and how to convert it, if the file has such a header.
absl::Status CheckIsNoForeignDump(const File& file);

// The same for each file in `folder` that can be read.
absl::Status CheckHoldsNoForeignDump(const std::string& folder);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_
