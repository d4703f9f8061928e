// Builds a graph (see ir.h) node by node, checking each node as it is added. The functions in
// layout_ops.h and math_ops.h are the usual way to add nodes.

#ifndef LARDER_FLOW_GRAPH_BUILDER_H_
#define LARDER_FLOW_GRAPH_BUILDER_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"

namespace larder::graph {

class Builder;

// A handle to a node of a graph that is being built. The references that its methods return stay
// valid as the graph grows.
class Value {
 public:
  Value(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  DType type() const { return node().type; }
  const Dims& shape() const { return node().shape; }
  int rank() const { return node().rank(); }
  Dim element_count() const { return Product(shape()); }
  Value input(int index) const { return {*builder_, node().inputs[index]}; }

  friend bool operator==(const Value&, const Value&) = default;

 private:
  Builder* builder_;
  NodeId id_;
};

// An error in types or sizes does not stop the build: the node is still added, with the requested
// rank, and status() keeps the first error. Lowering rules therefore need not check each call.
class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Graph& graph() { return graph_; }
  const absl::Status& status() const { return status_; }

  // Names the model's node that later nodes and error messages are attributed to.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  Value Add(Op op, absl::Span<const Value> inputs, DType type, Dims shape);

  void Fail(const absl::Status& status);
  // Forgets the error. The caller must use none of the nodes added since status() was last OK.
  void ClearStatus() { status_ = absl::OkStatus(); }

  // Fails the builder if the sizes can never be equal. If that depends on the inputs, adds a
  // requirement that each run checks.
  void RequireEqual(const Dim& a, const Dim& b, std::string_view complaint);
  void RequireAtMost(const Dim& a, const Dim& b, std::string_view complaint);

  // Records an assumption: the graph is equivalent to the model only in runs where `exception` is
  // zero.
  void AssumeZero(const Dim& exception, Requirement::Kind kind, std::string_view complaint);

 private:
  absl::Status Check(const Node& node) const;

  Graph graph_;
  std::string origin_;
  absl::Status status_;
};

inline const Node& Value::node() const { return builder_->graph().nodes[id_]; }

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_BUILDER_H_
