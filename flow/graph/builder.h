// Adding nodes to a graph.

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

// A node of a graph that is being built. What it returns stays valid as the graph grows.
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

// A mistake in types or sizes does not stop the building: the node is added with the rank it was
// asked for, and status() keeps the first complaint. That keeps lowering rules short.
class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Graph& graph() { return graph_; }
  const absl::Status& status() const { return status_; }

  // Labels the nodes and complaints that follow.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  Value Add(Op op, absl::Span<const Value> inputs, DType type, Dims shape);

  void Fail(const absl::Status& status);
  // For a caller that will use none of the nodes added since status() was last OK.
  void ClearStatus() { status_ = absl::OkStatus(); }

  // Fails now if the sizes can never be equal, and otherwise in each run where they are not.
  void RequireEqual(const Dim& a, const Dim& b, std::string_view complaint);
  void RequireAtMost(const Dim& a, const Dim& b, std::string_view complaint);

  // Notes that the graph stands for the model only in runs where `exception` is zero.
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
