// Helpers for the tensors of a request: checking them against a signature, and copying their
// elements into a merged batch.

#ifndef LARDER_FLOW_TENSORS_H_
#define LARDER_FLOW_TENSORS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

// InvalidArgument, naming the input, unless the number of inputs and their types, ranks and fixed
// sizes match the signature.
absl::Status CheckInputs(const Signature& signature, absl::Span<const Tensor> inputs);

// If the input holds keys and `tensor` is uint64, returns the same bits as int64. Otherwise returns
// the tensor as it is.
Tensor WithSignedKeys(const TensorSpec& input, Tensor tensor);

// Views the tensor's elements in another shape of the same size.
Tensor Reshaped(Tensor tensor, Shape shape);

// Whether the tensors have the same type, shape and bits.
bool AreIdentical(const Tensor& a, const Tensor& b);

// Copies all elements of `from`. `to` must point into another tensor of the same type.
void CopyElements(const Tensor& from, void* to);

// Concatenates the requests' inputs along their first axes, and rebases their bags' offsets. There
// must be a request, the inputs must agree in their other axes, and each request's offsets must
// start at 0. An input without rows is taken from the first request. The signature must be in
// RowForm. Fails only for lack of memory.
absl::StatusOr<std::vector<Tensor>> JoinRequests(
    const Signature& signature, absl::Span<const std::vector<Tensor>* const> requests);

// The reverse of JoinRequests: rows [begin, end) of inputs that have CommonRows. The result shares
// their memory, apart from bags' offsets. InvalidArgument if those rows' offsets do not lie within
// their values.
absl::StatusOr<std::vector<Tensor>> CutRows(const Signature& signature,
                                            absl::Span<const Tensor> inputs, int64_t begin,
                                            int64_t end);

}  // namespace larder

#endif  // LARDER_FLOW_TENSORS_H_
