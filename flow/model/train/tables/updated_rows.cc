#include "flow/model/train/tables/updated_rows.h"

#include <algorithm>
#include <numeric>

#include "base/numbers/indices.h"

namespace larder::train {
namespace {

template <typename T>
void CopyOutput(const Tensor& output, std::vector<T>& to) {
  const absl::Span<const T> values = output.values<T>();
  to.assign(values.begin(), values.end());
}

}  // namespace

void UpdatedRows::Read(const BoundTable& table, const graph::TrainingPorts::Rows& port,
                       absl::Span<const Tensor> outputs) {
  values = outputs[port.values()].values<float>();
  values.remove_prefix(std::min<size_t>(port.offset(), values.size()));
  stride = port.stride();
  CopyOutput(outputs[port.ids()], ids);
  if (port.has_sources()) {
    CopyOutput(outputs[port.sources()], sources);
  } else {
    sources.resize(ids.size());
    std::iota(sources.begin(), sources.end(), 0);
  }
  factors.clear();
  if (port.has_factors()) CopyOutput(outputs[port.factors()], factors);

  const ps::TableSchema& schema = table.rows->schema();
  if (table.id_rules().wraps) {
    for (int64_t& id : ids) WrapIndex(id, schema.rows);
  }
  // A dense table cannot grow, but its substitute row takes the gradients of the ids outside the
  // table.
  const bool takes_any_id = table.unknown_ids().action == ps::UnknownIds::Action::kRow;
  RemoveIf([&](int64_t id) { return !takes_any_id && !schema.Admits(id); });
}

}  // namespace larder::train
