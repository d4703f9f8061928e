#include "flow/graph/import/input_shapes.h"

#include <utility>

namespace larder::graph {

Dims InputShapes::Of(const TensorSpec& input) const {
  Dims shape;
  for (const AxisSpec& axis : input.axes) {
    shape.push_back(axis.size.has_value() ? *axis.size : Resolve(Dim::Symbol(axis.name)));
  }
  return shape;
}

bool InputShapes::Merge(const Graph& graph) {
  bool merged = false;
  for (const auto& [sizes, complaint] : graph.requirements) {
    Dim kept = Resolve(sizes.first);
    Dim replaced = Resolve(sizes.second);
    // Of two symbols, the name that sorts first stays.
    if (replaced.symbol() == nullptr || (kept.symbol() != nullptr && replaced < kept))
      std::swap(kept, replaced);
    if (kept == replaced || replaced.symbol() == nullptr) continue;
    if (kept.symbol() == nullptr && kept.constant().value_or(-1) < 0) continue;
    replacements_.emplace(*replaced.symbol(), kept);
    merged = true;
  }
  return merged;
}

Dim InputShapes::Resolve(Dim dim) const {
  while (dim.symbol() != nullptr && replacements_.contains(*dim.symbol())) {
    dim = replacements_.at(*dim.symbol());
  }
  return dim;
}

}  // namespace larder::graph
