// A RowStore for a quantised table in a model's own files. A row's codes, scales and zero points
// lie in separate arrays there, so a read fetches each part and joins them into a record.

#ifndef LARDER_FLOW_MODEL_TABLES_QUANTIZED_STORE_H_
#define LARDER_FLOW_MODEL_TABLES_QUANTIZED_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/quantized_rows.h"
#include "ps/store/row_store.h"

namespace larder {

// The store is read-only and thread-safe, and shares ownership of the rows' arrays and files. It
// fails as the store of ps::OpenFileStore does.
absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenQuantizedStore(ps::TableSchema schema,
                                                                 graph::QuantizedRows rows,
                                                                 bool direct_io);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_QUANTIZED_STORE_H_
