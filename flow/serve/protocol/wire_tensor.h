// How the protocol names element types and lays tensors out as bytes. Every error is
// InvalidArgument, unless memory runs out.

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

// A type and a shape that a request declares, and that are within the limits.
struct DeclaredTensor {
  // An empty axis counts as one long, because a model may size its outputs by the other axes.
  static absl::StatusOr<DeclaredTensor> Check(std::string_view datatype,
                                              absl::Span<const int64_t> shape, int64_t max_bytes);

  // The error for data that has `given` elements, "3" or "more", in place of `count`.
  absl::Status WrongCount(std::string_view given) const;

  DType type;
  Shape shape;
  int64_t count;
};

// Copies little-endian elements. Each string comes after its length, in four bytes. Nothing is
// allocated unless `bytes` could fill the shape.
absl::StatusOr<Tensor> DecodeRawTensor(const DeclaredTensor& declared, std::string_view bytes);

void AppendRawTensor(const Tensor& tensor, std::string& out);

// Says that `status` concerns the input `name`.
absl::Status InInput(const absl::Status& status, std::string_view name);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_WIRE_TENSOR_H_
