// The one binder of tables to models: it turns record batches into a model's inputs, whether they
// come from a file or from memory. docs/reference/columns.md has its rules.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SOURCE_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SOURCE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/batches/source_options.h"
#include "flow/signature.h"

namespace larder {

// Each row of the table becomes one input row. Batches do not depend on where the record batches
// or the parts end, and a batch ends early where a sequence changes its length. Columns that feed
// no input may have any type and contents.
//
// The source owns the table, and copies the signature. Its batches may share the table's buffers,
// and keep them alive. A missing column is NotFound, and a bad type or value is InvalidArgument.
// Messages name the part, the column, and the line or row.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTableSource(TableInput table,
                                                             const Signature& signature,
                                                             const SourceOptions& options);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SOURCE_H_
