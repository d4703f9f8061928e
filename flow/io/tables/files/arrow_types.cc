#include "flow/io/tables/files/arrow_types.h"

#include "arrow/compute/cast.h"
#include "arrow/compute/exec.h"
#include "flow/io/tables/files/arrow_calls.h"

namespace larder {

ArrowType WithLeaves(const ArrowType& type, absl::FunctionRef<ArrowType(const ArrowType&)> change) {
  arrow::FieldVector fields = type->fields();
  for (auto& field : fields) field = field->WithType(WithLeaves(field->type(), change));
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::LIST:
      return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          fields[0], static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    default:
      return change(type);
  }
}

std::shared_ptr<arrow::Array> CastTo(const ArrowType& type, std::shared_ptr<arrow::Array> array) {
  if (array->type()->Equals(type)) return array;
  arrow::compute::ExecContext context(ArrowPool());
  return Take(arrow::compute::Cast(*array, type, arrow::compute::CastOptions::Safe(), &context));
}

}  // namespace larder
