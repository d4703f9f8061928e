#include "flow/graph/onnx/sort_graph.h"

#include <cstddef>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace larder::graph {

absl::Status SortGraph(OnnxGraph& graph) {
  absl::flat_hash_map<ValueId, size_t> producers;
  producers.reserve(graph.nodes.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const ValueId output : graph.nodes[node].outputs) producers[output] = node;
  }

  struct State {
    bool needed = false;
    int awaited = 0;
    absl::InlinedVector<size_t, 4> readers;
  };
  std::vector<State> states(graph.nodes.size());
  std::vector<size_t> needed;
  const auto need = [&](size_t node) {
    if (!std::exchange(states[node].needed, true)) needed.push_back(node);
  };
  for (const ValueId output : graph.outputs) {
    if (producers.contains(output)) need(producers[output]);
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < needed.size(); ++i) {
    const size_t node = needed[i];
    graph.nodes[node].ForEachUse([&](ValueId value) {
      const auto producer = producers.find(value);
      if (producer == producers.end()) return;
      need(producer->second);
      states[producer->second].readers.push_back(node);
      ++states[node].awaited;
    });
    if (states[node].awaited == 0) ready.push(node);
  }

  std::vector<OnnxNode> sorted;
  sorted.reserve(needed.size());
  while (!ready.empty()) {
    const size_t node = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[node]));
    for (const size_t reader : states[node].readers) {
      if (--states[reader].awaited == 0) ready.push(reader);
    }
  }
  for (const size_t node : needed) {
    if (states[node].awaited > 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(graph.nodes[node].Label(), " depends on a cycle"));
    }
  }
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace larder::graph
