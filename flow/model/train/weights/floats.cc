#include "flow/model/train/weights/floats.h"

#include "base/status.h"

namespace larder::train {

absl::Status ConvertFloats(const Device& host, const TensorView& from, const TensorView& to) {
  MapSpec spec{.input_types = {from.type}};
  if (from.type != to.type) spec.steps.push_back({.op = MapOp::kCast, .type = to.type});
  LARDER_ASSIGN_OR_RETURN(const auto kernel, host.compute_kernels->Prepare(spec, {}));
  LARDER_ASSIGN_OR_RETURN(const auto stream, host.context->CreateStream());
  kernel->Launch(*stream, {from}, to);
  return stream->Synchronize();
}

}  // namespace larder::train
