// The Open Inference Protocol's names for element types, and its raw byte layout for tensors. Every
// error is InvalidArgument, unless memory runs out.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_WIRE_TENSOR_H_
#define LARDER_FLOW_SERVE_PROTOCOL_WIRE_TENSOR_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/dtype.h"
#include "device/tensor.h"

namespace larder::serve {

// "FP32", "INT64", "BYTES".
std::string_view DatatypeName(DType type);

// The type and shape that a request declares for a tensor, once checked against the limits.
struct DeclaredTensor {
  // For the limit of `max_bytes`, an axis of size 0 counts as size 1, because a model may size its
  // outputs by the other axes.
  static absl::StatusOr<DeclaredTensor> Check(std::string_view datatype,
                                              absl::Span<const int64_t> shape, int64_t max_bytes);

  // The error for data that does not have `count` elements. `given` says how many it has, such as
  // "3" or "more".
  absl::Status WrongCount(std::string_view given) const;

  DType type;
  Shape shape;
  int64_t count;
};

// Copies little-endian elements. Each string comes after its length, in four bytes. Nothing is
// allocated unless `bytes` could fill the shape.
absl::StatusOr<Tensor> DecodeRawTensor(const DeclaredTensor& declared, std::string_view bytes);

// RawSizeOf gives the number of bytes that AppendRawTensor appends.
size_t RawSizeOf(const Tensor& tensor);
void AppendRawTensor(const Tensor& tensor, std::string& out);

// Adds the name of the input at fault to the message of `status`.
absl::Status InInput(const absl::Status& status, std::string_view name);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_WIRE_TENSOR_H_
