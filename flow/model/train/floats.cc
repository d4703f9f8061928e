#include "flow/model/train/floats.h"

#include <cstdint>
#include <cstring>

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

// Without a branch: only a full exponent carries into the sign.
bool AllFinite(const void* floats, size_t byte_size) {
  uint32_t carries = 0;
  for (size_t i = 0; i < byte_size / sizeof(float); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(floats) + i * sizeof(float), sizeof(float));
    carries |= (bits & 0x7f800000U) + 0x00800000U;
  }
  return carries >> 31 == 0;
}

}  // namespace larder::train
