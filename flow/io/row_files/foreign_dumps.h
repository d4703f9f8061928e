// Recognises the dumps of HugeCTR's embedding collections and of its Sparse Operation Kit (SOK).
// Their files start with a header, so reading them as raw numbers would silently give wrong rows.

#ifndef LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_
#define LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_

#include <string>

#include "absl/status/status.h"
#include "base/file.h"

namespace larder {

// InvalidArgument, naming the format and how to convert it, if the file has such a header.
absl::Status CheckIsNoForeignDump(const File& file);

// Applies CheckIsNoForeignDump to each readable file in `folder`.
absl::Status CheckHoldsNoForeignDump(const std::string& folder);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_FOREIGN_DUMPS_H_
