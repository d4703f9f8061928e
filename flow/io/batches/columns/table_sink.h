// Writes a model's outputs to a file as a table, with the columns that arrow_sink.h describes.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SINK_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SINK_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/tables/table.h"
#include "flow/signature.h"

namespace larder {

// Fills in the schema of `file`. The sink fails as ArrowSink and the table's writer do, and its
// messages name the file.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateTableSink(TableOutput file,
                                                           const Signature& signature,
                                                           std::vector<ArrowField> kept);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_SINK_H_
