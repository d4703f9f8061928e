// An ONNX file's main graph and local functions, before the functions are inlined. Callers can
// replace or remove a function, and then turn the graph or a single function into a model to
// compile.

#ifndef LARDER_FLOW_GRAPH_ONNX_DEFINITIONS_H_
#define LARDER_FLOW_GRAPH_ONNX_DEFINITIONS_H_

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/signature.h"

namespace larder::graph {

// Functions are named "domain.Name" or "domain.Name:overload". The object is immutable and cheap to
// copy. It keeps the model's files open, so it still describes the version that was read if the
// files are replaced.
class Definitions {
 public:
  using Names = std::set<std::string, std::less<>>;

  // Pass this in place of a function's name to mean the main graph.
  static constexpr std::string_view kGraph{};

  // Fails as ReadModel does.
  static absl::StatusOr<Definitions> Read(const std::string& path);

  Names functions() const;

  // The functions and operators that `function` calls, directly or through other functions.
  Names CalledBy(std::string_view function) const;

  // Returns a copy with `source`'s definition of the function, which replaces any function of that
  // name. NotFound if `source` lacks the function; InvalidArgument if the function was written for
  // another version of an opset.
  absl::StatusOr<Definitions> With(std::string_view function, const Definitions& source) const;
  Definitions Without(std::string_view function) const;

  // These two inline the functions that are called, and leave out the other functions. They fail as
  // ReadModel does.
  absl::StatusOr<OnnxModel> GraphAsModel() const;
  // The function's attributes take their defaults, and an input without a name takes the
  // parameter's. NotFound if there is no such function.
  absl::StatusOr<OnnxModel> FunctionAsModel(std::string_view function,
                                            absl::Span<const TensorSpec> inputs) const;

 private:
  struct Contents;

  explicit Definitions(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const Contents> contents_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DEFINITIONS_H_
