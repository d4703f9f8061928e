// Traces a lookup's ids and offsets back to the model's inputs. Error messages use the result to
// name the input row of a bad id, and callers that split batches use it to find the inputs that
// form bags.

#ifndef LARDER_FLOW_GRAPH_LOWERING_LOOKUP_ORIGIN_H_
#define LARDER_FLOW_GRAPH_LOWERING_LOOKUP_ORIGIN_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "flow/graph/ir.h"
#include "flow/graph/lowering/offsets_views.h"
#include "flow/signature.h"

namespace larder::graph {

// See the messages Lookup and Bag in program.proto.
struct LookupOrigin {
  Dim bags_per_row;
  Dim row_count;
  std::string offsets_name;
  std::vector<BagSpec> bags;
};

class LookupOrigins {
 public:
  // The graph must outlive this object.
  explicit LookupOrigins(const Graph& graph);

  LookupOrigin Of(const Node& lookup) const;

 private:
  // The earliest node whose elements correspond one to one, and in order, to those of `id`.
  NodeId ElementSource(NodeId id) const;
  std::optional<int> InputBehind(NodeId id) const;
  void FindRows(const Node& lookup, LookupOrigin& origin) const;

  const Graph& graph_;
  const std::vector<std::optional<OffsetsView>> views_;
  std::map<NodeId, int> input_positions_;
  std::set<Dim> row_counts_;  // The first axis of each input.
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_LOOKUP_ORIGIN_H_
