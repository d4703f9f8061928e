// Which memory holds each node's value.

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

// Values that end up in an output or a concatenation are produced right there where possible.
// Views, copies and transfers are made when a value is first asked for. The arguments outlive this.
class Storage {
 public:
  // Declares the program's inputs and outputs.
  Storage(const Graph& graph, const Placement& placement, ProgramWriter& writer);

  // Where a node that computes is to write. Call it before asking for the value.
  Layout Destination(NodeId id);

  // Where the value can be read in `space`, after whatever instructions this adds.
  Layout Source(NodeId id, Space space);
  // The same, for a matrix that must have contiguous rows.
  Layout SourceWithContiguousRows(NodeId id, Space space);

  // Adds the copies for those parts of a concatenation, or those outputs, that are not in place.
  void FillConcat(NodeId id);
  void FillOutputs();

 private:
  using Key = std::pair<NodeId, Space>;

  void Wish(NodeId id, Space space, const Layout& layout);
  void PassWishesToInputs(NodeId id);
  std::optional<Layout> WishFor(NodeId id, Space space) const;
  std::vector<Layout> PartsOf(NodeId concat);

  Layout NewBuffer(const Node& node, Space space, const Dims& shape);
  Layout SourceOfRoot(NodeId id, Space space);
  Layout View(NodeId id, Space space, const Layout& input);
  void Copy(const Node& node, const Layout& from, const Layout& to);

  const Graph& graph_;
  const Placement& placement_;
  ProgramWriter& writer_;
  std::vector<Layout> outputs_;
  std::map<Key, Layout> wishes_;
  std::map<Key, Layout> layouts_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_STORAGE_H_
