#include "flow/graph/table_rows.h"

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

std::optional<TableRows> MatchPlainRows(Value x) {
  const Value lookup = WithoutReshape(x);
  if (!IsPlainLookup(lookup) || x.rank() == 0 || x.shape().back() != lookup.shape()[1])
    return std::nullopt;
  return TableRows{.table = lookup.input(0), .ids = lookup.input(1)};
}

// The factor of each row, if `x` is the same all along its last axis.
std::optional<Value> MatchRowFactors(Value x) {
  const Value narrow = x.node().Is<BroadcastOp>() ? x.input(0) : x;
  if (narrow.shape().back() != 1) return std::nullopt;
  Dims shape = x.shape();
  shape.back() = 1;
  return Flatten(BroadcastTo(narrow, shape));
}

}  // namespace

std::optional<TableRows> MatchTableRows(Value x) {
  const Value product = WithoutReshape(x);
  const auto* map = product.node().As<MapSpec>();
  if (map == nullptr) return MatchPlainRows(x);
  if (map->steps.size() != 1 || map->steps[0].op != MapOp::kMul || x.rank() == 0)
    return std::nullopt;
  for (const int side : {0, 1}) {
    std::optional<TableRows> rows = MatchPlainRows(product.input(side));
    if (!rows.has_value() || x.shape().back() != product.shape().back()) continue;
    rows->weights = MatchRowFactors(product.input(1 - side));
    if (rows->weights.has_value()) return rows;
  }
  return std::nullopt;
}

}  // namespace larder::graph
