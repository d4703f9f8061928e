#include "flow/serve/protocol/raw_request.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/protocol/wire_tensor.h"

namespace larder::serve {
namespace {

absl::StatusOr<Tensor> DecodeWholeBody(std::string_view body, const TensorSpec& spec,
                                       bool has_batch_axis, int64_t max_bytes) {
  Shape shape;
  std::optional<size_t> free_axis;
  bool is_ambiguous = spec.any_rank;
  for (const AxisSpec& axis : spec.axes) {
    if (!axis.size && !(has_batch_axis && shape.empty()))
      is_ambiguous |= std::exchange(free_axis, shape.size()).has_value();
    shape.push_back(axis.size.value_or(1));
  }
  if (is_ambiguous) {
    return absl::InvalidArgumentError(
        absl::StrCat("a raw binary request cannot tell the shape of ", spec.TypeString()));
  }
  const std::string_view datatype = DatatypeName(spec.type);
  LARDER_ASSIGN_OR_RETURN(DeclaredTensor declared,
                          DeclaredTensor::Check(datatype, shape, max_bytes));
  if (spec.type == DType::kString) {
    if (declared.count != 1) return declared.WrongCount("1");
    return Tensor::Of<std::string>(shape, {std::string(body)});
  }
  if (free_axis) {
    const size_t step = std::max<size_t>(declared.count * SizeOf(spec.type), 1);
    shape[*free_axis] = static_cast<int64_t>(body.size() / step);
    LARDER_ASSIGN_OR_RETURN(declared, DeclaredTensor::Check(datatype, shape, max_bytes));
  }
  return DecodeRawTensor(declared, body);
}

}  // namespace

absl::StatusOr<InferRequest> DecodeRawRequest(std::string_view body, const ModelMetadata& model,
                                              int64_t max_decoded_bytes) {
  if (model.inputs.size() != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "Inference-Header-Content-Length is 0, but a raw binary request needs a model with one "
        "input, not ",
        model.inputs.size()));
  }
  const TensorSpec& spec = model.inputs.front();
  absl::StatusOr<Tensor> tensor =
      DecodeWholeBody(body, spec, model.has_batch_axis, max_decoded_bytes);
  if (!tensor.ok()) return InInput(tensor.status(), spec.name);
  return InferRequest{.parameters = {{"binary_data_output", true}},
                      .inputs = {{spec.name, *std::move(tensor)}}};
}

}  // namespace larder::serve
