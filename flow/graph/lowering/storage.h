// Assigns a buffer and a layout to the value of each node during lowering, and adds the copies and
// the transfers between host and device that the values' readers need.

#ifndef LARDER_FLOW_GRAPH_LOWERING_STORAGE_H_
#define LARDER_FLOW_GRAPH_LOWERING_STORAGE_H_

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "flow/graph/ir.h"
#include "flow/graph/lowering/layout.h"
#include "flow/graph/lowering/placement.h"
#include "flow/graph/lowering/program_writer.h"

namespace larder::graph {

// A value that ends up in an output or a concatenation is computed directly into that buffer where
// possible. Views, copies and transfers are made when a value is first asked for. The constructor's
// arguments must outlive this object.
class Storage {
 public:
  // Declares the program's inputs and outputs.
  Storage(const Graph& graph, const Placement& placement, ProgramWriter& writer);

  // The layout to which a computing node must write its result. Call this before Source for the
  // same node.
  Layout Destination(NodeId id);

  // The layout from which the value can be read in `space`. May add copies and transfers to put the
  // value there.
  Layout Source(NodeId id, Space space);
  // Like Source, for a matrix that must have contiguous rows.
  Layout SourceWithContiguousRows(NodeId id, Space space);

  // These add copies for the parts of a concatenation, or for the outputs, that were not computed
  // in place.
  void FillConcat(NodeId id);
  void FillOutputs();

 private:
  using Key = std::pair<NodeId, Space>;

  void PreferLayout(NodeId id, Space space, const Layout& layout);
  void PreferTransposedLayout(NodeId reshape, const std::vector<int>& uses);
  void PropagatePreferences(NodeId id);
  std::optional<Layout> PreferredLayout(NodeId id, Space space) const;
  std::vector<Layout> PartsOf(NodeId concat);

  Layout NewBuffer(const Node& node, Space space, const Dims& shape);
  Layout SourceOfRoot(NodeId id, Space space);
  Layout View(NodeId id, Space space, const Layout& input);
  void Copy(const Node& node, const Layout& from, const Layout& to);

  const Graph& graph_;
  const Placement& placement_;
  ProgramWriter& writer_;
  std::vector<Layout> outputs_;
  std::map<Key, Layout> preferred_;
  std::map<Key, Layout> layouts_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_STORAGE_H_
