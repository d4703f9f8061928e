#include <array>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "base/status.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/passes.h"

namespace larder::graph {
namespace {

using PassForAnyDevice = absl::StatusOr<Graph> (*)(const Graph&);
using PassForTarget = absl::StatusOr<Graph> (*)(const Graph&, const Target&);
using Pass = std::variant<PassForAnyDevice, PassForTarget>;

constexpr auto kPasses = std::to_array<Pass>({
    // Different spellings of one thing become alike.
    MergeDuplicates,
    SinkTransposes,
    FusePooling,
    SimplifyConcats,
    // What no output reads is dropped.
    PushSlicesUp,
    TrimRecurrentLayers,
    // A top-k needs its product whole, so this comes before products are split.
    FuseRowProducts,
    // What repeats from row to row is computed once, which may reveal more duplicates.
    SplitConcats,
    SplitProducts,
    HoistBroadcasts,
    MergeDuplicates,
    // This may leave a slice of rows and a slice of columns as the only readers of a projection.
    // They move up one at a time.
    ReorderThinProducts,
    PushSlicesUp,
    PushSlicesUp,
    // The larger patterns are fused first, while their maps still have one step each.
    FuseAttention,
    FuseNormalization,
    SumsToProducts,
    UnstackProducts,
    FuseDenseLayers,
    MergeSiblingLayers,
    FuseMaps,
    FuseDenseTails,
});

}  // namespace

absl::StatusOr<Graph> Optimize(Graph graph, const Target& target) {
  const absl::Overload run{[&](PassForAnyDevice pass) { return pass(graph); },
                           [&](PassForTarget pass) { return pass(graph, target); }};
  for (const Pass& pass : kPasses) {
    absl::StatusOr<Graph> better = std::visit(run, pass);
    // A pass that would take the graph past the limit on its size is left out.
    if (absl::IsResourceExhausted(better.status())) continue;
    LARDER_ASSIGN_OR_RETURN(graph, std::move(better));
  }
  return graph;
}

}  // namespace larder::graph
