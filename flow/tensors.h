// Checking and copying the tensors of requests.

#ifndef LARDER_FLOW_TENSORS_H_
#define LARDER_FLOW_TENSORS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

// InvalidArgument, naming the input, unless number, types, ranks and fixed sizes are as stated.
absl::Status CheckInputs(const Signature& signature, absl::Span<const Tensor> inputs);

// `to` is part of another tensor of the same type.
void CopyElements(const Tensor& from, void* to);

}  // namespace larder

#endif  // LARDER_FLOW_TENSORS_H_
