// The relation between the tensors that clients send and receive and the model's own tensors. They
// differ if a config.pbtxt lists only some outputs, reshapes a tensor or narrows its shape.

#ifndef LARDER_FLOW_SERVE_TRITON_TENSOR_MAPPING_H_
#define LARDER_FLOW_SERVE_TRITON_TENSOR_MAPPING_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/serve/triton/config.h"
#include "flow/serve/triton/shapes.h"
#include "flow/signature.h"

namespace larder::serve {

// Shapes by the names of tensors.
using NamedShapes = std::map<std::string, Shape>;

// A copyable value. The const methods are thread-safe.
class TensorMapping {
 public:
  // One input or output as clients see it.
  struct Link {
    TensorSpec spec;
    // The tensor's position in the model's signature.
    size_t position = 0;
    // The tensor's shape in the model, if the tensor is reshaped. The sizes that vary are those of
    // `spec`, in the same order.
    std::optional<Shape> model_shape;
  };

  // `model_shapes` overrides the config's `reshape` for the tensors that it names. InvalidArgument,
  // naming the config and the tensor, if the config does not fit the signature.
  static absl::StatusOr<TensorMapping> Create(const Signature& signature,
                                              const TritonConfig& config,
                                              const NamedShapes& model_shapes = {});

  const std::vector<Link>& inputs() const { return inputs_; }
  const std::vector<Link>& outputs() const { return outputs_; }
  // The most rows in a request, or 0 if the config declares no batch axis.
  int64_t max_batch_size() const { return max_batch_size_; }

  // Takes a tensor for each of inputs(), and returns the model's inputs, which share their memory.
  // A scalar may also be given the shape [1]. InvalidArgument, naming the input, for a shape or a
  // batch size that the config does not allow.
  absl::StatusOr<std::vector<Tensor>> ToModel(std::vector<Tensor> inputs) const;

  // Returns the tensor for `outputs()[output]`. InvalidArgument if the tensor must be reshaped and
  // does not have the shape that the config declares.
  absl::StatusOr<Tensor> ToClient(size_t output, absl::Span<const Tensor> model_outputs) const;

 private:
  std::vector<Link> inputs_;
  std::vector<Link> outputs_;
  int64_t max_batch_size_ = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_TENSOR_MAPPING_H_
