// Changes the types of Arrow's arrays. The functions are thread-safe, and throw as Check does.

#ifndef LARDER_FLOW_IO_TABLES_FILES_ARROW_TYPES_H_
#define LARDER_FLOW_IO_TABLES_FILES_ARROW_TYPES_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "arrow/array/array_base.h"
#include "arrow/type.h"

namespace larder {

using ArrowType = std::shared_ptr<arrow::DataType>;

// Returns `type` with `change` applied to each type within its lists and structs.
ArrowType WithLeaves(const ArrowType& type, absl::FunctionRef<ArrowType(const ArrowType&)> change);

std::shared_ptr<arrow::Array> CastTo(const ArrowType& type, std::shared_ptr<arrow::Array> array);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_ARROW_TYPES_H_
