// Chooses the writer for a file. Arrow's exceptions stop here.

#ifndef LARDER_FLOW_IO_TABLES_FILES_FILE_WRITER_H_
#define LARDER_FLOW_IO_TABLES_FILES_FILE_WRITER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/io/tables/table.h"

namespace larder {

// Implements TableFiles::Create.
absl::StatusOr<std::unique_ptr<TableWriter>> CreateTableFile(const TableOutput& output);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_FILE_WRITER_H_
