// Chooses the reader for a file. Arrow's exceptions stop here.

#ifndef LARDER_FLOW_IO_TABLES_FILES_FILE_READER_H_
#define LARDER_FLOW_IO_TABLES_FILES_FILE_READER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/io/tables/table.h"

namespace larder {

// Implements TableFiles::Open.
absl::StatusOr<std::unique_ptr<TableReader>> OpenTableFile(const std::string& path,
                                                           std::string name,
                                                           const TextOptions& options);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_FILE_READER_H_
