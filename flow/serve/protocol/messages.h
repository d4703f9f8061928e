// The Open Inference Protocol's messages as plain structs, which the HTTP and gRPC codecs share.
// They are copyable values, safe to read from several threads. Copies share their tensors' memory.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_MESSAGES_H_
#define LARDER_FLOW_SERVE_PROTOCOL_MESSAGES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder::serve {

// The most inputs, requested outputs or parameters in one list.
inline constexpr int kMaxListLength = 4096;

using Parameter = std::variant<bool, int64_t, std::string>;
using Parameters = std::map<std::string, Parameter, std::less<>>;

struct ModelRef {
  std::string name;
  // Empty means the highest version in service.
  std::string version;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
  // For HTTP only: whether the tensor is sent as raw bytes after the JSON, and not inside the JSON.
  bool binary = false;
};

struct RequestedOutput {
  std::string name;
  Parameters parameters;
};

struct InferRequest {
  std::string id;
  Parameters parameters;
  std::vector<NamedTensor> inputs;
  // An empty list asks for all outputs.
  std::vector<RequestedOutput> outputs;
};

struct InferResponse {
  std::string model_name;
  std::string model_version;
  std::string id;
  Parameters parameters;
  std::vector<NamedTensor> outputs;
};

struct ServerMetadata {
  std::string name;
  std::string version;
  std::vector<std::string> extensions;
};

// The values of ModelMetadata::platform.
inline constexpr std::string_view kOnnxPlatform = "onnx_onnxv1";
inline constexpr std::string_view kPipelinePlatform = "larder_pipeline";
inline constexpr std::string_view kEnsemblePlatform = "ensemble";

struct ModelMetadata {
  std::string name;
  std::string version;
  std::string platform;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  // Whether the model's config.pbtxt declares the first axis of every tensor to be the batch.
  bool has_batch_axis = false;
  // In a response, the versions that serve beside `version`, lowest first.
  std::vector<std::string> lower_versions;
};

struct IndexEntry {
  std::string name;
  std::string version;
  // "READY", "LOADING" or "UNAVAILABLE".
  std::string state;
  std::string reason;
};

// Returns a pointer into `parameters`, or null if there is no such parameter. InvalidArgument if
// the parameter is not a `T`.
template <typename T>
absl::StatusOr<const T*> FindParameter(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return nullptr;
  if (const T* const value = std::get_if<T>(&found->second)) return value;
  return absl::InvalidArgumentError("the parameter '" + found->first + "' has the wrong type");
}

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_MESSAGES_H_
